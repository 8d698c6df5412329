package web

import (
	"cmp"
	"regexp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxRevealDepth is the parser's own limit of nesting, which segments inside segments could otherwise multiply.
const maxRevealDepth = 512

// revealStreamed does what the scripts of a page that React has streamed would do.
//
// Such a page has an empty template element where content is still to come. The content follows at
// the end of the body as a hidden "segment", with an instruction that names the ids of the two.
func revealStreamed(document *html.Node) {
	placeholders := streamInstructions(document)
	if len(placeholders) == 0 {
		return
	}
	segments := map[string]*html.Node{}
	for node := range document.Descendants() {
		if placeholder, ok := placeholders[attribute(node, "id")]; ok {
			segments[placeholder] = node
		}
	}
	// Once they are out of the tree, none can be put inside itself.
	for _, segment := range segments {
		segment.Parent.RemoveChild(segment)
	}
	fillPlaceholders(document, segments, 0)
}

// streamInstructions returns the id of each segment's placeholder, by the segment's id.
func streamInstructions(document *html.Node) map[string]string {
	// $RS(segment, placeholder) sends a part. $RC and $RR(placeholder, segment) end the wait for a whole.
	call := regexp.MustCompile(`\$R([CRS])\("([^"]+)","([^"]+)"`)
	placeholders := map[string]string{}
	for node := range document.Descendants() {
		switch {
		case node.DataAtom == atom.Template && attribute(node, "data-sid") != "": // for sites that forbid inline scripts
			if placeholder := cmp.Or(attribute(node, "data-bid"), attribute(node, "data-pid")); placeholder != "" {
				placeholders[attribute(node, "data-sid")] = placeholder
			}
		case node.DataAtom == atom.Script && node.FirstChild != nil:
			for _, match := range call.FindAllStringSubmatch(node.FirstChild.Data, -1) {
				if match[1] == "S" {
					placeholders[match[2]] = match[3]
				} else {
					placeholders[match[3]] = match[2]
				}
			}
		}
	}
	return placeholders
}

// fillPlaceholders moves each segment's content to its placeholder, and goes on into that content.
func fillPlaceholders(parent *html.Node, segments map[string]*html.Node, depth int) {
	if depth > maxRevealDepth {
		return
	}
	for node := parent.FirstChild; node != nil; node = node.NextSibling {
		id := attribute(node, "id")
		segment, ok := segments[id]
		if !ok || node.DataAtom != atom.Template {
			fillPlaceholders(node, segments, depth+1)
			continue
		}
		delete(segments, id)
		if isComment(node.PrevSibling, "$?") {
			removeFallback(node)
		}
		next := node.NextSibling
		for segment.FirstChild != nil {
			child := segment.FirstChild
			segment.RemoveChild(child)
			parent.InsertBefore(child, next)
		}
	}
}

// removeFallback removes what was shown while the content loaded: all up to the comment that ends the placeholder's boundary.
func removeFallback(placeholder *html.Node) {
	inner := 0
	for node := placeholder.NextSibling; node != nil; node = placeholder.NextSibling {
		switch {
		case isComment(node, "/$") && inner == 0:
			return
		case isComment(node, "/$"):
			inner--
		case isComment(node, "$"):
			inner++
		}
		node.Parent.RemoveChild(node)
	}
}

func isComment(node *html.Node, prefix string) bool {
	return node != nil && node.Type == html.CommentNode && strings.HasPrefix(node.Data, prefix)
}
