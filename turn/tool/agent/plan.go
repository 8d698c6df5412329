package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/internal/arguments"
)

// A plan is sent whole in one update, which these keep small.
const (
	maxSteps  = 40
	stepBytes = 200
)

// Plan is the tool `plan`, which shows the user a task list.
type Plan struct{}

// Spec implements [turn.Tool].
func (Plan) Spec() turn.ToolSpec {
	return turn.ToolSpec{
		Name:        "plan",
		Description: "Show a task list for work of three or more steps. Send the whole list again as steps finish.",
		Schema: json.RawMessage(`{"type":"object","properties":{"steps":{"type":"array","items":{"type":"object","properties":` +
			`{"text":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed"]}},` +
			`"required":["text","status"]}}},"required":["steps"]}`),
	}
}

// Prepare implements [turn.Tool].
func (Plan) Prepare(_ context.Context, env *turn.Env, input json.RawMessage) (turn.Action, error) {
	plan, err := arguments.Decode[history.Plan](input)
	if err != nil {
		return turn.Action{}, err
	}
	if plan.Steps == nil || len(plan.Steps) > maxSteps {
		return turn.Action{}, fmt.Errorf("steps must be an array of at most %d steps", maxSteps)
	}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Text = clip.Line(step.Text, stepBytes); step.Text == "" {
			return turn.Action{}, fmt.Errorf("step %d has no text", i+1)
		}
		if !slices.Contains([]string{history.StepPending, history.StepInProgress, history.StepCompleted}, step.Status) {
			return turn.Action{}, fmt.Errorf("step %d has status %.40q; use pending, in_progress or completed", i+1, step.Status)
		}
	}
	run := func(ctx context.Context) (turn.Result, error) {
		return turn.Result{Text: "The plan is shown."}, env.SetPlan(ctx, plan)
	}
	return turn.Action{Title: "Update the plan", Kind: history.ToolThink, Access: turn.Access{Effect: turn.EffectSession}, Run: run}, nil
}
