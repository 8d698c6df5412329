package gemini

import (
	"cmp"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

type chunk struct {
	Candidates []candidate `json:"candidates"`
	Feedback   struct {
		BlockReason string `json:"blockReason"`
		Message     string `json:"blockReasonMessage"`
	} `json:"promptFeedback"`
	Usage *usage       `json:"usageMetadata"`
	Error jsonio.Loose `json:"error"`
}

type candidate struct {
	Content struct {
		Parts []part `json:"parts"`
	} `json:"content"`
	FinishReason  string     `json:"finishReason"`
	FinishMessage string     `json:"finishMessage"`
	Grounding     *grounding `json:"groundingMetadata"`
}

// grounding is what Google Search added to an answer.
type grounding struct {
	Queries []string `json:"webSearchQueries"`
	Chunks  []struct {
		Web struct {
			URL   string `json:"uri"`
			Title string `json:"title"`
		} `json:"web"`
	} `json:"groundingChunks"`
}

type part struct {
	Text      string `json:"text"`
	Thought   bool   `json:"thought"`
	Signature string `json:"thoughtSignature"`
	Call      *struct {
		ID        string       `json:"id"`
		Name      string       `json:"name"`
		Arguments jsonio.Loose `json:"args"`
		Partial   bool         `json:"willContinue"`
	} `json:"functionCall"`
}

type usage struct {
	Prompt     *int `json:"promptTokenCount"` // cached ones included
	ToolPrompt *int `json:"toolUsePromptTokenCount"`
	Cached     *int `json:"cachedContentTokenCount"`
	Candidates *int `json:"candidatesTokenCount"`
	Thoughts   *int `json:"thoughtsTokenCount"`
}

type decoder struct {
	answer *api.Answer
	open   *api.Part // the last part, unless that is a call
}

func newDecoder(answer *api.Answer) api.Decoder { return &decoder{answer: answer} }

// Decode implements [api.Decoder].
func (d *decoder) Decode(data []byte) error {
	chunk, err := api.Unmarshal[chunk](data)
	if err != nil {
		return err
	}
	if u := chunk.Usage; u != nil {
		d.answer.Report(history.Usage{
			InputTokens:     api.Sum(u.Prompt, u.ToolPrompt),
			OutputTokens:    api.Sum(u.Candidates, u.Thoughts),
			CacheReadTokens: u.Cached,
		})
	}
	if chunk.Error != "" {
		return api.Fault(data)
	}
	if chunk.Feedback.BlockReason != "" {
		d.answer.Finish(turn.FinishRefusal)
		d.answer.Explain(cmp.Or(chunk.Feedback.Message, chunk.Feedback.BlockReason))
	}
	if len(chunk.Candidates) == 0 {
		return nil
	}
	first := &chunk.Candidates[0]
	for _, part := range first.Content.Parts {
		if part.Call != nil && part.Call.Partial {
			return &turn.ModelError{Kind: turn.FailureFatal, Message: "the provider sent a call in pieces, which was not asked for"}
		}
		d.add(part)
	}
	if first.Grounding != nil {
		d.answer.Report(history.Usage{Searches: len(first.Grounding.Queries)})
		for _, found := range first.Grounding.Chunks {
			d.answer.Cite(turn.Source(found.Web))
		}
	}
	return d.finish(first.FinishReason, first.FinishMessage)
}

// add keeps a signed part apart from all others, since its signature must go back on that part alone.
func (d *decoder) add(p part) {
	if p.Call != nil {
		call := d.answer.Open(history.BlockCall)
		call.ID = p.Call.ID
		call.Name = p.Call.Name
		call.State = p.Signature
		d.answer.Write(call, cmp.Or(string(p.Call.Arguments), "{}"))
		d.open = nil
		return
	}
	if p.Text == "" && p.Signature == "" {
		return
	}
	kind := history.BlockText
	if p.Thought {
		kind = history.BlockReasoning
	}
	if d.open == nil || d.open.Kind != kind || d.open.State != "" || p.Signature != "" {
		d.open = d.answer.Open(kind)
		d.open.State = p.Signature
	}
	d.answer.Write(d.open, p.Text)
}

func (d *decoder) finish(reason, message string) error {
	switch reason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "STOP":
		d.answer.Finish(turn.FinishStop)
	case "MAX_TOKENS", "CONTINUATION":
		d.answer.Finish(turn.FinishLength)
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII",
		"IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		d.answer.Finish(turn.FinishRefusal)
		d.answer.Explain(cmp.Or(message, reason))
	case "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS":
		d.answer.Finish(turn.FinishBadCall)
		d.answer.Explain(cmp.Or(message, reason))
	default: // another sample may not repeat it
		return api.Interrupted(strings.TrimSpace(reason + " " + message))
	}
	return nil
}
