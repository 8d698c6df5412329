package api

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// listedModel is an entry of OpenAI's list of models, with what other servers add to it.
type listedModel struct {
	ID               string `json:"id"`
	ContextLength    int    `json:"context_length"`     // OpenRouter
	ContextWindow    int    `json:"context_window"`     // Groq
	MaxContextLength int    `json:"max_context_length"` // Mistral
	MaxModelLen      int    `json:"max_model_len"`      // vLLM
	Meta             struct {
		Window int `json:"n_ctx"` // llama.cpp
	} `json:"meta"`
	Capabilities jsonio.Loose `json:"capabilities"`         // Mistral, Azure
	Parameters   []string     `json:"supported_parameters"` // OpenRouter
	Pricing      struct {
		Input      jsonio.Loose `json:"prompt"`
		Output     jsonio.Loose `json:"completion"`
		CacheRead  jsonio.Loose `json:"input_cache_read"`
		CacheWrite jsonio.Loose `json:"input_cache_write"`
	} `json:"pricing"` // OpenRouter, in dollars a token
}

// ListOpenAI returns the chat models of a server that speaks either of OpenAI's formats.
func ListOpenAI(ctx context.Context, c *Client) ([]turn.ModelInfo, error) {
	type page struct {
		Data    []listedModel `json:"data"`
		HasMore bool          `json:"has_more"`
	}
	return List(ctx, c, "/models", func(p page) (models []turn.ModelInfo, next string) {
		for _, m := range p.Data {
			if m.canChat() {
				window := cmp.Or(m.ContextLength, m.ContextWindow, m.MaxContextLength, m.MaxModelLen, m.Meta.Window)
				models = append(models, turn.ModelInfo{Name: m.ID, ContextWindow: window, Price: m.price()})
			}
			if p.HasMore {
				next = "/models?after=" + url.QueryEscape(m.ID)
			}
		}
		return models, next
	})
}

// canChat goes by the name where it must: most lists don't say what a model is for.
func (m listedModel) canChat() bool {
	capabilities := strings.ReplaceAll(string(m.Capabilities), " ", "")
	return !ContainsAny(capabilities, `"completion_chat":false`, `"chat_completion":false`) &&
		(m.Parameters == nil || slices.Contains(m.Parameters, "tools")) && IsChatModel(m.ID)
}

// IsChatModel reports false for the name of a model that is for speech, pictures, embeddings or the like.
func IsChatModel(name string) bool {
	return !ContainsAny(strings.ToLower(name), "embed", "rerank", "whisper", "tts", "transcribe", "-audio", "realtime",
		"dall-e", "-image", "sora-", "moderation", "davinci-", "babbage-")
}

func (m listedModel) price() *turn.Price {
	input, hasInput := perMillion(m.Pricing.Input)
	output, hasOutput := perMillion(m.Pricing.Output)
	if !hasInput || !hasOutput {
		return nil
	}
	read, _ := perMillion(m.Pricing.CacheRead)
	write, _ := perMillion(m.Pricing.CacheWrite)
	return &turn.Price{Input: input, Output: output, CacheRead: read, CacheWrite: write}
}

// perMillion converts the price of one token. A negative one stands for a price that varies,
// and one of a cent or more is in some other unit.
func perMillion(perToken jsonio.Loose) (history.Cost, bool) {
	dollars, err := strconv.ParseFloat(string(perToken), 64)
	if err == nil && dollars >= 0 && dollars < 0.01 {
		return history.Cost(math.Round(dollars * 1e6 * float64(history.Dollar))), true
	}
	return 0, false
}
