package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/detach"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/coding/check"
)

// run runs one turn. In JSON, it has a result however that ends.
func (a *app) run(ctx context.Context) error {
	if a.args.On("detach") {
		return a.runDetached(ctx)
	}
	f := a.newFollower()
	err := f.report(a.runTurn(ctx, f))
	return errors.Join(err, f.publish(ctx, err))
}

// runTurn starts the agent in this process. From then on this is one more client, and all that it knows of the turn
// came over the protocol.
func (a *app) runTurn(ctx context.Context, f *follower) error {
	h, err := a.newHeadless(ctx)
	if err != nil {
		return err
	}
	defer h.server.close()
	prompt := strings.Join(a.args.Words, " ")
	if !f.conversation {
		if prompt, err = a.readPrompt(ctx); err != nil {
			return err
		}
	}
	h.replay = f.conversation
	if f.conversation {
		h.server.Detach = a.handOver
	}
	if err := a.prepare(ctx, h); err != nil {
		return err
	}
	if f.detached != nil {
		if err := f.detached.prepare(ctx, h); err != nil {
			return err
		}
		defer f.detached.abandon(ctx, h)
	}
	f.hooks = h.server.started.Hooks
	h.awaitTasks = true
	h.alwaysCheck = !f.conversation
	if h.attempts > 0 {
		err = f.race(ctx, h, prompt)
	} else {
		err = h.inSession(ctx, f.open(h.cwd), func(session *client.Session) error {
			f.sessionID = session.ID
			if f.conversation {
				return f.converse(ctx, session, prompt)
			}
			return f.follow(ctx, session, prompt)
		})
	}
	f.result.SessionID = h.sessionID
	f.result.Retained = h.server.RetainHistory && h.sessionID != ""
	return a.settleCopy(ctx, h, f.result, err)
}

// newHeadless reads the settings. The caller closes the server.
func (a *app) newHeadless(ctx context.Context) (*headless, error) {
	id, resuming := a.args.Flags["resume"]
	command, checking := a.args.Flags["check"]
	switch {
	case resuming && a.args.On("continue"):
		return nil, usageErrorf("give `--continue` or `--resume`, not both")
	case resuming && id == "":
		return nil, usageErrorf("`--resume` needs a session's id")
	case checking && strings.TrimSpace(command) == "": // as when a script's variable is unset, and success would be unchecked
		return nil, usageErrorf("`--check` is empty; give a command, or `off` for none")
	}
	if _, err := a.timeout(); err != nil {
		return nil, err
	}
	attempts, err := a.attemptCount()
	if err != nil {
		return nil, err
	}
	extensions, err := a.outputSchema()
	if err != nil {
		return nil, err
	}
	server, err := a.localServer(ctx)
	if err != nil {
		return nil, err
	}
	server.extensions = extensions
	server.sharesBudget = attempts > 0
	return &headless{server: server, attempts: attempts}, nil
}

// prepare finds the session that the flags name, and whatever would keep a turn from starting in it.
func (a *app) prepare(ctx context.Context, h *headless) error {
	agent, err := h.server.configure()
	if err != nil {
		return err
	}
	if err := a.chooseSession(ctx, h); err != nil {
		return err
	}
	if err := a.checkIsolation(h); err != nil {
		return err
	}
	h.overrides = a.overrides(agent)
	// A turn would only warn of a check that can't be read, and then succeed unchecked.
	command, err := check.New(agent.Check, h.cwd, nil).Command()
	if err != nil {
		return err
	}
	if err := checkable(h.cwd, command); err != nil {
		return err
	}
	if command == "" && h.attempts > 0 {
		return usageErrorf("`--attempts` needs a check to pick the winner; give `--check COMMAND`")
	}
	if err := h.server.noteUnstored(h.cwd); err != nil {
		a.notef("a later `--continue` will go on with an older session than this: %v", err)
	}
	h.server.startPruning(ctx, h.sessionID)
	return nil
}

// checkable refuses a check of the whole file system, which is where a container or a service starts unless it is told otherwise.
// No sandbox holds that, and to tell what the work has changed would take a copy of the machine.
func checkable(cwd, command string) error {
	if dir, _ := paths.Resolve("", cwd); command != "" && dir == filepath.Dir(dir) {
		return usageErrorf("the project is the whole file system, %s, which is too much to check; name its directory with `--cwd`", dir)
	}
	return nil
}

// overrides returns the config options that were given as flags, which have the same names.
func (a *app) overrides(agent *turn.Agent) map[string]string {
	values := map[string]string{
		"mode":   string(agent.Mode),
		"model":  agent.Model.Info().ID(),
		"effort": cmp.Or(agent.Effort, turn.DefaultEffort),
	}
	maps.DeleteFunc(values, func(flag, _ string) bool { return a.args.Flags[flag] == "" })
	return values
}

// chooseSession decides on the session and its directory.
func (a *app) chooseSession(ctx context.Context, h *headless) error {
	var stored history.Info
	var err error
	prefix := a.args.Flags["resume"]
	if prefix != "" || a.args.On("continue") {
		if err := h.server.checkResumable(); err != nil {
			return err
		}
	}
	if prefix != "" {
		stored, err = findSession(ctx, h.server.store, prefix)
		if err != nil {
			return err
		}
	}
	h.cwd, err = filepath.Abs(a.option("cwd", cmp.Or(stored.Cwd, ".")))
	if err != nil {
		return err
	}
	dir, err := os.Stat(h.cwd)
	if err != nil || !dir.IsDir() {
		return usageErrorf("%s is not a directory; name one with `--cwd`", h.cwd)
	}
	if a.args.On("continue") {
		stored, err = latestSession(ctx, h.server.store, dir)
		if err == nil {
			err = h.server.checkLatest(stored)
		}
		if err != nil {
			return fmt.Errorf("continuing in %s: %w", h.cwd, err)
		}
		h.cwd = stored.Cwd
	}
	h.sessionID = stored.ID
	if run, known := detach.In(h.server.started.DataDir).Status(stored.ID); known && run.State != detach.Ended {
		return fmt.Errorf("session %.8[1]s runs detached; follow and steer it with `acp-agent attach %.8[1]s`", stored.ID)
	}
	return nil
}

// stopError is nil only for a turn that the model ended.
func stopError(stopReason string, err error) error {
	failure, fromAgent := errors.AsType[*client.Error](err)
	switch {
	case fromAgent && failure.Code == client.CodeAuthRequired:
		return usageErrorf("%w\nCheck the key with `acp-agent doctor`, or replace it with `acp-agent setup`.", err)
	case err != nil:
		return err
	case stopReason == client.StopCancelled:
		return errInterrupted
	case stopReason != client.StopEndTurn:
		return exitError{fmt.Errorf("the turn stopped before it was finished: %s", stopReason), exitStopped}
	}
	return nil
}
