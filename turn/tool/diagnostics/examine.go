package diagnostics

import (
	"maps"
	"slices"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/tool/diagnostics/internal/lsp"
)

const (
	// maxExamined is how many files' edits are examined together. A server is only told of the others.
	maxExamined = 32
	// maxUsers is how many other files are opened because they use what those edits touched.
	maxUsers = 24
)

// examiner finds out from a running server which errors an edit caused.
//
// By the time that it hears of an edit, the disk has the new text, and the server may not even have started.
// So it opens the file with the old text, takes the server's errors as inherited, and then sends the new text.
type examiner struct {
	server Server
	roots  []string
	client *lsp.Client
}

// round is the edits that are examined together, one for each file.
type round struct {
	edits []edit
	users int // how many have been opened
}

// rewind puts the server in the state from before the edits, and adds them to the round.
func (x *examiner) rewind(r *round, edits []edit) error {
	for _, e := range edits {
		i := slices.IndexFunc(r.edits, func(earlier edit) bool { return earlier.path == e.path })
		var err error
		switch {
		case i >= 0:
			r.edits[i] = r.edits[i].followedBy(e)
		case e.unexamined || len(r.edits) == maxExamined:
			err = x.announce(e)
		default:
			r.edits = append(r.edits, e)
			err = x.setText(e.path, e.before)
		}
		if err != nil {
			return err
		}
	}
	return x.refresh(r)
}

// announce has the server read a file from disk.
func (x *examiner) announce(e edit) error {
	if err := x.client.CloseFile(e.path); err != nil {
		return err
	}
	return x.client.Announce(e.path, e.event())
}

// refresh brings the open files outside the round up to date with what others did to them: the user, or an undo.
func (x *examiner) refresh(r *round) error {
	for _, path := range x.client.Documents() {
		if slices.ContainsFunc(r.edits, func(e edit) bool { return e.path == path }) {
			continue
		}
		if err := x.load(path); err != nil {
			return err
		}
	}
	return nil
}

// load opens a file with the text that the disk has, or closes it if there is none.
func (x *examiner) load(path string) error {
	text, ok := readText(path)
	if !ok {
		return x.client.CloseFile(path)
	}
	return x.setText(path, text)
}

func (x *examiner) setText(path, text string) error {
	return x.client.SetText(path, x.server.language(path), text)
}

// openUsers opens the files that use what the round's edits touch, since most servers check no others.
func (x *examiner) openUsers(r *round) error {
	for _, e := range r.edits {
		if e.created || r.users == maxUsers {
			continue
		}
		first, last := e.lines()
		users, err := x.client.Users(e.path, first, last)
		if err != nil {
			return err
		}
		for _, path := range users {
			_, open := x.client.Text(path)
			if open || r.users == maxUsers || !x.server.checks(path) || !paths.Within(path, x.roots...) {
				continue
			}
			r.users++
			if err := x.load(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// replay makes the round's edits again, in the server's view.
func (x *examiner) replay(r *round) error {
	for _, e := range r.edits {
		var err error
		if e.deleted || e.unexamined {
			err = x.client.CloseFile(e.path)
		} else {
			err = x.setText(e.path, e.after)
		}
		if err != nil {
			return err
		}
		if err := x.client.Announce(e.path, e.event()); err != nil {
			return err
		}
	}
	return nil
}

// problems waits for the server, and returns its errors in the project.
func (x *examiner) problems() ([]problem, error) {
	byPath, err := x.client.Errors()
	if err != nil {
		return nil, err
	}
	var all []problem
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if !paths.Within(path, x.roots...) {
			continue
		}
		start := len(all)
		for _, e := range byPath[path] {
			all = append(all, problem{path: path, line: e.Line, column: e.Column, message: e.Message})
		}
		if text, open := x.client.Text(path); open {
			locate(all[start:], text)
		}
	}
	return all, nil
}

// existed leaves out the problems in the round's new files, which stood empty for their absence.
func (r *round) existed(problems []problem) []problem {
	return slices.DeleteFunc(problems, func(p problem) bool {
		return slices.ContainsFunc(r.edits, func(e edit) bool { return e.created && e.path == p.path })
	})
}

// before adds edits to the round, and returns the errors that there were before any of the round's.
func (x *examiner) before(r *round, edits []edit) ([]problem, error) {
	if err := x.rewind(r, edits); err != nil {
		return nil, err
	}
	if !x.server.wholeProject {
		// A server that is still loading the project knows of no users.
		if err := x.client.Settle(); err != nil {
			return nil, err
		}
		if err := x.openUsers(r); err != nil {
			return nil, err
		}
	}
	problems, err := x.problems()
	return r.existed(problems), err
}
