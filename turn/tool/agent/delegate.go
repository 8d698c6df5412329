package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/internal/arguments"
)

// Delegate is the tool `delegate`, which hands a task to a subagent.
type Delegate struct{}

type delegateInput struct {
	Task       string `json:"task"`
	Background bool   `json:"background"`
}

// Spec implements [turn.Tool].
func (Delegate) Spec() turn.ToolSpec {
	return turn.ToolSpec{
		Name: "delegate",
		Description: "Give a large, self-contained task to a subagent with your tools but none of this conversation, and get its report. " +
			"Several calls run in parallel. With background, the report comes later.",
		Schema:     json.RawMessage(`{"type":"object","properties":{"task":{"type":"string"},"background":{"type":"boolean"}},"required":["task"]}`),
		Concurrent: true,
	}
}

// Prepare implements [turn.Tool].
func (Delegate) Prepare(_ context.Context, env *turn.Env, input json.RawMessage) (turn.Action, error) {
	in, err := arguments.Decode[delegateInput](input)
	if err != nil {
		return turn.Action{}, err
	}
	if strings.TrimSpace(in.Task) == "" {
		return turn.Action{}, errors.New("task is empty")
	}
	run := func(ctx context.Context) (turn.Result, error) {
		if !in.Background {
			report, err := env.Delegate(ctx, in.Task)
			return turn.Result{Text: report}, err
		}
		id, err := env.DelegateInBackground(ctx, in.Task)
		if err != nil {
			return turn.Result{}, err
		}
		return turn.Result{Text: "The subagent is working as " + id + ". Its report will come to you."}, nil
	}
	title := "Subagent: " + clip.Line(in.Task, 100)
	return turn.Action{Title: title, Kind: history.ToolThink, Access: turn.Access{Effect: turn.EffectSession}, Run: run}, nil
}
