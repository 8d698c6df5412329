package acptest_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

type place struct {
	City string `json:"city"`
}

func weatherAgent(model turn.Model) *acp.Server {
	weather := turn.Func[place]{Name: "weather", Run: func(_ context.Context, _ *turn.Env, p place) (string, error) {
		return "Snow in " + p.City, nil
	}}
	return &acp.Server{Agent: &turn.Agent{Model: model, Tools: []turn.Tool{weather}}}
}

// onEachVersion runs a test of the real server in a bubble, which also shows that it leaves no goroutine.
func onEachVersion(t *testing.T, test func(*testing.T, *acptest.Options)) {
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("v", version), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, &acptest.Options{Version: version}) })
		})
	}
}

func TestAgentWithOneCustomTool(t *testing.T) {
	onEachVersion(t, func(t *testing.T, options *acptest.Options) {
		model := acptest.NewModel(acptest.Call("weather", `{"city":"Oslo"}`), acptest.Say("Cold."))
		editor := acptest.Connect(t, weatherAgent(model), options)
		editor.Answer(acptest.AllowOnce)
		session := editor.NewSession(t.TempDir())

		require.Equal(t, "end_turn", session.Prompt("Weather?"))
		require.Equal(t, "Cold.", session.Text())
		require.Equal(t, "completed", session.ToolCalls()[0].Status)
		require.Contains(t, session.ToolCalls()[0].Text, "Snow in Oslo")
		require.Len(t, session.Questions(), 1)
		require.Len(t, model.Requests(), 2)
	})
}

func TestActingDuringATurn(t *testing.T) {
	onEachVersion(t, func(t *testing.T, options *acptest.Options) {
		model := acptest.NewModel(acptest.Reply(acptest.Say("Well"), acptest.Stall(nil)), acptest.Fail(400, "no such model"))
		editor := acptest.Connect(t, weatherAgent(model), options)
		session := editor.NewSession(t.TempDir())

		running := session.Start("Think hard")
		session.AwaitText("Well")
		require.False(t, running.Ended())
		session.Cancel()
		require.Equal(t, "cancelled", running.Wait())

		require.Contains(t, session.Start("Again").Failure().Message, "no such model")
		require.Contains(t, session.SetOption("mode", "plan"), `"currentValue":"plan"`)
		session.Close()
		require.Equal(t, -32002, session.Start("Still there?").Failure().Code)
		require.NoError(t, editor.HangUp())
	})
}
