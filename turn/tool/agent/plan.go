package agent

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// A plan is sent whole in one update, which these keep small.
const (
	maxSteps  = 40
	stepBytes = 200
)

// Plan is the tool `plan`, which shows the user a task list.
type Plan struct{}

type planInput struct {
	Steps []planStep `json:"steps"`
}

type planStep struct {
	Text   string `json:"text"`
	Status string `json:"status" enum:"pending,in_progress,completed"`
}

// Spec implements [turn.Tool].
func (Plan) Spec() turn.ToolSpec { return planTool().Spec() }

// Prepare implements [turn.Tool].
func (Plan) Prepare(ctx context.Context, env *turn.Env, input json.RawMessage) (turn.Action, error) {
	return planTool().Prepare(ctx, env, input)
}

func planTool() turn.Tool {
	const description = "Show a task list for work of three or more steps. Send the whole list again as steps finish."
	return turn.NewTool(turn.ToolSpec{Name: "plan", Description: description}, preparePlan)
}

func preparePlan(_ context.Context, env *turn.Env, in planInput) (turn.Action, error) {
	plan, err := planOf(in.Steps)
	if err != nil {
		return turn.Action{}, err
	}
	run := func(ctx context.Context) (turn.Result, error) {
		return turn.Result{Text: "The plan is shown."}, env.SetPlan(ctx, plan)
	}
	return turn.Action{Title: "Update the plan", Kind: history.ToolThink, Access: turn.Access{Effect: turn.EffectSession}, Run: run}, nil
}

func planOf(steps []planStep) (history.Plan, error) {
	if len(steps) > maxSteps {
		return history.Plan{}, fmt.Errorf("steps must be an array of at most %d steps", maxSteps)
	}
	plan := history.Plan{Steps: make([]history.PlanStep, len(steps))}
	for i, step := range steps {
		text := clip.Line(step.Text, stepBytes)
		if text == "" {
			return history.Plan{}, fmt.Errorf("step %d has no text", i+1)
		}
		plan.Steps[i] = history.PlanStep{Text: text, Status: step.Status}
	}
	return plan, nil
}
