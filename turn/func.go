package turn

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/acpagent/acp-agent/turn/internal/input"
)

// NewTool makes a [Tool] whose input is an In, a struct. The schema comes from its fields, in place of spec's:
//
//	type input struct {
//		City  string `json:"city" jsonschema:"the city's name"` // required, and described
//		Units string `json:"units,omitempty" enum:"metric,imperial"`
//	}
//
// Input that doesn't fit the schema goes back to the model with the reason, and never reaches prepare.
// That has the contract of [Tool.Prepare]. The tool's Spec panics if In has no JSON Schema.
func NewTool[In any](spec ToolSpec, prepare func(ctx context.Context, env *Env, input In) (Action, error)) Tool {
	return typedTool[In]{spec: spec, prepare: prepare}
}

type typedTool[In any] struct {
	spec    ToolSpec
	prepare func(ctx context.Context, env *Env, input In) (Action, error)
}

func (t typedTool[In]) Spec() ToolSpec {
	described, err := input.For[In]()
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", t.spec.Name, err))
	}
	t.spec.Schema = described.JSON
	return t.spec
}

func (t typedTool[In]) Prepare(ctx context.Context, env *Env, raw json.RawMessage) (Action, error) {
	decoded, err := input.Decode[In](raw)
	if err != nil {
		return Action{}, err
	}
	return t.prepare(ctx, env, decoded)
}

// Func is the short form of [NewTool], for a tool that has nothing to show before it runs and answers with text.
type Func[In any] struct {
	Name        string
	Description string
	// Effect decides whether the user is asked. By default they are; with [EffectNone] never.
	// An effect that needs an [Access.Target] takes [NewTool].
	Effect Effect
	Run    func(ctx context.Context, env *Env, input In) (string, error)
}

// Spec implements [Tool]. It panics if In has no JSON Schema.
func (f Func[In]) Spec() ToolSpec { return f.tool().Spec() }

// Prepare implements [Tool].
func (f Func[In]) Prepare(ctx context.Context, env *Env, input json.RawMessage) (Action, error) {
	return f.tool().Prepare(ctx, env, input)
}

func (f Func[In]) tool() Tool {
	spec := ToolSpec{Name: f.Name, Description: f.Description, Concurrent: f.Effect == EffectNone}
	return NewTool(spec, func(_ context.Context, env *Env, input In) (Action, error) {
		run := func(ctx context.Context) (Result, error) {
			text, err := f.Run(ctx, env, input)
			return Result{Text: text}, err
		}
		return Action{Access: Access{Effect: f.Effect}, Run: run}, nil
	})
}
