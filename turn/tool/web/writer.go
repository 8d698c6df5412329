package web

import (
	"strings"
	"unicode"
)

const (
	// maxTextBytes bounds the Markdown, which links and nesting can make longer than its page.
	maxTextBytes   = 2 * maxBodyBytes
	maxIndentBytes = 40
)

// writer lays out Markdown. Space, line breaks and markers are held back
// until text follows them, so that empty elements leave nothing behind.
type writer struct {
	out     strings.Builder
	indent  string // starts each line
	bullet  string // starts the next line in place of indent
	opening string // inline markers that wait for their text
	breaks  int
	space   bool
	last    string // the indent of the last line written
	// flat is above zero inside a heading, link or cell, where a break can only be a space.
	flat int
}

func (w *writer) full() bool { return w.out.Len() >= maxTextBytes }

// separate asks for one line break, or two for a blank line.
func (w *writer) separate(breaks int) {
	if w.flat > 0 {
		w.space = true
	} else if w.bullet == "" {
		w.breaks = max(w.breaks, breaks)
	}
}

// words writes text with its white space collapsed.
func (w *writer) words(text string) {
	for text != "" {
		trimmed := strings.TrimLeftFunc(text, unicode.IsSpace)
		w.space = w.space || len(trimmed) < len(text)
		end := strings.IndexFunc(trimmed, unicode.IsSpace)
		if end < 0 {
			end = len(trimmed)
		}
		if end > 0 {
			w.put(trimmed[:end])
		}
		text = trimmed[end:]
	}
}

// put writes text, which has no line break, as it is.
func (w *writer) put(text string) {
	if w.full() {
		return
	}
	if w.breaks > 0 || w.out.Len() == 0 {
		w.startLine()
	} else if w.space {
		w.out.WriteByte(' ')
	}
	w.out.WriteString(w.opening)
	w.out.WriteString(text)
	w.breaks = 0
	w.space = false
	w.opening = ""
}

func (w *writer) startLine() {
	if w.out.Len() > 0 {
		w.out.WriteByte('\n')
		if w.breaks > 1 {
			w.out.WriteString(strings.TrimRight(w.indent[:min(len(w.indent), len(w.last))], " ") + "\n")
		}
	}
	w.out.WriteString(w.bullet + w.indent[min(len(w.bullet), len(w.indent)):])
	w.bullet = ""
	w.last = w.indent
}

// wrap puts markers around what content writes, if it writes anything.
func (w *writer) wrap(before, after string, content func()) {
	opening := w.opening
	written := w.out.Len()
	w.opening += before
	content()
	if w.out.Len() == written {
		w.opening = opening
	} else if !w.full() {
		w.out.WriteString(after)
	}
}

func (w *writer) oneLine(content func()) {
	w.flat++
	content()
	w.flat--
}

// nest starts the first line of content with first, and the others with rest, which is as long.
func (w *writer) nest(first, rest string, content func()) {
	if w.flat > 0 || len(w.indent) >= maxIndentBytes {
		content()
		return
	}
	indent := w.indent
	bullet := w.bullet
	written := w.out.Len()
	w.bullet = bullet + indent[min(len(bullet), len(indent)):] + first
	w.indent += rest
	content()
	w.indent = indent
	if w.out.Len() == written {
		w.bullet = bullet
	}
}
