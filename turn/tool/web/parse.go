package web

import (
	"context"
	"strings"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

const (
	parseTime = 10 * time.Second
	// disguise turns a tag into a custom element.
	disguise = "fmt-"
)

// parseHTML parses a page in memory that is proportional to its size, and gives up if that takes long.
//
// HTML reopens every unclosed formatting element in each later paragraph, so that a
// small page can ask for billions of nodes. Those tags are parsed under other names.
func parseHTML(ctx context.Context, source string) (*html.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, parseTime)
	defer cancel()
	reader := cancellableReader{ctx, strings.NewReader(disguiseFormatting(source))}
	document, err := html.ParseWithOptions(reader, html.ParseOptionEnableScripting(false))
	if err != nil {
		return nil, err
	}
	for node := range document.Descendants() {
		if name, ok := strings.CutPrefix(node.Data, disguise); ok && node.Type == html.ElementNode && isFormatting(name) {
			node.Data = name
			node.DataAtom = atom.Lookup([]byte(name))
		} else if node.Type == html.TextNode { // the text of a title or textarea may look like tags
			node.Data = strings.ReplaceAll(strings.ReplaceAll(node.Data, "<"+disguise, "<"), "</"+disguise, "</")
		}
	}
	return document, nil
}

func disguiseFormatting(source string) string {
	var out strings.Builder
	first := strings.IndexByte(source, '<') + 1
	if first == 0 {
		return source
	}
	out.WriteString(source[:first])
	for piece := range strings.SplitAfterSeq(source[first:], "<") {
		tag := strings.TrimPrefix(piece, "/")
		out.WriteString(piece[:len(piece)-len(tag)])
		if end := strings.IndexAny(tag, " \t\r\n\f/>"); end > 0 && isFormatting(strings.ToLower(tag[:end])) {
			out.WriteString(disguise)
		}
		out.WriteString(tag)
	}
	return out.String()
}

func isFormatting(name string) bool {
	switch name {
	case "a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u":
		return true
	}
	return false
}

// cancellableReader hands out a little at a time, so that its consumer stops soon after ctx ends.
type cancellableReader struct {
	ctx    context.Context
	source *strings.Reader
}

func (r cancellableReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.source.Read(p[:min(len(p), 4<<10)])
}
