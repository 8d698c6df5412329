package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

const (
	maxInputBytes = 64 << 10
	// maxInputLineBytes is under the length at which Linux cuts a terminal's line without a word.
	maxInputLineBytes = 4000
)

// prepareInput treats keys as a command, since the program that reads them may be a shell.
func (t jobTool) prepareInput(env *turn.Env, input jobInput) (turn.Action, error) {
	if err := checkKeys(input.Text); err != nil {
		return turn.Action{}, err
	}
	task, known := findTask(env, input.ID)
	if !known {
		return turn.Action{}, noSuchJob(input.ID)
	}
	c, kept := t.commands.find(input.ID)
	if task.Done || kept && !c.running() {
		return turn.Action{}, fmt.Errorf("%s has ended", input.ID)
	}
	if !kept || c.keyboard == nil {
		return turn.Action{}, fmt.Errorf("%s takes no input; only a command that was started with tty does", input.ID)
	}
	run := func(ctx context.Context) (turn.Result, error) {
		next := c.follow(env.Conversation())
		err := c.keyboard.typeText(ctx, input.Text)
		if err == nil {
			c.awaitReply(ctx, env.Conversation(), next)
		}
		result := c.newsResult(env, input.ID)
		_, _ = io.WriteString(env.Terminal(), result.Display)
		return result, err
	}
	access := turn.Access{
		Effect: turn.EffectExecute, Target: input.Text, Typed: true, Sandboxed: c.sandboxed,
		Reason: fmt.Sprintf("The model wants to type this into %s, which runs: %s", input.ID, task.Title),
	}
	return turn.Action{Title: fmt.Sprintf("Type into %s: %q", input.ID, input.Text), Kind: history.ToolExecute, Access: access, Run: run}, nil
}

func checkKeys(text string) error {
	switch {
	case text == "":
		return errors.New(`text is required for input; "\n" presses Enter`)
	case len(text) > maxInputBytes:
		return fmt.Errorf("text is over %d KiB; put it in a file for the program to read", maxInputBytes>>10)
	}
	for line := range strings.Lines(text) {
		if len(line) > maxInputLineBytes {
			return fmt.Errorf("a terminal takes lines of at most %d bytes; put the text in a file for the program to read", maxInputLineBytes)
		}
	}
	return nil
}
