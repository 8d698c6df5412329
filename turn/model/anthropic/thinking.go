package anthropic

import (
	"slices"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
)

// The ways to ask for thinking, each of which some models and gateways refuse.
var (
	thinkingDisplay = &api.Feature{
		Refusals: []string{".display"},
		Change:   "Summaries of thinking are no longer asked for.",
	}
	adaptiveThinking = &api.Feature{
		Refusals: []string{"adaptive", "thinking.type", "support thinking", "thinking: extra"},
		Change:   "Effort is sent as a budget of thinking tokens.",
	}
	thinkingMidTurn = &api.Feature{
		Refusals: []string{"expected thinking or redacted_thinking", "must start with a thinking block"},
		Change:   "Thinking is off for the rest of any turn that began without it.",
	}
	budgetThinking = &api.Feature{
		Refusals: []string{"budget_tokens", "thinking.type", "support thinking", "thinking: extra", "thinking is not supported"},
		Change:   "Effort is left out: the model refused to think.",
	}
	disabledThinking = &api.Feature{
		Refusals: []string{"disabled", "thinking: extra"},
		Change:   `The model refused the effort "none", so it may still think.`,
	}
)

func (e *encoder) thinking(limit int) {
	a := e.attempt
	switch {
	case a.Effort == "none" && a.Uses(disabledThinking):
		e.Key("thinking").Raw(`{"type":"disabled"}`)
		a.SentEffort = a.Effort
	case a.Effort == "" || a.Effort == "none":
		// Left to itself, such a model hides its thoughts, and the user would wait in silence.
		if thinksUnasked(a.Model) && !a.Refused(adaptiveThinking) {
			e.adaptive()
		}
	case !predatesAdaptiveThinking(a.Model) && !a.Refused(adaptiveThinking):
		e.adaptive()
	default:
		e.budget(limit)
	}
}

// thinksUnasked reports whether the model is Claude 5 or later.
func thinksUnasked(model string) bool {
	return strings.Contains(model, "claude-") && !api.ContainsAny(model, "claude-3", "-4-", "-4.", "-4@") &&
		!strings.HasSuffix(model, "-4")
}

// predatesAdaptiveThinking saves the known models a refusal. An unknown name is taken for a new one.
func predatesAdaptiveThinking(model string) bool {
	return api.ContainsAny(model, "claude-3", "-4-0", "-4-1", "-4-5", "-4-2025", "-4@2025")
}

func (e *encoder) adaptive() {
	a := e.attempt
	e.Key("thinking").Object(func() {
		e.Field("type", "adaptive")
		if a.Uses(thinkingDisplay) {
			e.Field("display", "summarized")
		}
	})
	a.Uses(adaptiveThinking) // after the display, whose refusal has "adaptive" in its path
	wanted := a.Effort
	if wanted == "none" || wanted == "minimal" {
		wanted = "low"
	}
	if level := a.Level(wanted); level != "" {
		e.Key("output_config").Object(func() { e.Field("effort", level) })
	}
}

func (e *encoder) budget(limit int) {
	const smallest = 1024
	a := e.attempt
	tokens := min(api.ThinkingBudget(a.Effort), limit-limit/4)
	if tokens < smallest || turnBeganWithoutThinking(a.Messages) && !a.Uses(thinkingMidTurn) || !a.Uses(budgetThinking) {
		return
	}
	e.Key("thinking").Object(func() {
		e.Field("type", "enabled")
		e.Key("budget_tokens").Int(tokens)
	})
	a.SentEffort = strconv.Itoa(tokens)
}

// turnBeganWithoutThinking reports whether the request goes on with calls that no thinking led to,
// as it does after a change of model.
func turnBeganWithoutThinking(messages []history.Message) bool {
	unthought := false
	for _, message := range slices.Backward(messages) {
		if message.Role != history.RoleAssistant {
			continue
		}
		if message.Calls() == nil {
			break
		}
		unthought = message.Blocks[0].Kind != history.BlockReasoning
	}
	return unthought
}
