package turn_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type body = func(ctx context.Context, run *turn.Run) error

// host is a program that embeds an agent with no editor, and keeps its history.
type host struct {
	t        *testing.T
	registry *session.Registry
	store    history.Store
	*session.Session
}

func newHost(t *testing.T, agent *turn.Agent) *host {
	return newHostOn(t, agent, history.NewMemoryStore())
}

func newHostOn(t *testing.T, agent *turn.Agent, store history.Store) *host {
	h := &host{t: t, store: store, registry: newRegistry(t, agent, store)}
	var err error
	h.Session, err = h.registry.New(t.Context(), turn.Workspace{Cwd: t.TempDir()}, nil)
	require.NoError(t, err)
	return h
}

func newRegistry(t *testing.T, agent *turn.Agent, store history.Store) *session.Registry {
	registry := session.NewRegistry(context.Background(), session.Options{
		Agent: func() (*turn.Agent, error) { return agent, nil }, Store: store, RetainHistory: true,
	})
	t.Cleanup(func() { require.NoError(t, registry.Close()) })
	return registry
}

func (h *host) scope(ctx context.Context, f body) (turn.Report, error) {
	return h.registry.Scope(ctx, h.ID(), turn.Workspace{}, f)
}

func (h *host) mustScope(f body) turn.Report {
	h.t.Helper()
	report, err := h.scope(h.t.Context(), f)
	require.NoError(h.t, err)
	return report
}

func (h *host) say(text string) turn.Report {
	h.t.Helper()
	report, err := h.Prompt(h.t.Context(), text)
	require.NoError(h.t, err)
	return report
}

// runs reads the records back from the store.
func (h *host) runs() []history.Run {
	h.t.Helper()
	return storedRuns(h.t, h.store, h.ID())
}

func storedRuns(t *testing.T, store history.Store, id string) []history.Run {
	t.Helper()
	events, err := store.Read(t.Context(), id)
	require.NoError(t, err)
	return history.Runs(events, false)
}

func question(text string) turn.Request {
	return turn.Request{Messages: []history.Message{history.UserMessage(text)}}
}

func classify(ctx context.Context, run *turn.Run) error {
	_, err := run.Caller("application.classifier").Complete(ctx, question("classify"))
	return err
}

func loop(ctx context.Context, run *turn.Run) error {
	_, err := run.Loop(ctx, history.UserMessage("go"))
	return err
}

func inOrder(steps ...body) body {
	return func(ctx context.Context, run *turn.Run) error {
		for _, step := range steps {
			if err := step(ctx, run); err != nil {
				return err
			}
		}
		return nil
	}
}

// edit opens a session of the agent in a scripted editor.
func edit(t *testing.T, agent *turn.Agent, options *acptest.Options) *acptest.Session {
	return acptest.Connect(t, &acp.Server{Agent: agent}, options).NewSession(t.TempDir())
}

// tool is a tool without input, which needs no permission.
func tool(name string, run func(ctx context.Context, env *turn.Env) (string, error)) turn.Tool {
	return turn.Func[struct{}]{Name: name, Effect: turn.EffectNone, Run: func(ctx context.Context, env *turn.Env, _ struct{}) (string, error) {
		return run(ctx, env)
	}}
}

func saying(name, result string) turn.Tool {
	return tool(name, func(context.Context, *turn.Env) (string, error) { return result, nil })
}

// sent returns all the text and results of a request.
func sent(request turn.Request) string {
	var text strings.Builder
	for _, m := range request.Messages {
		for _, b := range m.Blocks {
			text.WriteString(b.Text + "\n")
			if b.Result != nil {
				text.WriteString(b.Result.Text + "\n")
			}
		}
	}
	return text.String()
}

func lastSent(model *acptest.Model) string {
	requests := model.Requests()
	return sent(requests[len(requests)-1])
}
