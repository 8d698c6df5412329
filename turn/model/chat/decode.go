package chat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

type decoder struct {
	latest          chunk
	answer          *api.Answer
	text, reasoning *api.Part
	calls           []openCall
	details         []*openDetail
}

type openCall struct {
	*api.Part
	index *int
}

func newDecoder(answer *api.Answer) api.Decoder {
	answer.DoneSuffices = true // Snowflake and OpenRouter may give no finish reason
	return &decoder{answer: answer}
}

// Decode implements [api.Decoder].
func (d *decoder) Decode(data []byte) error {
	// A new list of choices for each delta would be most of what a long answer allocates.
	clear(d.latest.Choices)
	d.latest = chunk{Choices: d.latest.Choices[:0]}
	chunk := &d.latest
	if err := api.UnmarshalInto(data, chunk); err != nil {
		return err
	}
	if usage := cmp.Or(chunk.Usage, chunk.Groq.Usage); usage != nil {
		d.answer.Report(usage.neutral())
	}
	if chunk.Error != "" || chunk.Message != "" && len(chunk.Choices) == 0 {
		return api.Fault(data)
	}
	if chunk.Groq.Error != "" {
		return api.Fault([]byte(chunk.Groq.Error))
	}
	if len(chunk.Choices) == 0 {
		return nil
	}
	choice := chunk.Choices[0]
	if choice.Error != "" {
		return api.Fault([]byte(choice.Error))
	}
	if delta := cmp.Or(choice.Delta, choice.Message); delta != nil {
		d.apply(delta)
	}
	return d.finish(choice.FinishReason)
}

func (d *decoder) finish(reason string) error {
	switch strings.ToLower(reason) {
	case "":
	case "error", "network_error", "insufficient_system_resource", "abort":
		return api.Interrupted(reason)
	case "model_context_window_exceeded":
		return api.WindowFull()
	case "length", "model_length", "max_tokens":
		d.answer.Finish(turn.FinishLength)
	case "content_filter", "refusal":
		d.answer.Finish(turn.FinishRefusal)
		d.answer.Explain(reason)
	default:
		d.answer.Finish(turn.FinishStop)
	}
	return nil
}

func (d *decoder) apply(delta *delta) {
	if delta.Content.thinking != "" {
		d.answer.Write(d.reasoningPart(stateParts), delta.Content.thinking)
	}
	if len(delta.Details) > 0 {
		d.addDetails(delta.Details, delta.Reasoning+delta.ReasoningContent == "")
	}
	if delta.ReasoningContent != "" { // a server that sends both says the same in each
		d.answer.Write(d.reasoningPart(""), delta.ReasoningContent)
	} else if delta.Reasoning != "" {
		d.answer.Write(d.reasoningPart(stateReasoning), delta.Reasoning)
	}
	if text := delta.Content.text + delta.Refusal; text != "" {
		d.answer.Write(d.textPart(), text)
	}
	if delta.Refusal != "" {
		d.answer.Decline()
	}
	for _, fragment := range delta.Calls {
		if d.answer.CheckSize() != nil { // which ends the stream, once this event is read
			return
		}
		d.addFragment(fragment)
	}
}

func (d *decoder) textPart() *api.Part {
	if d.text == nil {
		d.text = d.answer.Open(history.BlockText)
	}
	return d.text
}

func (d *decoder) reasoningPart(state string) *api.Part {
	if d.reasoning == nil {
		d.reasoning = d.answer.Open(history.BlockReasoning)
		d.reasoning.State = state
	}
	return d.reasoning
}

// addDetails joins the fragments of OpenRouter's reasoning, which must go back whole.
// They repeat the delta's own reasoning, so they are shown only if it has none.
func (d *decoder) addDetails(fragments []reasoningDetail, show bool) {
	part := d.reasoningPart("")
	part.LateState = func() string {
		state, _ := json.Marshal(d.details) // plain data, which can't fail
		return string(state)
	}
	for _, fragment := range fragments {
		if show {
			d.answer.Write(part, fragment.Text+fragment.Summary)
		}
		if n := len(d.details); n == 0 || !d.details[n-1].absorb(fragment) {
			d.details = append(d.details, newOpenDetail(fragment))
		}
	}
}

func (d *decoder) addFragment(fragment callFragment) {
	name := fragment.Function.Name
	arguments := string(fragment.Function.Arguments)
	call := d.find(fragment)
	if call != nil && fragment.ID != "" && string(fragment.ID) == call.ID && arguments == call.Content() && jsonio.Is('{', arguments) {
		arguments = "" // the whole call, sent again
	}
	if call == nil || startsAnother(call, string(fragment.ID), name, arguments) {
		call = d.answer.Open(history.BlockCall)
		d.calls = append(d.calls, openCall{call, fragment.Index})
	}
	call.ID = cmp.Or(call.ID, string(fragment.ID))
	call.Name = cmp.Or(call.Name, name)
	call.State = cmp.Or(string(fragment.Extra), call.State)
	d.answer.Write(call, arguments)
}

// find returns the call that a fragment seems to continue: by its id and index, its index alone, or else the last.
func (d *decoder) find(fragment callFragment) *api.Part {
	var found *api.Part
	for _, call := range slices.Backward(d.calls) {
		if fragment.Index != nil && call.index != nil && *fragment.Index != *call.index {
			continue
		}
		if fragment.ID != "" && string(fragment.ID) == call.ID {
			return call.Part
		}
		found = cmp.Or(found, call.Part)
	}
	return found
}

// startsAnother tells a new call from a repeated header, for servers whose indexes are missing or always zero.
func startsAnother(call *api.Part, id, name, arguments string) bool {
	if name == "" || call.Name == "" {
		return false
	}
	return name != call.Name || id != "" && call.ID != "" && id != call.ID ||
		strings.HasPrefix(arguments, "{") && jsonio.Is('{', call.Content())
}
