// Package markdown quotes any text as code, in backticks that the text can't close.
package markdown

import (
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
)

// Code returns a code span. The text has no line break: see [Line].
func Code(text string) string {
	before, after := CodeMarks(text)
	return before + text + after
}

// Line returns a code span of any text, cut to one line of at most limit bytes as [clip.Line] does.
func Line(text string, limit int) string { return Code(clip.Line(text, limit)) }

// CodeMarks returns what [Code] puts around the text.
func CodeMarks(text string) (before, after string) {
	longest := longestRun(text)
	if longest == 0 {
		return "`", "`"
	}
	// A reader drops the spaces, which keep a backtick at either end of the text apart from the marks.
	marks := strings.Repeat("`", longest+1)
	return marks + " ", " " + marks
}

// Block returns a fenced code block, with no line break at its end. The language may be empty.
func Block(language, text string) string {
	fence := strings.Repeat("`", max(3, longestRun(text)+1))
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}

// CutBlock splits Markdown into the code block that it starts with, if any, and the rest.
func CutBlock(text string) (code, rest string) {
	opening, body, _ := strings.Cut(text, "\n")
	fence := opening[:len(opening)-len(strings.TrimLeft(opening, "`"))]
	if code, rest, closed := strings.Cut(body, "\n"+fence); closed && len(fence) >= len("```") {
		return code, strings.TrimSpace(rest)
	}
	return "", strings.TrimSpace(text)
}

// longestRun returns the most backticks that stand in a row.
func longestRun(text string) int {
	var longest, run int
	for i := range len(text) {
		if text[i] != '`' {
			run = 0
			continue
		}
		run++
		longest = max(longest, run)
	}
	return longest
}
