package turn_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

func TestACallIsShownWhileItIsWrittenAndNeverLeftPending(t *testing.T) {
	call := history.Block{Kind: history.BlockCall, Call: &history.ToolCall{Name: "echo", Arguments: "{}"}}
	for name, test := range map[string]struct {
		response turn.Response
		err      error
		status   string
	}{
		"it runs":          {response: turn.Response{Blocks: []history.Block{call}}, status: "completed"},
		"it is cut off":    {response: turn.Response{Blocks: []history.Block{call}, Finish: turn.FinishLength}, status: "failed"},
		"the call fails":   {err: errors.New("no"), status: "failed"},
		"it is cancelled":  {err: context.Canceled, status: "failed"},
		"it is sent again": {err: &turn.ModelError{Kind: turn.FailureParameter}, status: "failed"},
	} {
		run := func(t *testing.T, version int) {
			first := true
			model := turn.ModelFunc(func(ctx context.Context, _ turn.Request, emit func(turn.Delta)) (turn.Response, error) {
				if !first {
					return turn.Response{Blocks: []history.Block{history.Text("Done.")}}, nil
				}
				first = false
				emit(turn.Delta{Call: turn.CallProgress{Name: "echo", Bytes: 1200}})
				emit(turn.Delta{Call: turn.CallProgress{Name: "echo", Bytes: 3400}})
				if errors.Is(test.err, context.Canceled) {
					<-ctx.Done()
				}
				return test.response, test.err
			})
			server := &acp.Server{Agent: &turn.Agent{Model: model, Tools: []turn.Tool{saying("echo", "hi")}}}
			editor := acptest.Connect(t, server, &acptest.Options{Version: version})
			s := editor.NewSession(t.TempDir())
			running := s.Start("go")
			s.AwaitUpdate("tool_call_update", "echo (being written, 3.4 KB)")
			if errors.Is(test.err, context.Canceled) {
				s.Cancel()
			}
			editor.Await("the turn to end", running.Ended)

			calls := s.ToolCalls()
			require.Len(t, calls, 1)
			assert.Equal(t, test.status, strings.Replace(calls[0].Status, "cancelled", "failed", 1), "version 1 has no cancelled")
			assert.NotContains(t, calls[0].Title, "being written")
		}
		t.Run(name+" in v1", func(t *testing.T) { run(t, 1) })
		t.Run(name+" in v2", func(t *testing.T) { run(t, 2) })
	}
}
