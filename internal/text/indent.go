package text

import (
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	// surroundingBytes is how far to either side of an edit the document's indentation is studied.
	surroundingBytes = 4 << 10
	// maxIndent is the most columns that a line is indented by, so that a small edit can't grow into a huge one.
	maxIndent = 200
)

// indenter converts a model's indentation to a document's, going by the lines that both have.
// The zero value changes nothing.
type indenter struct {
	// known maps the model's indentations to the document's. Where one maps to several, the latest line decides.
	known map[string]string
	// seen counts the lines that have had their say in known.
	seen int

	// The rest is for an indentation that the model hasn't used before. Widths are in columns.
	useTabs  bool
	tabWidth int
	// base is the least width in both, and step how far a level goes in each.
	base, step widths
}

// widths is a width in the model's text, and the one that matches it in the document.
type widths struct{ given, actual int }

// surroundings returns the whole lines near an offset.
func surroundings(text string, at int) []string {
	from := max(at-surroundingBytes, 0)
	lines := strings.Split(text[from:min(at+surroundingBytes, len(text))], "\n")
	if from > 0 {
		return lines[1:]
	}
	return lines
}

// newIndenter is given the lines that matched, the model's new lines, and the document's lines nearby.
func newIndenter(actual, given, added, around []string) indenter {
	in := indenter{known: make(map[string]string)}
	givenUnit := spacesPerLevel(slices.Concat(given, added))
	actualUnit := spacesPerLevel(around)
	in.useTabs = usesTabs(actual, around)
	in.tabWidth = actualUnit
	if in.useTabs {
		actualUnit = givenUnit
		in.tabWidth = givenUnit
	}

	var levels []widths
	for i, line := range slices.Backward(given) {
		if indentOf(line) != line {
			in.known[indentOf(line)] = indentOf(actual[i])
			levels = append(levels, widths{in.width(indentOf(line)), in.width(indentOf(actual[i]))})
		}
	}
	if len(levels) == 0 {
		return indenter{}
	}
	byGiven := func(a, b widths) int { return a.given - b.given }
	in.base = slices.MinFunc(levels, byGiven)
	deepest := slices.MaxFunc(levels, byGiven)
	switch {
	case deepest.given > in.base.given && deepest.actual > in.base.actual:
		in.step = widths{deepest.given - in.base.given, deepest.actual - in.base.actual}
	case in.base.given > 0 && in.base.given*actualUnit == in.base.actual*givenUnit:
		in.step = widths{givenUnit, actualUnit} // the same level, in other units
	default:
		in.step = widths{1, 1} // the same units, at another level
	}
	return in
}

// usesTabs goes by the first of the groups of lines that has any indentation.
func usesTabs(groups ...[]string) bool {
	for _, lines := range groups {
		balance := 0
		for _, line := range lines {
			if strings.HasPrefix(line, "\t") {
				balance++
			} else if strings.HasPrefix(line, "  ") {
				balance--
			}
		}
		if balance != 0 {
			return balance > 0
		}
	}
	return false
}

// spacesPerLevel returns the widest usual unit that fits the lines. A few may be aligned and not indented.
func spacesPerLevel(lines []string) int {
	for _, unit := range []int{4, 2, 3} {
		fits, misfits := 0, 0
		for _, line := range lines {
			spaces := len(line) - len(strings.TrimLeft(line, " "))
			if spaces%unit != 0 {
				misfits++
			} else if spaces > 0 {
				fits++
			}
		}
		if misfits*4 <= fits {
			return unit
		}
	}
	return 4
}

func (in *indenter) width(indent string) int {
	tabs := strings.Count(indent, "\t")
	return tabs*in.tabWidth + len([]rune(indent)) - tabs
}

// reindent converts a new line. passed are the model's lines up to the one that it replaces or follows.
func (in *indenter) reindent(line string, passed, actual []string) string {
	if line == "" || in.known == nil {
		return line
	}
	for ; in.seen < len(passed); in.seen++ {
		given := indentOf(passed[in.seen])
		if _, isKnown := in.known[given]; isKnown && given != passed[in.seen] {
			in.known[given] = indentOf(actual[in.seen])
		}
	}
	indent := indentOf(line)
	return in.convert(indent) + line[len(indent):]
}

func (in *indenter) convert(indent string) string {
	if in.known == nil {
		return indent
	}
	if actual, ok := in.known[indent]; ok {
		return clip.Head(actual, maxIndent)
	}
	width := in.base.actual + (in.width(indent)-in.base.given)*in.step.actual/in.step.given
	width = min(max(width, 0), maxIndent)
	if in.useTabs {
		return strings.Repeat("\t", width/in.tabWidth) + strings.Repeat(" ", width%in.tabWidth)
	}
	return strings.Repeat(" ", width)
}
