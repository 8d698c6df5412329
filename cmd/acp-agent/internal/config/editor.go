package config

import (
	"fmt"
	"slices"
	"strings"
)

// editor changes a document's text in place, so that comments and layout stay. After an error it does nothing.
type editor struct {
	document
	err error
}

// replace parses the new text, which makes stale every value that was found before.
func (e *editor) replace(text string) {
	if e.err != nil {
		return
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	doc, err := parseDocument(text)
	if err != nil {
		e.err = err
		return
	}
	e.document = doc
}

// splice puts text in place of what lies between two offsets.
func (e *editor) splice(start, end int, text string) { e.replace(e.text[:start] + text + e.text[end:]) }

// find looks keys up as loading does: in any letter case, and with a dotted name quoted or not.
func (e *editor) find(path ...string) *value {
	at := e.root
	for _, name := range path {
		at = lookup(at, name)
		if at == nil {
			return nil
		}
	}
	return at
}

func lookup(table *value, name string) *value {
	for _, child := range table.children {
		if fold(child.name) == fold(name) {
			return child
		}
		if rest, ok := strings.CutPrefix(name, child.name+"."); ok {
			if found := lookup(child, rest); found != nil {
				return found
			}
		}
	}
	return nil
}

// get returns the text of a top-level key, or "".
func (e *editor) get(key string) string {
	if v := e.find(key); v != nil {
		return strings.TrimSpace(v.text)
	}
	return ""
}

// remove leaves a comment that follows on the same line.
func (e *editor) remove(v *value) {
	if v.end == 0 {
		e.err = v.errorf("%s must be a single value", shown(v.name))
		return
	}
	e.replace(e.text[:v.start] + strings.TrimPrefix(strings.TrimLeft(e.text[v.end:], " \t"), "\n"))
}

// set gives a key of a table that text.
func (e *editor) set(table []string, key, text string) {
	path := append(slices.Clone(table), key)
	if old := e.find(path...); old != nil && old.end > 0 {
		spelled, _, _ := strings.Cut(e.text[old.start:old.end], "=")
		e.splice(old.start, old.end, spelled+"= "+quote(text))
		return
	}
	e.add(table, quoteKey(key)+" = "+quote(text))
	if added := e.find(path...); e.err == nil && (added == nil || added.text != text) {
		e.err = fmt.Errorf("%s can't be added to the file as it is laid out: give each provider a [providers.NAME] heading", key)
	}
}

// add puts a new pair in a table, and makes the table if it is missing.
func (e *editor) add(table []string, pair string) {
	parent := e.find(table...)
	last := 0 // the end of the table's last pair, or else its heading
	if parent != nil {
		last = parent.heading
		for _, child := range parent.children {
			last = max(last, child.end)
		}
	}
	switch {
	case parent != nil && parent.end > 0: // an inline table
		inside := parent.start + strings.IndexByte(e.text[parent.start:], '{') + 1
		if last > 0 {
			pair += ","
		}
		e.splice(inside, inside, " "+pair)
	case last > 0:
		nextLine := last + strings.IndexByte(e.text[last:], '\n') + 1
		e.splice(nextLine, nextLine, pair+"\n")
	case len(table) == 0:
		e.replace(pair + "\n" + e.text)
	default:
		e.replace(e.text + "\n" + e.headingOf(table) + "\n" + pair + "\n")
	}
}

func (e *editor) headingOf(table []string) string {
	names := make([]string, len(table))
	for i, name := range table {
		names[i] = quoteKey(name)
		if existing := e.find(table[:i+1]...); existing != nil && fold(existing.name) != fold(name) {
			names[i] = name // the file has it unquoted, and so split at its dots
		}
	}
	return "[" + strings.Join(names, ".") + "]"
}
