// Package console talks to a person at a terminal.
package console

import (
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Safe spells out the characters with which text could move the cursor, rewrite the
// screen or reorder what is shown. It keeps newlines and tabs.
func Safe(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	var safe strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			safe.WriteRune(r)
		case unicode.IsControl(r):
			fmt.Fprintf(&safe, `\x%02x`, r)
		case r >= '\u202a' && r <= '\u202e', r >= '\u2066' && r <= '\u2069':
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r) // a byte that isn't UTF-8 has become U+FFFD
		}
	}
	return safe.String()
}

// Line is [Safe] on one line.
func Line(text string) string { return Safe(strings.Join(strings.Fields(text), " ")) }

// IsTerminal reports whether a person is at the other end of the file.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
