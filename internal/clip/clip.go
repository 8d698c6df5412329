// Package clip shortens text without splitting a character.
package clip

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Head returns at most the first limit bytes of text.
func Head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:max(limit, 0)]
}

// Tail returns at most the last limit bytes of text.
func Tail(text string, limit int) string {
	start := max(len(text)-limit, 0)
	for start > 0 && start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[min(start, len(text)):]
}

// Middle keeps the head and tail of text within about limit bytes. The mark
// between them says how much is missing, followed by advice.
func Middle(text string, limit int, advice string) string {
	if len(text) <= limit {
		return text
	}
	const markBytes = 48
	half := max(limit-markBytes-len(advice), 0) / 2
	head, tail := Head(text, half), Tail(text, half)
	mark := strings.TrimSpace(fmt.Sprintf("%d bytes left out. %s", len(text)-len(head)-len(tail), advice))
	return head + "\n[… " + mark + " …]\n" + tail
}

// Line folds text onto one line of at most limit bytes, and marks a cut with an ellipsis.
func Line(text string, limit int) string {
	start := Head(strings.TrimSpace(text), 8*limit)
	line := strings.Join(strings.Fields(start), " ")
	if len(line) <= limit && len(start) == len(strings.TrimSpace(text)) {
		return line
	}
	return Head(line, limit-len("…")) + "…"
}
