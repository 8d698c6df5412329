package text

import (
	"slices"
	"strconv"
	"strings"
)

// align mends an old that is not in the document only for what a model can't see: white space at the
// ends of lines, or the lack of a last newline. If one run of whole lines fits, it returns that run's
// text, and a replacement whose unchanged lines end as they do in the document.
func (d Document) align(old, replacement string) (actual, mended string, found bool) {
	old, endsLine := strings.CutSuffix(old, "\n")
	lines, wanted := strings.Split(strings.TrimSuffix(d.Text, "\n"), "\n"), strings.Split(old, "\n")
	start, found := onlyRun(lines, wanted)
	if !found || strings.TrimSpace(old) == "" {
		return "", "", false
	}
	run := lines[start : start+len(wanted)]
	changed, next := strings.Split(replacement, "\n"), 0
	for i, line := range changed {
		if kept := slices.Index(wanted[next:], line); kept >= 0 && line != "" {
			changed[i], next = run[next+kept], next+kept+1
		}
	}
	actual, mended = strings.Join(run, "\n"), strings.Join(changed, "\n")
	switch unended := start+len(run) == len(lines) && !strings.HasSuffix(d.Text, "\n"); {
	case endsLine && unended:
		mended = strings.TrimSuffix(mended, "\n")
	case endsLine:
		actual += "\n"
	}
	return actual, mended, true
}

// onlyRun returns where lines has wanted, trailing white space aside, if that is in just one place.
func onlyRun(lines, wanted []string) (start int, found bool) {
	alike := func(a, b string) bool { return strings.TrimRight(a, " \t") == strings.TrimRight(b, " \t") }
	for i := range len(lines) - len(wanted) + 1 {
		if slices.EqualFunc(lines[i:i+len(wanted)], wanted, alike) {
			if found {
				return 0, false
			}
			start, found = i, true
		}
	}
	return start, found
}

// isNumbered reports whether every line starts with a number and a tab, as those of read_file do.
func isNumbered(text string) bool {
	for line := range strings.Lines(text) {
		number, _, found := strings.Cut(strings.TrimLeft(line, " "), "\t")
		if _, err := strconv.Atoi(number); err != nil || !found {
			return false
		}
	}
	return true
}
