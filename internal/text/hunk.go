package text

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Hunk is a change of whole lines, which is placed by the lines around it.
type Hunk struct {
	// Anchors are lines that come before the hunk, in this order, such as the heads of its class and method.
	Anchors []string
	// Old are the lines that the hunk expects, whether they stay or go.
	Old []string
	// Changes are in order.
	Changes []LineChange
	// AtEnd is set if Old are the last lines of the document.
	AtEnd bool
}

// LineChange puts lines in the place of a hunk's Old[From:To].
type LineChange struct {
	From, To int
	Lines    []string
}

// Patch returns the document with the hunks applied. They are in the document's order.
//
// A hunk takes the first exact match after the hunk before it. Failing that, it may match one place as
// loosely as in [Document.Replace]. One without old lines goes after its anchors, or without any at the end.
// The error is a [*Mismatch] if a hunk has no place.
func (d Document) Patch(ctx context.Context, hunks []Hunk) (Edited, error) {
	p := patcher{doc: d, whole: terminated(d.Text), line: 1}
	for i, hunk := range hunks {
		if ctx.Err() != nil {
			return Edited{}, context.Cause(ctx)
		}
		if err := p.add(hunk, fmt.Sprintf("hunk %d", i+1)); err != nil {
			return Edited{}, err
		}
	}
	p.remarkOnRepeats(len(p.whole))
	var edits []udiff.Edit
	for _, s := range p.swaps {
		edits = append(edits, s.within(len(d.Text)).edits()...)
	}
	document, err := d.splice(ctx, slices.Values(edits))
	return Edited{Document: document, Count: len(hunks), Remarks: p.remarks}, err
}

// patcher places hunks, one after the other.
type patcher struct {
	doc   Document
	whole string
	// views are made when they are first needed.
	views [indentation + 1]*lineFinder
	// line and offset are where the last hunk ended.
	line, offset int
	// last is the hunk before, if it took the first of what may be several matches.
	last     *passage
	lastName string

	swaps   []swap
	remarks []string
}

// lineFinder finds whole lines in a view, from a line that only moves forward.
type lineFinder struct {
	view
	// line is the number of the line that follows the line feed at offset.
	line, offset int
}

// find returns the number of the line where lines first match at or after the line from,
// or zero, and whether they match again. An exact match is not looked for twice.
func (p *patcher) find(level looseness, lines []string, from int, atEnd bool) (line int, again bool) {
	if p.views[level] == nil {
		p.views[level] = &lineFinder{view: newView(p.whole, level), line: 1}
	}
	f := p.views[level]
	f.offset = skipLines(f.compared, f.offset+1, p.line-f.line) - 1
	f.line = p.line
	start := skipLines(f.compared, f.offset+1, from-f.line) - 1

	q := level.wholeLines(lines)
	at := len(f.compared) - len(q.needle)
	if !atEnd {
		at = f.index(q, start)
	}
	if at < start || !strings.HasPrefix(f.compared[at:], q.needle) {
		return 0, false
	}
	return from + strings.Count(f.compared[start:at], "\n"), level > exact && f.index(q, at+1) >= 0
}

// anchor returns the number of the line that the last anchor is, or zero if there is none to go by.
// Models also name a function that the hunk before was in, or write line numbers. Neither is an error.
func (p *patcher) anchor(anchors []string) (line int, missed bool) {
	for _, anchor := range anchors {
		from := max(line+1, p.line)
		found, _ := p.find(exact, []string{anchor}, from, false)
		if found == 0 {
			found, _ = p.find(indentation, []string{anchor}, from, false)
		}
		missed = missed || found == 0 && index(p.whole[:p.offset], strings.TrimSpace(anchor)) < 0
		line = max(line, found)
	}
	return line, missed
}

// place returns where a hunk's old lines are.
func (p *patcher) place(hunk Hunk, name string) (line int, level looseness, err error) {
	anchor, missed := p.anchor(hunk.Anchors)
	if len(hunk.Old) == 0 {
		switch {
		case hunk.AtEnd || len(hunk.Anchors) == 0:
			return CountLines(p.whole) + 1, exact, nil
		case anchor == 0 || missed:
			return 0, exact, &Mismatch{Brief: name + " has no place", help: ": the line after its @@ was not found. Give it context lines"}
		default:
			return anchor + 1, exact, nil
		}
	}
	// Some models repeat the anchor as the first old line.
	for _, from := range slices.Compact([]int{max(anchor+1, p.line), max(anchor, p.line)}) {
		for level := exact; level <= indentation; level++ {
			line, again := p.find(level, hunk.Old, from, hunk.AtEnd)
			if line > 0 && missed && !again {
				next, _ := p.find(level, hunk.Old, line+1, hunk.AtEnd)
				again = next > 0
			}
			if again {
				return 0, level, &Mismatch{Brief: name + " fits more than one place", help: ". Copy its lines exactly, and give it more context"}
			}
			if line > 0 {
				return line, level, nil
			}
		}
	}
	return 0, exact, p.missing(hunk, name)
}

func (p *patcher) missing(hunk Hunk, name string) error {
	mismatch := &Mismatch{Brief: "the lines of " + name + " were not found"}
	v := newView(p.whole, indentation)
	at := v.index(indentation.wholeLines(hunk.Old), 0)
	if at < 0 {
		mismatch.help = p.doc.advice(strings.Join(hunk.Old, "\n"))
		return mismatch
	}
	line, _ := v.position(at + 1)
	mismatch.help = fmt.Sprintf(" where it says. They are at line %d. Hunks must be in the file's order and not overlap, "+
		"the text after @@ must come before them, and *** End of File after the file's last line", line)
	return mismatch
}

func (p *patcher) add(hunk Hunk, name string) error {
	line, level, err := p.place(hunk, name)
	if err != nil {
		return err
	}
	start := skipLines(p.whole, p.offset, line-p.line)
	p.remarkOnRepeats(start)
	found := &passage{level: level, line: line, start: start, given: hunk.Old, actual: linesAt(p.whole, start, len(hunk.Old))}
	var added []string
	for _, change := range hunk.Changes {
		added = append(added, change.Lines...)
	}
	found.learnIndentation(p.whole, added)
	if level > exact {
		p.remarks = append(p.remarks, found.remark(name))
	} else if len(hunk.Anchors) == 0 && len(hunk.Old) > 0 {
		p.last, p.lastName = found, name
	}

	p.line, p.offset = line, start
	for _, change := range hunk.Changes {
		p.advance(line + change.From)
		from := p.offset
		p.advance(line + change.To)
		before, after := found.change(change.From, change.To, change.Lines)
		p.addSwap(swap{start: from, actual: p.whole[from:p.offset], before: joinLines(before), after: joinLines(after)})
	}
	p.advance(line + len(hunk.Old))
	return nil
}

// addSwap joins an insertion to a deletion just before it, so that a missing last line ending is made up for once.
func (p *patcher) addSwap(s swap) {
	if n := len(p.swaps); n > 0 && s.actual == "" {
		if last := &p.swaps[n-1]; last.after == "" && last.start+len(last.actual) == s.start {
			last.after = s.after
			return
		}
	}
	p.swaps = append(p.swaps, s)
}

func (p *patcher) advance(line int) {
	p.offset = skipLines(p.whole, p.offset, line-p.line)
	p.line = line
}

// remarkOnRepeats tells the model if the hunk before would also have fitted further on, short of the offset end.
func (p *patcher) remarkOnRepeats(end int) {
	if p.last != nil && index(p.whole[p.offset-1:end], "\n"+joinLines(p.last.given)) >= 0 {
		p.remarks = append(p.remarks, fmt.Sprintf("%s fits more than one place, and took the first, at line %d.", p.lastName, p.last.line))
	}
	p.last = nil
}

func joinLines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}
