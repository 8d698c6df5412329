package text

import (
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// differences returns small edits that turn before into after.
func differences(before, after string) []udiff.Edit {
	var hunks, edits []udiff.Edit
	for _, edit := range udiff.Lines(before, after) {
		if last := len(hunks) - 1; last >= 0 && hunks[last].End == edit.Start {
			hunks[last].End, hunks[last].New = edit.End, hunks[last].New+edit.New
		} else {
			hunks = append(hunks, edit)
		}
	}
	// Past a number of differences udiff stops looking for common lines, and leaves them in one big hunk.
	for _, hunk := range hunks {
		for hunk.Start < hunk.End || hunk.New != "" {
			removed, inserted, common := nextCommonLine(before[hunk.Start:hunk.End], hunk.New)
			if removed+inserted > 0 {
				edits = append(edits, narrow(before, udiff.Edit{Start: hunk.Start, End: hunk.Start + removed, New: hunk.New[:inserted]}))
			}
			hunk.Start, hunk.New = hunk.Start+removed+common, hunk.New[inserted+common:]
		}
	}
	return edits
}

// nextCommonLine returns the offsets and length of the nearest line that both texts have, or else their ends.
func nextCommonLine(a, b string) (inA, inB, length int) {
	texts, seen := [2]string{a, b}, [2]map[string]int{{}, {}}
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
		edit.End, edit.New = edit.End-size, rest
	}
	for edit.Start < edit.End {
		_, size := utf8.DecodeRuneInString(text[edit.Start:])
		rest, same := strings.CutPrefix(edit.New, text[edit.Start:edit.Start+size])
		if !same {
			break
		}
		edit.Start, edit.New = edit.Start+size, rest
	}
	return edit
}
