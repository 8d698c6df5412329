package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/turn"
)

// rewrite works out a file's new bytes, and what to tell the model once they are written.
type rewrite func(s snapshot) (raw []byte, report string, err error)

// change is a write that has been worked out.
type change struct {
	target
	before snapshot
	after  text.Document
	report string
}

func (l *ledger) prepareChange(ctx context.Context, t target, verb string, rewrite rewrite) (turn.Action, error) {
	// Zed draws the title of an edit as plain text, so the name is not quoted.
	action := turn.Action{
		Title: verb + " " + t.name, Kind: history.ToolEdit,
		Locations: []history.Location{{Path: t.path}},
		Access:    turn.Access{Effect: turn.EffectWrite, Target: t.path},
	}
	c, err := l.plan(ctx, t, rewrite)
	if err != nil {
		if _, inside := t.root(); inside && t.env.Readable(t.path) {
			return turn.Action{}, err
		}
		// Even that an edit would fail says something of the file, so that too waits for leave.
		action.Run = func(context.Context) (turn.Result, error) { return turn.Result{}, t.discreet(err) }
		return action, nil
	}
	created := !c.before.version.exists
	if created {
		action.Title = "Create " + t.name
	}
	action.Locations[0].Line = text.FirstDifference(c.before.current.Text, c.after.Text)
	action.Diff = &history.Diff{Path: t.path, Old: c.before.current.Text, New: c.after.Text, Created: created}
	action.Run = func(ctx context.Context) (turn.Result, error) {
		report, err := l.apply(ctx, c)
		return turn.Result{Text: report}, err
	}
	return action, nil
}

// discreet keeps an error from quoting a file that may be written but not freely read.
func (t target) discreet(err error) error {
	if mismatch, ok := errors.AsType[*text.Mismatch](err); ok {
		return fmt.Errorf("%s in %s; read the file first", mismatch.Brief, t.name)
	}
	return err
}

func (l *ledger) plan(ctx context.Context, t target, rewrite rewrite) (change, error) {
	s, err := l.load(ctx, t)
	if err != nil {
		return change{}, err
	}
	if err := l.mayChange(t, s); err != nil {
		return change{}, err
	}
	raw, report, err := rewrite(s)
	if err != nil {
		return change{}, err
	}
	after, isText := text.Decode(raw)
	if !isText {
		after.Text = text.Show(raw)
	}
	return change{target: t, before: s, after: after, report: report}, nil
}

// mayChange returns the reason if writing the file could lose something.
func (l *ledger) mayChange(t target, s snapshot) error {
	seen, read := l.lastSeen(t)
	switch {
	case !s.version.exists:
		return nil
	case s.binary:
		return fmt.Errorf("%s is a binary file, which the file tools don't change", t.name)
	case s.info != nil && s.info.Mode().Perm()&0o222 == 0:
		return fmt.Errorf("%s is read-only", t.name)
	case s.standing == conflicted:
		return fmt.Errorf("%s changed on disk while the editor has unsaved changes to it. Ask the user to save or reload it", t.name)
	case s.hasUnsavedText() && t.env.Buffers().Write == nil:
		return fmt.Errorf("%s has unsaved changes in an editor that takes no edits. Ask the user to save it", t.name)
	case read && seen != s.version:
		return fmt.Errorf("%s has changed since you read it. Read it again", t.name)
	case s.standing == diverged && !read:
		return fmt.Errorf("%s changed both on disk and in the editor. Read it first", t.name)
	default:
		return nil
	}
}

// apply makes the change if the file is still as it was when the change was shown.
func (l *ledger) apply(ctx context.Context, c change) (string, error) {
	if err := l.writing.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer l.writing.Release(1)
	if err := c.confirm(); err != nil {
		return "", err
	}
	now, err := l.load(ctx, c.target)
	if err != nil {
		return "", err
	}
	if !now.sameAs(c.before) {
		return "", fmt.Errorf("%s changed while this call waited, so nothing was written. Read it again", c.name)
	}
	if c.before = now; now.version.exists && bytes.Equal(now.current.Raw, c.after.Raw) {
		return c.name + " is unchanged: it has that text already. Only a command can convert its line endings.", nil
	}
	written, err := l.write(ctx, c)
	if err != nil {
		return "", err
	}
	// One edit doesn't make a file known that was never read.
	if _, read := l.lastSeen(c.target); read || !now.version.exists {
		l.see(c.target, written.version)
	}
	return c.report + written.remark, nil
}
