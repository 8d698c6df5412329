package text

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	maxListedLines = 10
	excerptLines   = 12
	excerptBytes   = 1500
)

// Mismatch is the error for text that a document doesn't have exactly once. It is written for a model.
type Mismatch struct {
	// Brief says so without quoting the document.
	Brief string
	help  string
}

func (m *Mismatch) Error() string { return m.Brief + m.help }

// Replace returns the document's bytes with replacement in place of old, and how often
// that was. Either line ending matches the other. Unless all is set, old must occur once.
// Where nothing matches exactly, whole lines match whatever white space they end in.
func (d Document) Replace(old, replacement string, all bool) (raw []byte, count int, err error) {
	old, replacement = toLF(old), toLF(replacement)
	if old == "" {
		return nil, 0, errors.New("old_text is empty")
	}
	if !strings.Contains(d.Text, old) {
		actual, mended, found := d.align(old, replacement)
		if !found {
			return nil, 0, d.missing(old, replacement)
		}
		old, replacement, all = actual, mended, false
	}
	first := strings.Index(d.Text, old)
	if !all && strings.Contains(d.Text[first+1:], old) {
		return nil, 0, d.ambiguous(old)
	}
	var edits []udiff.Edit
	within := differences(old, replacement)
	for from := 0; ; count++ {
		i := strings.Index(d.Text[from:], old)
		if i < 0 {
			break
		}
		for _, edit := range within {
			edits = append(edits, udiff.Edit{Start: from + i + edit.Start, End: from + i + edit.End, New: edit.New})
		}
		from += i + len(old)
	}
	raw, err = d.splice(edits)
	return raw, count, err
}

// FirstDifference returns the number of the first line in which two texts differ.
func FirstDifference(a, b string) int {
	i := 0
	for i < min(len(a), len(b)) && a[i] == b[i] {
		i++
	}
	return lineAt(a, i)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func (d Document) ambiguous(old string) error {
	var lines []string
	for from := 0; ; from++ {
		i := strings.Index(d.Text[from:], old)
		if i < 0 {
			break
		}
		if len(lines) == maxListedLines {
			lines = append(lines, "and more")
			break
		}
		from += i
		lines = append(lines, strconv.Itoa(lineAt(d.Text, from)))
	}
	return &Mismatch{
		Brief: "old_text occurs more than once",
		help:  ", at lines " + strings.Join(lines, ", ") + ". Add the lines around the one that you mean, or set replace_all",
	}
}

func (d Document) missing(old, replacement string) error {
	mismatch := &Mismatch{Brief: "old_text was not found"}
	if isNumbered(old) && !isNumbered(d.Text) {
		mismatch.help = ". The number and tab before each line are not in the file: leave them out of old_text and new_text"
		return mismatch
	}
	if i := strings.Index(d.Text, replacement); i >= 0 && len(replacement) > len(old)/2 && strings.Count(d.Text, replacement) == 1 {
		mismatch.help = fmt.Sprintf(", though new_text is there already, at line %d", lineAt(d.Text, i))
	}
	lines, wanted := strings.Split(d.Text, "\n"), strings.Split(strings.Trim(old, "\n"), "\n")
	start, found := closest(lines, wanted)
	if !found {
		mismatch.help += ". Read the file, and copy the text exactly, without line numbers"
		return mismatch
	}
	// Of a long passage, show the part where it stops matching.
	same := 0
	for same < len(wanted)-1 && start+same < len(lines)-1 && lines[start+same] == wanted[same] {
		same++
	}
	from := start + max(same-excerptLines/2, 0)
	var excerpt strings.Builder
	for i := from; i < min(start+len(wanted), from+excerptLines, len(lines)); i++ {
		fmt.Fprintf(&excerpt, "\n%d\t%s", i+1, clip.Head(lines[i], excerptBytes))
	}
	mismatch.help += ". It must match exactly, white space included. The closest text is:" + clip.Head(excerpt.String(), excerptBytes)
	return mismatch
}

// closest returns where in lines the passage starts that has most of wanted, white space aside.
// Failing that, it is the line that starts most like wanted does.
func closest(lines, wanted []string) (start int, found bool) {
	const minPrefix = 6
	places := make(map[string]int, len(wanted))
	for i, line := range wanted {
		places[squeeze(line)] = i
	}
	votes := make(map[int]int)
	opening, most := squeeze(wanted[0]), 0
	alike, longest := 0, minPrefix-1
	for i, line := range lines {
		line = squeeze(line)
		if place, ok := places[line]; ok && line != "" {
			at := max(i-place, 0)
			if votes[at] += len(line); votes[at] > most {
				start, most = at, votes[at]
			}
		}
		for longest < len(opening) && strings.Contains(line, opening[:longest+1]) {
			alike, longest = i, longest+1
		}
	}
	if longest >= minPrefix && longest > most {
		return alike, true
	}
	return start, most > 0
}

func squeeze(line string) string {
	return strings.Join(strings.Fields(clip.Head(line, excerptBytes)), "")
}
