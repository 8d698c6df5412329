// Package fold shortens a command's output by leaving out the middle of each run of similar lines.
//
// A line that the model needed costs it another call, which is dearer than any run. So the package leaves
// alone whatever may be a file's contents, a diff, or the report of a failure.
package fold

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

const (
	// minProgress is the shortest run that is folded if its lines say that they are progress, and minAlike if they
	// differ in nothing but their numbers.
	minProgress = 10
	minAlike    = 40
)

// Runs returns text with a mark in place of the lines that it leaves out, which are so many and start at that offset.
// A run keeps its last line, and the first of each kind. Of a command that failed, only progress is folded.
// It folds no further once the result is sure to be over limit bytes.
func Runs(text string, failed bool, limit int, mark func(lines, offset int) string) string {
	if strings.Contains(text, "\n@@ ") {
		return text
	}
	failed = failed || strings.Contains(text, "\nFAIL\t") // as go test says, whose exit code a pipe may have hidden
	var out strings.Builder
	var run []line
	offset := 0
	for next := firstLine(text); !next.ends && out.Len() <= limit; {
		first := next
		run = run[:0]
		for end := offset; len(run) == 0 || !next.ends && first.isLike(next); next = firstLine(text[end:]) {
			run = append(run, next)
			end += len(next.text)
		}
		folds := first.isProgress && len(run) >= minProgress || !failed && len(run) >= minAlike

		seen := make(map[string]bool)
		hidden, hiddenAt := 0, 0
		for i, l := range run {
			if folds && seen[l.kind] && i < len(run)-1 {
				hidden++
			} else {
				switch {
				case hidden > 2:
					out.WriteString(mark(hidden, hiddenAt))
				case hidden > 0: // a mark would be longer
					out.WriteString(text[hiddenAt:offset])
				}
				out.WriteString(l.text)
				seen[l.kind] = true
				hidden, hiddenAt = 0, offset+len(l.text)
			}
			offset += len(l.text)
		}
	}
	return out.String() + text[offset:]
}

type line struct {
	text, kind string
	isProgress bool
	// ends is set where folding does: at a failure, and past the last line.
	ends bool
}

func firstLine(text string) line {
	for first := range strings.Lines(text) {
		if isGoTestStep(first) { // whatever the test's name says of errors
			return line{text: first, kind: "go test"}
		}
		lower := strings.ToLower(first)
		kind, isProgress := kindOf(first, lower)
		return line{text: first, kind: kind, isProgress: isProgress, ends: reportsFailure(lower, isProgress)}
	}
	return line{ends: true}
}

// isGoTestStep reports whether a line of "go test -v" says only that a test runs, or has passed.
// What a test prints comes after such a line with its name, which is then the last of its run.
func isGoTestStep(line string) bool {
	line = strings.TrimLeft(line, " ")
	starts := []string{"=== RUN ", "=== PAUSE ", "=== CONT ", "=== NAME ", "--- PASS: "}
	return slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(line, start) })
}

func (l line) isLike(other line) bool {
	return l.kind != "" && (l.kind == other.kind || l.isProgress && other.isProgress)
}

// kindOf returns what similar lines have in common: the word that a line of progress starts with, or else all but
// the numbers. It is empty for a line that is like no other, such as a row of figures, a warning or an indented detail.
func kindOf(line, lower string) (kind string, isProgress bool) {
	if strings.Contains(lower, "warn") || strings.Contains(lower, "deprecat") {
		return "", false
	}
	start := strings.TrimPrefix(strings.TrimPrefix(strings.TrimLeft(lower, " "), "go: "), "remote: ")
	if end := strings.IndexAny(start, " :"); end > 0 {
		switch start[:end] {
		case "progress", "downloading", "downloaded", "fetching", "collecting", "installing", "compiling", "resolving", "receiving",
			"counting", "compressing", "extracting", "unpacking", "preparing", "selecting", "obtaining", "pulling", "copying", "inflating":
			return start[:end], true
		}
	}
	for _, phrase := range []string{"using cached ", "requirement already satisfied", "setting up ", "get:", "━"} {
		if strings.HasPrefix(start, phrase) {
			return phrase, true
		}
	}

	words := strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) < 2 || !strings.ContainsAny(line, "0123456789") || strings.ContainsAny(line[:1], " \t+-<>{\"") {
		return "", false
	}
	return strings.Join(words, " "), false
}

// reportsFailure reports whether a line, in lower case, may be the first of a failure. All that follows it is kept.
func reportsFailure(line string, isProgress bool) bool {
	if isProgress { // a package may well be named go-errors
		return strings.Contains(line, " failed") || strings.Contains(line, "error:") || strings.Contains(line, ": error")
	}
	signs := []string{"fail", "error", "panic", "traceback", "exception", "assert", "expected", "not ok", "mismatch", " want", "✗", "✕", "✖"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(line, sign) })
}

// ShowsFiles reports whether a command may print what a file or a repository holds. A program that
// only filters another's output doesn't.
func ShowsFiles(command string) bool {
	if strings.Contains(command, "open(") || strings.Contains(command, "readFile") || strings.Contains(command, "read_text") {
		return true
	}
	command = strings.NewReplacer("||", " ; ", "|", " | ", "<<", " ", "<", " < ").Replace(command)
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n;&()`'\"", r) })
	for i, word := range words {
		switch path.Base(word) {
		case "<", "cat", "zcat", "tac", "nl", "bat", "less", "more", "head", "tail", "sed", "awk", "cut", "sort", "uniq", "grep", "egrep", "rg",
			"jq", "yq", "diff", "show", "blame", "log", "xxd", "od", "strings", "ls", "find", "curl", "type", "Get-Content":
			if i == 0 || words[i-1] != "|" {
				return true
			}
		}
	}
	return false
}
