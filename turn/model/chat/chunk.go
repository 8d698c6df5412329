package chat

import (
	"cmp"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// chunk is one event.
type chunk struct {
	Choices []struct {
		Delta        *delta       `json:"delta"`
		Message      *delta       `json:"message"` // from a server that doesn't stream
		FinishReason string       `json:"finish_reason"`
		Error        jsonio.Loose `json:"error"`
	} `json:"choices"`
	Usage *usage `json:"usage"`
	Groq  struct {
		Usage *usage       `json:"usage"`
		Error jsonio.Loose `json:"error"`
	} `json:"x_groq"`
	Error   jsonio.Loose `json:"error"`
	Message jsonio.Loose `json:"message"` // of an error that vLLM doesn't wrap
}

type delta struct {
	Content          content           `json:"content"`
	Refusal          string            `json:"refusal"`
	ReasoningContent string            `json:"reasoning_content"`
	Reasoning        string            `json:"reasoning"`
	Details          []reasoningDetail `json:"reasoning_details"`
	Calls            []callFragment    `json:"tool_calls"`
}

// content is a string, or Mistral's array of typed parts.
type content struct{ text, thinking string }

// UnmarshalJSON implements [json.Unmarshaler].
func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return jsonio.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Text     string `json:"text"`
		Thinking []struct {
			Text string `json:"text"`
		} `json:"thinking"`
	}
	if err := jsonio.Unmarshal(data, &parts); err != nil {
		return err
	}
	var text, thinking strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
		for _, thought := range part.Thinking {
			thinking.WriteString(thought.Text)
		}
	}
	c.text = text.String()
	c.thinking = thinking.String()
	return nil
}

type callFragment struct {
	Index    *int         `json:"index"`
	ID       jsonio.Loose `json:"id"`
	Function struct {
		Name      string       `json:"name"`
		Arguments jsonio.Loose `json:"arguments"`
	} `json:"function"`
	Extra jsonio.Loose `json:"extra_content"` // Gemini's thought signature
}

type reasoningDetail struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Format    string `json:"format,omitempty"`
	Index     int    `json:"index"`
	Text      string `json:"text,omitempty"`
	Summary   string `json:"summary,omitempty"`
	Data      string `json:"data,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// openDetail is a detail whose text grows without being copied for each fragment.
type openDetail struct {
	reasoningDetail
	text, summary strings.Builder
}

func newOpenDetail(first reasoningDetail) *openDetail {
	r := &openDetail{reasoningDetail: first}
	r.grow(first)
	return r
}

func (r *openDetail) grow(next reasoningDetail) {
	r.text.WriteString(next.Text)
	r.summary.WriteString(next.Summary)
	r.Text = r.text.String()
	r.Summary = r.summary.String()
}

// absorb adds a fragment to the detail, if it is the continuation. A signature or encrypted data ends a detail.
func (r *openDetail) absorb(next reasoningDetail) bool {
	if next.Type != r.Type || next.Index != r.Index || r.Signature != "" || r.Data != "" || next.Data != "" {
		return false
	}
	r.grow(next)
	r.ID = cmp.Or(r.ID, next.ID)
	r.Format = cmp.Or(r.Format, next.Format)
	r.Signature = next.Signature
	return true
}

type usage struct {
	Prompt     *int `json:"prompt_tokens"`
	Completion *int `json:"completion_tokens"`
	Total      *int `json:"total_tokens"`
	Details    struct {
		Read  *int `json:"cached_tokens"`
		Write *int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CacheHit    *int         `json:"prompt_cache_hit_tokens"`     // DeepSeek
	CacheRead   *int         `json:"cache_read_input_tokens"`     // Databricks
	CacheWrite  *int         `json:"cache_creation_input_tokens"` // Databricks
	Cost        jsonio.Loose `json:"cost"`                        // OpenRouter, in dollars
	OwnKey      bool         `json:"is_byok"`                     // OpenRouter used the user's key at the vendor
	CostDetails struct {
		Upstream jsonio.Loose `json:"upstream_inference_cost"`
	} `json:"cost_details"`
	CostTicks *int64 `json:"cost_in_usd_ticks"` // xAI, in ten-billionths of a dollar
}

func (u *usage) neutral() history.Usage {
	neutral := history.Usage{
		InputTokens:      u.Prompt,
		OutputTokens:     u.Completion,
		CacheReadTokens:  cmp.Or(u.Details.Read, u.CacheHit, u.CacheRead),
		CacheWriteTokens: cmp.Or(u.Details.Write, u.CacheWrite),
		Cost:             u.cost(),
	}
	if cached := api.Sum(u.CacheRead, u.CacheWrite); cached != nil && u.Prompt != nil && *cached > *u.Prompt {
		neutral.InputTokens = api.Sum(u.Prompt, cached) // counted as Anthropic does, without the cache
	}
	if input := neutral.InputTokens; input != nil && u.Completion != nil && u.Total != nil {
		neutral.OutputTokens = new(max(*u.Completion, *u.Total-*input)) // xAI counts reasoning in the total only
	}
	return neutral
}

func (u *usage) cost() *history.Cost {
	if u.CostTicks != nil && *u.CostTicks >= 0 {
		return new(history.Cost(*u.CostTicks / 10))
	}
	cost := api.Dollars(string(u.Cost))
	// With the user's own key, the cost is only OpenRouter's fee. Otherwise it includes the vendor's.
	upstream := api.Dollars(string(u.CostDetails.Upstream))
	if u.OwnKey && upstream != nil {
		return new(*upstream + *cmp.Or(cost, new(history.Cost)))
	}
	return cost
}
