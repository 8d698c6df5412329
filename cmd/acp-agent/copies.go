package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/detach"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/coding/apply"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// copies is the private copies of the stored sessions. Working on them takes no model.
type copies struct {
	store history.Store
	// dir is the recording's.
	dir string
}

// with calls work with a session's copy, whose original's changes go into log.
func (c copies) with(ctx context.Context, info history.Info, log *history.Log, work func(*workspace.Copy) error) error {
	project, err := workspace.Open(workspace.Options{Cwd: info.Cwd, Log: log, Session: info.ID, Dir: c.dir})
	if err != nil {
		return err
	}
	defer project.Close()
	copied, err := project.OpenCopy(ctx, info.ID)
	if errors.Is(err, workspace.ErrNoCopy) {
		return fmt.Errorf("session %.8[1]s: %[2]w. If you have undone its apply, `acp-agent run --resume %.8[1]s /redo` repeats that", info.ID, err)
	} else if err != nil {
		return fmt.Errorf("session %.8s: %w", info.ID, err)
	}
	defer copied.Close()
	return work(copied)
}

// apply merges the work of a session that is not open, as one more turn of it. It returns what to tell the user.
func (c copies) apply(ctx context.Context, id string) (text string, err error) {
	info, err := c.store.Stat(ctx, id)
	if err != nil {
		return "", err
	}
	log, err := history.OpenLog(ctx, c.store, id)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, log.Seal()) }()
	if _, err := log.Hold(ctx); errors.Is(err, history.ErrHeld) {
		return "", fmt.Errorf("session %.8s is open in an agent; wait for it to end, or give `/apply` there", id)
	} else if err != nil {
		return "", err
	}
	err = c.with(ctx, info, log, func(copied *workspace.Copy) (err error) {
		text, err = apply.Apply(ctx, apply.Request{Copy: copied, Session: id, Log: log})
		return err
	})
	return text, err
}

// finished finds the session that the command line names, and refuses one whose detached run is still at work.
func (a archive) finished(ctx context.Context) (history.Info, error) {
	info, err := findSession(ctx, a.store, a.args.Words[0])
	if run, known := a.runs.Status(info.ID); err == nil && known && run.State != detach.Ended {
		err = fmt.Errorf("session %.8[1]s runs detached; follow it to its end with `acp-agent attach %.8[1]s`, "+
			"or end it with `acp-agent sessions stop %.8[1]s`", info.ID)
	}
	return info, err
}

func (a archive) apply(ctx context.Context) error {
	info, err := a.finished(ctx)
	if err != nil {
		return err
	}
	text, err := copies{a.store, a.recording.Dir}.apply(ctx, info.ID)
	if err != nil {
		return err
	}
	if console.IsTerminal(a.stderr) {
		defer a.notef("to take it back: `acp-agent run --resume %.8s /undo`", info.ID)
	}
	return a.print(console.Safe(text) + "\n")
}

func (a archive) diff(ctx context.Context) error {
	info, err := a.finished(ctx)
	if err != nil {
		return err
	}
	return copies{a.store, a.recording.Dir}.with(ctx, info, nil, func(copied *workspace.Copy) error {
		var patch strings.Builder
		if err := apply.WritePatch(ctx, &patch, copied); err != nil {
			return err
		}
		if console.IsTerminal(a.stdout) {
			return a.print(console.Safe(patch.String()))
		}
		return a.print(patch.String())
	})
}

// checkIsolation fails if the flags ask for a private copy that can't be had.
func (a *app) checkIsolation(h *headless) error {
	h.isolated = a.args.On("isolated") || h.attempts > 0
	switch {
	case h.isolated && !h.server.RetainHistory:
		return usageErrorf("a private copy needs a stored session, or its work would end with it; check retain_history and data_dir")
	case a.args.On("apply") && !h.isolated && !workspace.HasCopy(storedRecording(h.server.started).Dir, h.sessionID):
		return usageErrorf("`--apply` is for work in a private copy; add `--isolated`")
	}
	return nil
}

// settleCopy ends a run whose session is closed, and whose error is err. If that has left work in a private copy,
// it is applied where --apply asks for it and the run succeeded. Otherwise the user is told how to.
func (a *app) settleCopy(ctx context.Context, h *headless, result *runResult, err error) error {
	c := copies{h.server.store, storedRecording(h.server.started).Dir}
	if !result.Retained || !workspace.HasCopy(c.dir, h.sessionID) {
		return err
	}
	if err == nil && a.args.On("apply") {
		var text string
		if text, err = c.apply(ctx, h.sessionID); err == nil {
			result.Applied, result.merged = true, text
			fmt.Fprintln(a.log(), console.Safe(text))
			return nil
		}
	}
	result.Unapplied = true
	a.noteUnapplied(h.sessionID)
	return err
}

func (a *app) noteUnapplied(id string) {
	a.notef("the work is in a private copy: see it with `acp-agent sessions diff %.8[1]s`, "+
		"and take it with `acp-agent sessions apply %.8[1]s`", id)
}
