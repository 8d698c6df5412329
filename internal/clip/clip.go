// Package clip shortens text without splitting a character.
package clip

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Head returns at most the first limit bytes of text. In text that isn't UTF-8 it cuts at the limit.
func Head[T ~string | ~[]byte](text T, limit int) T {
	limit = max(limit, 0)
	if len(text) <= limit {
		return text
	}
	for end := limit; end >= 0 && limit-end < utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:limit]
}

// Tail returns at most the last limit bytes of text. In text that isn't UTF-8 it cuts at the limit.
func Tail[T ~string | ~[]byte](text T, limit int) T {
	if len(text) <= limit {
		return text
	}
	return FromRune(text[len(text)-max(limit, 0):])
}

// FromRune drops the end of a character from the start of text that was cut somewhere else.
func FromRune[T ~string | ~[]byte](text T) T {
	for start := range utf8.UTFMax {
		if start == len(text) || utf8.RuneStart(text[start]) {
			return text[start:]
		}
	}
	return text
}

// ToRune drops the beginning of a character from the end of text whose rest is still to come.
func ToRune[T ~string | ~[]byte](text T) T {
	for start := len(text) - 1; start >= 0 && len(text)-start < utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRuneInString(string(text[start:])) {
			return text[:start]
		}
	}
	return text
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

// Marked reports whether text has a mark such as [Middle] leaves, and so may not be whole.
func Marked(text string) bool {
	_, rest, opened := strings.Cut(text, "[… ")
	return opened && strings.Contains(rest, " …]\n")
}
