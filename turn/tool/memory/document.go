package memory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/acpagent/acp-agent/internal/text"
)

// document is a memory file. An edit rewrites the lines of one entry, and no others.
type document struct {
	lines   []string // with their line feeds
	entries []entry
	format  text.Format
}

// entry is one remembered thing, on lines[start:end] of its document.
type entry struct {
	text       string
	start, end int
	heading    string // the nearest above it
	marker     string // empty for a paragraph
	comments   []string
	stamp      stamp
}

func (d document) text() string { return strings.Join(d.lines, "") }

// size is the number of characters that count against a file's capacity.
func (d document) size() int {
	size := 0
	for _, e := range d.entries {
		size += utf8.RuneCountInString(e.text)
	}
	return size
}

// outline lists the entries that fit, under their headings, and counts the rest.
func (d document) outline(room int) (text string, omitted int) {
	var list strings.Builder
	heading := ""
	for _, e := range d.entries {
		size := utf8.RuneCountInString(e.text)
		if size > room {
			omitted++
			continue
		}
		room -= size
		if e.heading != heading {
			heading = e.heading
			fmt.Fprintf(&list, "%.100s\n", heading)
		}
		fmt.Fprintf(&list, "- %s\n", e.text)
	}
	return list.String(), omitted
}

func (d document) listing() string {
	text, _ := d.outline(2 * projectCapacity)
	return cmp.Or(strings.TrimSpace(text), "(none)")
}

// fold is the form in which entries are compared.
func fold(text string) string {
	return strings.TrimSuffix(strings.ToLower(strings.Join(strings.Fields(text), " ")), ".")
}

func (d document) index(text string) int {
	wanted := fold(text)
	return slices.IndexFunc(d.entries, func(e entry) bool { return fold(e.text) == wanted })
}

// search returns the first entry that is text, or else all that contain it.
func (d document) search(text string) []entry {
	if i := d.index(text); i >= 0 {
		return d.entries[i : i+1]
	}
	wanted := fold(text)
	return slices.DeleteFunc(slices.Clone(d.entries), func(e entry) bool {
		return wanted == "" || !strings.Contains(fold(e.text), wanted)
	})
}

// change adds an entry if old is empty, removes one if text is, and otherwise replaces one.
type change struct {
	old, text string
	stamp     stamp
}

var errGone = errors.New("that entry has been changed or removed meanwhile")

// apply returns the document's text after the change.
func (d document) apply(c change) (string, error) {
	duplicate := d.index(c.text)
	if c.old == "" {
		if duplicate >= 0 {
			return d.text(), nil
		}
		return d.add(c.text + c.stamp.comment()), nil
	}
	i := slices.IndexFunc(d.entries, func(e entry) bool { return e.text == c.old })
	if i < 0 {
		return "", errGone
	}
	e := d.entries[i]
	switch {
	case c.text == e.text:
		return d.text(), nil
	case c.text == "", duplicate >= 0 && duplicate != i:
		return d.splice(e.start, e.end, ""), nil
	}
	line := cmp.Or(e.marker, "- ") + strings.Join(append([]string{c.text + c.stamp.comment()}, e.comments...), " ")
	return d.splice(e.start, e.end, line+"\n"), nil
}

// add puts an item after the last that was learned. The first goes at the end,
// but not in a section of the user's, whose heading could change its meaning.
func (d document) add(item string) string {
	for _, e := range slices.Backward(d.entries) {
		if e.stamp != (stamp{}) && e.marker != "" {
			return d.splice(e.end, e.end, e.marker+item+"\n")
		}
	}
	const heading = "## Learned"
	lead := "- "
	for _, line := range d.lines {
		line = strings.TrimSpace(line)
		if line == heading {
			lead = "- "
		} else if isHeading(line) {
			lead = "\n" + heading + "\n\n- "
		}
	}
	return d.splice(len(d.lines), len(d.lines), lead+item+"\n")
}

func (d document) splice(start, end int, text string) string {
	before := strings.Join(d.lines[:start], "")
	if before != "" && !strings.HasSuffix(before, "\n") {
		before += "\n"
	}
	return before + text + strings.Join(d.lines[end:], "")
}
