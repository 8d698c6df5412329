package text

import (
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// differences returns small edits that turn before into after.
func differences(before, after string) []udiff.Edit {
	edits := changedLines(before, after)
	for i, edit := range edits {
		edits[i] = narrow(before, edit)
	}
	return edits
}

// changedLines returns edits of whole lines that turn before into after.
func changedLines(before, after string) []udiff.Edit {
	// The lines that both begin with are set aside, since udiff needs memory for each line.
	same := strings.LastIndexByte(before[:commonPrefix(before, after)], '\n') + 1
	var hunks, edits []udiff.Edit
	for _, edit := range udiff.Lines(before[same:], after[same:]) {
		hunks = appendJoined(hunks, udiff.Edit{Start: same + edit.Start, End: same + edit.End, New: edit.New})
	}
	// Past a number of differences udiff stops looking for common lines, and leaves them in one big hunk.
	for _, hunk := range hunks {
		for hunk.Start < hunk.End || hunk.New != "" {
			removed, inserted, common := nextCommonLine(before[hunk.Start:hunk.End], hunk.New)
			if removed+inserted > 0 {
				edits = append(edits, udiff.Edit{Start: hunk.Start, End: hunk.Start + removed, New: hunk.New[:inserted]})
			}
			hunk.Start += removed + common
			hunk.New = hunk.New[inserted+common:]
		}
	}
	return edits
}

// appendJoined adds an edit, as part of the last one if they touch.
func appendJoined(edits []udiff.Edit, edit udiff.Edit) []udiff.Edit {
	if len(edits) == 0 || edits[len(edits)-1].End != edit.Start {
		return append(edits, edit)
	}
	last := &edits[len(edits)-1]
	last.End = edit.End
	last.New += edit.New
	return edits
}

// commonPrefix returns how many bytes two texts begin with alike.
func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// FirstDifference returns the number of the first line in which two texts differ.
func FirstDifference(a, b string) int { return lineAt(a, commonPrefix(a, b)) }

// Span is some whole lines of a text.
type Span struct {
	// First is the number of the first line.
	First int
	Text  string
}

// Removed returns the lines of before that after doesn't keep, in order.
func Removed(before, after string) []Span {
	before = terminated(before)
	var spans []Span
	line, at := 1, 0
	for _, edit := range changedLines(before, terminated(after)) {
		line += strings.Count(before[at:edit.Start], "\n")
		at = edit.Start
		if edit.End > edit.Start {
			spans = append(spans, Span{First: line, Text: before[edit.Start:edit.End]})
		}
	}
	return spans
}

// lineAt returns the number of the line that offset is in.
func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// CountLines counts a last line whether or not it has an ending.
func CountLines(text string) int {
	if text == "" {
		return 0
	}
	return 1 + strings.Count(strings.TrimSuffix(text, "\n"), "\n")
}

// nextCommonLine returns the offsets and length of the nearest line that both texts have, or else their ends.
func nextCommonLine(a, b string) (inA, inB, length int) {
	texts := [2]string{a, b}
	seen := [2]map[string]int{{}, {}}
	var at [2]int
	for side := 0; at[0] < len(a) || at[1] < len(b); side = 1 - side {
		line := texts[side][at[side]:]
		if end := strings.IndexByte(line, '\n'); end >= 0 {
			line = line[:end+1]
		} else if line == "" {
			continue
		}
		if other, ok := seen[1-side][line]; ok {
			at[1-side] = other
			return at[0], at[1], len(line)
		}
		if _, ok := seen[side][line]; !ok {
			seen[side][line] = at[side]
		}
		at[side] += len(line)
	}
	return len(a), len(b), 0
}

// narrow drops the characters that an edit would put back as they were.
func narrow(text string, edit udiff.Edit) udiff.Edit {
	for edit.Start < edit.End {
		_, size := utf8.DecodeLastRuneInString(text[:edit.End])
		rest, same := strings.CutSuffix(edit.New, text[edit.End-size:edit.End])
		if !same {
			break
		}
		edit.End -= size
		edit.New = rest
	}
	for edit.Start < edit.End {
		_, size := utf8.DecodeRuneInString(text[edit.Start:])
		rest, same := strings.CutPrefix(edit.New, text[edit.Start:edit.Start+size])
		if !same {
			break
		}
		edit.Start += size
		edit.New = rest
	}
	return edit
}
