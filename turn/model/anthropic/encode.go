package anthropic

import (
	"slices"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// What some models and gateways refuse.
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
	cacheControl = &api.Feature{Refusals: []string{"cache_control"}, Change: "Cache breakpoints are left out."}
)

// redactedPrefix marks the State of thinking that came encrypted. Any other State is a signature.
const redactedPrefix = "redacted:"

type encoder struct {
	*jsonio.Writer
	attempt *api.Attempt
}

// encode puts the messages last, so that a session's requests only grow at the end.
func encode(attempt *api.Attempt) []byte {
	e := encoder{Writer: attempt.Writer(), attempt: attempt}
	limit := attempt.Limit(defaultLimit(attempt.Effort))
	e.Object(func() {
		e.Field("model", attempt.Model)
		e.Key("stream").Raw("true")
		e.Key("max_tokens").Int(limit)
		e.thinking(limit)
		if len(attempt.Tools) > 0 {
			e.Key("tools").Array(e.tools)
		}
		if !api.IsBlank(attempt.System) {
			e.Key("system").Array(func() { e.block(history.Text(attempt.System), true) })
		}
		e.Key("messages").Array(e.messages)
	})
	return e.Bytes()
}

// defaultLimit is the output limit, which the format requires. Thinking counts towards it.
func defaultLimit(effort string) int {
	if effort == "xhigh" || effort == "max" {
		return 64000
	}
	return 32000
}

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

func (e *encoder) tools() {
	for _, tool := range e.attempt.Tools {
		e.Object(func() {
			e.Field("name", tool.Name)
			e.Optional("description", tool.Description)
			e.Key("input_schema").Raw(string(tool.Schema))
		})
	}
}

// messages sets two breakpoints: at the end, and where the request before this one ended.
// The provider looks back only twenty blocks from a breakpoint, which parallel calls can exceed.
func (e *encoder) messages() {
	messages := e.attempt.Messages
	previousEnd := -1
	for i, message := range messages {
		if message.Role == history.RoleAssistant {
			previousEnd = i - 1
		}
	}
	for i, message := range messages {
		last := len(message.Blocks) - 1
		for last >= 0 && !sendable(message.Blocks[last]) {
			last--
		}
		if last < 0 {
			continue
		}
		role := history.RoleUser
		if message.Role == history.RoleAssistant {
			role = history.RoleAssistant
		}
		breakpoint := role == history.RoleUser && (i == previousEnd || i == len(messages)-1)
		e.Object(func() {
			e.Field("role", string(role))
			e.Key("content").Array(func() {
				for j, block := range message.Blocks {
					if sendable(block) {
						e.block(block, breakpoint && j == last)
					}
				}
			})
		})
	}
}

// sendable is false for blank text and unsigned thinking, which the provider refuses.
func sendable(block history.Block) bool {
	if block.Kind == history.BlockReasoning {
		return block.State != ""
	}
	return block.Image != nil || block.Call != nil || block.Result != nil || !api.IsBlank(block.Text)
}

func (e *encoder) block(block history.Block, breakpoint bool) {
	e.Object(func() {
		switch {
		case block.Kind == history.BlockReasoning:
			e.reasoning(block)
		case block.Image != nil:
			e.image(block.Image)
		case block.Call != nil:
			e.Field("type", "tool_use")
			e.Field("id", api.CallID(block.Call))
			e.Field("name", block.Call.Name)
			e.Key("input").Raw(api.Arguments(block.Call))
		case block.Result != nil:
			e.result(block.Result)
		default:
			e.Field("type", "text")
			e.Field("text", block.Text)
		}
		if breakpoint && e.attempt.Uses(cacheControl) {
			e.Key("cache_control").Raw(`{"type":"ephemeral"}`)
		}
	})
}

func (e *encoder) reasoning(block history.Block) {
	if data, redacted := strings.CutPrefix(block.State, redactedPrefix); redacted {
		e.Field("type", "redacted_thinking")
		e.Field("data", data)
		return
	}
	e.Field("type", "thinking")
	e.Field("thinking", block.Text)
	e.Field("signature", block.State)
}

func (e *encoder) image(image *history.Image) {
	e.Field("type", "image")
	e.Key("source").Object(func() {
		e.Field("type", "base64")
		e.Field("media_type", image.MIME)
		e.Key("data").Base64("", image.Data)
	})
}

func (e *encoder) result(result *history.ToolResult) {
	e.Field("type", "tool_result")
	e.Field("tool_use_id", api.ResultID(result))
	if result.Failed {
		e.Key("is_error").Raw("true")
	}
	if len(result.Images) == 0 {
		e.Field("content", api.ResultText(result))
		return
	}
	e.Key("content").Array(func() {
		e.block(history.Text(api.ResultText(result)), false)
		for i := range result.Images {
			e.Object(func() { e.image(&result.Images[i]) })
		}
	})
}
