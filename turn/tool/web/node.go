package web

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// isHidden reports whether an element is no part of what a reader came for.
func isHidden(node *html.Node) bool {
	switch node.DataAtom {
	case atom.Head, atom.Title, atom.Script, atom.Style, atom.Template, atom.Svg, atom.Nav, atom.Iframe, atom.Select, atom.Noembed, atom.Noframes:
		return true
	}
	return slices.ContainsFunc(node.Attr, func(a html.Attribute) bool {
		return a.Key == "aria-hidden" && a.Val == "true" || a.Key == "role" && a.Val == "navigation" ||
			a.Key == "hidden" && a.Val != "until-found" && attribute(node, "role") != "tabpanel"
	})
}

// first returns the first descendant that is one of these HTML elements.
func first(node *html.Node, names ...atom.Atom) *html.Node {
	for descendant := range node.Descendants() {
		if descendant.Namespace == "" && slices.Contains(names, descendant.DataAtom) {
			return descendant
		}
	}
	return nil
}

func attribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

// textOf returns an element's visible text with its white space, and its line breaks as a browser shows them.
func textOf(node *html.Node) string {
	var text strings.Builder
	var collect func(*html.Node)
	collect = func(parent *html.Node) {
		for child := range parent.ChildNodes() {
			if child.Type == html.TextNode {
				text.WriteString(child.Data)
			} else if !isHidden(child) {
				collect(child)
			}
			if child.DataAtom == atom.Br || child.DataAtom == atom.Div && !strings.HasSuffix(text.String(), "\n") {
				text.WriteByte('\n')
			}
		}
	}
	collect(node)
	return text.String()
}
