package turn

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/acpagent/acp-agent/internal/toolinput"
)

// Func makes a [Tool] of a function. The schema is inferred from In, a struct:
// a field's `jsonschema` tag is its description, and omitempty makes it optional.
type Func[In any] struct {
	Name        string
	Description string
	// Effect decides whether the user is asked. By default they are; with [EffectNone] never.
	// An effect that needs an [Access.Target] takes a [Tool] of your own.
	Effect Effect
	Run    func(ctx context.Context, env *Env, input In) (string, error)
}

// Spec implements [Tool]. It panics if In has no JSON Schema.
func (f Func[In]) Spec() ToolSpec {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", f.Name, err))
	}
	encoded, _ := json.Marshal(schema) // an inferred schema is plain data
	return ToolSpec{Name: f.Name, Description: f.Description, Schema: encoded, Concurrent: f.Effect == EffectNone}
}

// Prepare implements [Tool].
func (f Func[In]) Prepare(_ context.Context, env *Env, input json.RawMessage) (Action, error) {
	decoded, err := toolinput.Decode[In](input)
	if err != nil {
		return Action{}, err
	}
	run := func(ctx context.Context) (Result, error) {
		text, err := f.Run(ctx, env, decoded)
		return Result{Text: text}, err
	}
	return Action{Access: Access{Effect: f.Effect}, Run: run}, nil
}
