package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// settleTime is how long what a command leaves running gets to finish, before it becomes a job.
	settleTime = 200 * time.Millisecond
	titleBytes = 120

	sandboxHint = "It ran in the sandbox: no network, no writes outside the project or to git's hooks and config, " +
		"and a /tmp and localhost of its own. If that is why it failed, set outside_sandbox."
	sandboxJobHint = "It is in the sandbox, so other commands and the user can't reach its ports. If they must, set outside_sandbox."
)

var errTimedOut = errors.New("timed out")

// call takes one run_command call from its started command to its result.
type call struct {
	*command
	commands  *commands
	env       *turn.Env
	text      string
	timeout   time.Duration // zero for none
	sandboxed bool
}

func (c *call) foreground(ctx context.Context) turn.Result {
	status, failed := c.finish(ctx)
	seen := c.output.size()
	var id, note string
	if c.running() {
		var err error
		if id, err = c.startTask(func(ctx context.Context, id string) string { return c.linger(ctx, id, seen) }); err != nil {
			note = fmt.Sprintf("What it left running was stopped: %v.", err)
		} else {
			note = fmt.Sprintf("What it left running is %s.", id)
		}
	}
	status = lines(status, note)
	if id == "" && seen > int64(c.room(status)) {
		id = c.commands.keepOutput(c.command)
	}
	shown := c.output.excerpt(0, c.room(status), id)
	if id == "" {
		c.output.discard()
	}
	return turn.Result{Text: lines(shown, status), Display: shown, Failed: failed}
}

func (c *call) background() (turn.Result, error) {
	id, err := c.startTask(func(ctx context.Context, id string) string {
		status, _ := c.finish(ctx)
		seen := c.output.size()
		if !c.running() {
			return c.report(id, 0, status)
		}
		// If the inbox is full, the job still has the output.
		_ = c.env.Post(c.report(id, 0, fmt.Sprintf("That is from %s. %s\nWhat it left running goes on as the same job.", id, status)))
		return c.linger(ctx, id, seen)
	})
	if err != nil {
		c.output.discard()
		return turn.Result{}, fmt.Errorf("the command was stopped as soon as it started: %w", err)
	}
	text := fmt.Sprintf("Started %s.", id)
	if c.sandboxed {
		return turn.Result{Text: lines(text, sandboxJobHint), Display: text}, nil
	}
	return turn.Result{Text: text}, nil
}

// startTask hands the command to a task of the session, or else stops it.
func (c *call) startTask(work func(ctx context.Context, id string) string) (string, error) {
	named := make(chan string, 1)
	id, err := c.env.Start(clip.Line(c.text, titleBytes), func(ctx context.Context) string { return work(ctx, <-named) })
	if err != nil {
		c.stop()
		return "", err
	}
	c.commands.keep(id, c.command)
	named <- id
	return id, nil
}

// finish waits for the shell to exit, or ends the tree when ctx or the time does. It closes the terminal.
func (c *call) finish(ctx context.Context) (status string, failed bool) {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.timeout, errTimedOut)
		defer cancel()
	}
	select {
	case <-c.tree.Exited():
		c.settle(ctx)
		status, failed = describe(c.tree.Exit()), c.tree.Exit() != history.Exit{}
	case <-ctx.Done():
		c.stop()
		status, failed = "Stopped before it finished.", true
		if errors.Is(context.Cause(ctx), errTimedOut) {
			fmt.Fprintf(c.pipe.sink, "\n[timed out after %v]\n", c.timeout)
			status = "Stopped at its timeout. If it needs longer, set timeout_s or background."
		}
	}
	c.env.Terminal().Exit(c.tree.Exit())
	if failed && c.sandboxed && !errors.Is(ctx.Err(), context.Canceled) {
		status = lines(status, sandboxHint)
	}
	return status, failed
}

// settle collects the output after the shell has exited, without waiting for what it left running.
func (c *call) settle(ctx context.Context) {
	if !c.tree.LeftRunning() {
		<-c.done
		return
	}
	select {
	case <-c.done:
	case <-time.After(settleTime):
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		c.stop()
	}
	c.pipe.drain()
}

// linger owns what the shell left running, and reports what that wrote after offset.
func (c *call) linger(ctx context.Context, id string, offset int64) string {
	select {
	case <-c.done:
	case <-ctx.Done():
		c.stop()
	}
	if c.output.size() == offset {
		return ""
	}
	return c.report(id, offset, "What it left running has ended.")
}

// report is a job's message for the inbox. There is none if the model stopped the job itself.
func (c *call) report(id string, offset int64, status string) string {
	if c.dismissed.Load() {
		return ""
	}
	return lines(c.output.excerpt(offset, c.room(status), id), status)
}

// room is how much output fits in a result beside other text.
func (c *call) room(other string) int { return max(c.env.ResultBytes()-len(other)-len("\n"), 0) }

func describe(exit history.Exit) string {
	if exit.Signal != "" {
		return fmt.Sprintf("Ended by %s.", exit.Signal)
	}
	return fmt.Sprintf("Exit code %d.", exit.Code)
}

// lines puts each text that isn't empty on a line of its own.
func lines(texts ...string) string {
	for i, text := range texts {
		texts[i] = strings.TrimSuffix(text, "\n")
	}
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n")
}
