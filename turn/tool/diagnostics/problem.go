package diagnostics

import (
	"strconv"
	"strings"
)

// problem is an error in a file.
type problem struct {
	path string
	// line and column count from one. Zero means unknown.
	line, column int
	message      string
	// source is the text of the line, if known. Unlike its number, it survives an edit further up.
	source string
}

// identity is what two reports of one error have in common.
type identity struct{ path, message, place string }

func (p problem) exactly() identity {
	place := p.source
	if place == "" {
		place = strconv.Itoa(p.line)
	}
	return identity{p.path, p.message, place}
}

func (p problem) roughly() identity { return identity{path: p.path, message: p.message} }

// without returns the problems that known doesn't account for. Each known problem accounts for one
// with its message in its file: one at the same place if there is any, since a message may repeat.
func without(problems, known []problem) []problem {
	unmatched := subtract(problems, known, problem.exactly)
	unused := subtract(known, problems, problem.exactly)
	return subtract(unmatched, unused, problem.roughly)
}

func subtract(from, others []problem, identify func(problem) identity) []problem {
	counts := make(map[identity]int, len(others))
	for _, p := range others {
		counts[identify(p)]++
	}
	var rest []problem
	for _, p := range from {
		id := identify(p)
		counts[id]--
		if counts[id] < 0 {
			rest = append(rest, p)
		}
	}
	return rest
}

// locate fills in the source of problems, which are all in the file with this text.
func locate(problems []problem, text string) {
	if len(problems) == 0 {
		return
	}
	lines := strings.Split(text, "\n")
	for i, p := range problems {
		if 1 <= p.line && p.line <= len(lines) {
			problems[i].source = strings.Clone(strings.TrimSpace(lines[p.line-1]))
		}
	}
}

// tracker sorts a server's errors into those that the session's changes caused and the others.
type tracker struct {
	// inherited were there before, or came from someone else's change.
	inherited []problem
	// caused are there now because of the session's changes. Of those, the model has not heard of untold.
	caused, untold []problem
}

// inherit takes in the errors from just before a change.
func (t *tracker) inherit(current []problem) {
	t.inherited = append(t.inherited, without(without(current, t.caused), t.inherited)...)
}

// update takes in the errors from after a change.
func (t *tracker) update(current []problem) {
	told := without(t.caused, t.untold)
	t.caused = without(current, t.inherited)
	t.untold = without(t.caused, told)
	// An inherited error that has gone may only be hidden by a new one, as type errors are by a
	// syntax error. With no new one it was fixed, and it is news if it comes back.
	if len(t.caused) == 0 {
		t.inherited = current
	}
}

// take returns the errors that the model has yet to hear of, once.
func (t *tracker) take() []problem {
	untold := t.untold
	t.untold = nil
	return untold
}
