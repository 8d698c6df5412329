package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

func propose() acptest.Step {
	return acptest.Call("plan", `{"proposal":"# Plan\n\nDeploy it.","steps":[{"text":"Deploy","status":"pending"}]}`)
}

func TestAnApprovedPlanGoesOnInTheModeThatWasPicked(t *testing.T) {
	for _, version := range []int{1, 2} {
		for answer, mode := range map[acptest.Answer]string{acptest.AllowOnce: "ask", "accept-edits": "accept-edits", "auto": "auto"} {
			t.Run(fmt.Sprint(mode, version), func(t *testing.T) {
				model := acptest.NewModel(propose(), acptest.Call("deploy", "{}"))
				s := open(t, turn.Agent{Model: model, Mode: turn.ModePlan}, &acptest.Options{Version: version})
				s.editor.Answer(answer, acptest.AllowOnce)
				require.Equal(t, "end_turn", s.Prompt("go"))

				question := s.Questions()[0]
				assert.Equal(t, "# Plan\n\nDeploy it.", question.ToolCall.Text)
				assert.Equal(t, "switch_mode", question.ToolCall.Kind)
				assert.Contains(t, request(t, model, 1), "the mode is now "+mode)
				assert.Contains(t, request(t, model, 2), "deployed-42")

				options := s.Updates("config_option_update")
				require.Len(t, options, 1)
				assert.Contains(t, options[0].JSON, `"currentValue":"`+mode+`"`)
				assert.Len(t, s.Updates("current_mode_update"), 2-version)
			})
		}
	}
}

func TestAPlanThatIsNotApprovedLeavesPlanModeOnAndStaysInView(t *testing.T) {
	for _, answer := range []acptest.Answer{acptest.RejectOnce, acptest.Dismiss, "unrestricted", "allow_always_unoffered"} {
		model := acptest.NewModel(propose(), acptest.Call("deploy", "{}"))
		s := open(t, turn.Agent{Model: model, Mode: turn.ModePlan}, nil)
		s.editor.Answer(answer)
		s.Prompt("go")

		assert.Contains(t, request(t, model, 1), "did not approve", answer)
		assert.Contains(t, request(t, model, 2), "the session is in plan mode", answer)
		assert.Contains(t, s.ToolCalls()[0].Text, "Deploy it.")
		assert.Empty(t, s.Updates("config_option_update"))
	}
}

func TestTheRestOfAProposalsBatchRunsOnlyIfItIsApproved(t *testing.T) {
	for answer, want := range map[acptest.Answer]string{acptest.AllowOnce: "deployed-42", acptest.RejectOnce: "Skipped"} {
		model := acptest.NewModel(acptest.Reply(propose(), acptest.Call("deploy", "{}")))
		s := open(t, turn.Agent{Model: model, Mode: turn.ModePlan}, &acptest.Options{Permission: answer})
		s.Prompt("go")
		assert.Contains(t, request(t, model, 1), want)
	}
}

func TestAProposalChangesNoModeOutsidePlanModeOrFromASubagent(t *testing.T) {
	model := acptest.NewModel(propose())
	s := open(t, turn.Agent{Model: model}, nil)
	s.Prompt("go")
	assert.Contains(t, request(t, model, 1), "needs no approval")
	assert.Empty(t, s.Questions())

	model = acptest.NewModel(acptest.Call("delegate", `{"task":"a"}`), propose())
	s = open(t, turn.Agent{Model: model, Mode: turn.ModePlan}, nil)
	s.Prompt("go")
	assert.Contains(t, request(t, model, 2), "put it in your report")
	assert.Empty(t, s.Questions())
}

func TestAPlanNeedsStepsOrAProposalThatCanBeShownWhole(t *testing.T) {
	model := acptest.NewModel(acptest.Call("plan", `{"proposal":" "}`), acptest.Call("plan", `{"proposal":"`+strings.Repeat("a", 20_000)+`"}`))
	s := open(t, turn.Agent{Model: model, Mode: turn.ModePlan}, nil)
	s.Prompt("go")
	assert.Contains(t, request(t, model, 1), "give steps")
	assert.Contains(t, request(t, model, 2), "over 16 KiB")
}
