package turn_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// converse prints how each prompt ends.
func converse(agent *turn.Agent, prompts ...string) {
	ctx := context.Background()
	registry := session.NewRegistry(ctx, session.Options{Agent: func() (*turn.Agent, error) { return agent, nil }})
	defer registry.Close()
	s, err := registry.New(ctx, turn.Workspace{Cwd: os.TempDir()}, nil)
	if err != nil {
		log.Panic(err)
	}
	for _, prompt := range prompts {
		report, err := s.Prompt(ctx, prompt)
		fmt.Printf("%s %q %v\n", report.Stop, report.Answer, err)
	}
}

var shouting = turn.ModelFunc(func(_ context.Context, request turn.Request, emit func(turn.Delta)) (turn.Response, error) {
	text := strings.ToUpper(request.Messages[len(request.Messages)-1].Text())
	emit(turn.Delta{Text: text})
	return turn.Response{Blocks: []history.Block{history.Text(text)}}, nil
})

// Any function can be a model.
func ExampleModelFunc() {
	converse(&turn.Agent{Model: shouting}, "hello")
	// Output: end_turn "HELLO" <nil>
}

// A hook can stop a prompt before the model sees it.
func ExampleHook() {
	freeze := turn.Hook{BeforePrompt: func(_ context.Context, _ *turn.Run, prompt history.Message) (turn.Verdict, error) {
		if strings.Contains(prompt.Text(), "deploy") {
			return turn.Verdict{Block: "deploys are frozen"}, nil
		}
		return turn.Verdict{}, nil
	}}
	converse(&turn.Agent{Model: shouting, Hooks: []turn.Hook{freeze}}, "deploy it", "test it")
	// Output:
	// blocked "" <nil>
	// end_turn "TEST IT" <nil>
}

type whereAmI struct{}

func (whereAmI) Open(_ context.Context, workspace turn.Workspace) (turn.Features, error) {
	roots := turn.Command{Name: "roots", Description: "Count the roots", Run: func(context.Context, string) (turn.Reply, error) {
		return turn.Reply{Text: fmt.Sprint(1 + len(workspace.Dirs))}, nil
	}}
	return turn.Features{Commands: func() []turn.Command { return []turn.Command{roots} }}, nil
}

// An extension is opened for each session. This one adds a slash command.
func ExampleExtension() {
	converse(&turn.Agent{Model: shouting, Extensions: []turn.Extension{whereAmI{}}}, "/roots")
	// Output: end_turn "1" <nil>
}

// A typed tool gets its input checked, and says what it would do before it does it.
func ExampleNewTool() {
	type release struct {
		Tag     string `json:"tag" jsonschema:"the version to publish"`
		Channel string `json:"channel,omitempty" enum:"beta,stable"`
	}
	publish := turn.NewTool(turn.ToolSpec{Name: "publish", Description: "Publish a release."},
		func(_ context.Context, _ *turn.Env, in release) (turn.Action, error) {
			return turn.Action{
				Title:  "Publish " + in.Tag,
				Access: turn.Access{Effect: turn.EffectExternal},
				Run: func(context.Context) (turn.Result, error) {
					return turn.Result{Text: "Published " + in.Tag}, nil
				},
			}, nil
		})
	for _, input := range []string{`{"tag":"v2"}`, `{"tag":"v2","channel":"nightly"}`} {
		action, err := publish.Prepare(context.Background(), nil, []byte(input))
		fmt.Printf("%q %v\n", action.Title, err)
	}
	// Output:
	// "Publish v2" <nil>
	// "" channel is "nightly", but must be one of beta, stable
}
