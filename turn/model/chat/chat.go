// Package chat speaks OpenAI's Chat Completions format, which most providers and local servers offer.
package chat

import (
	"context"
	"strings"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
)

// Model is a [turn.Model], made by [New]. It is safe for concurrent use, and it remembers
// which parameters its server has refused, so keep and share it.
type Model struct {
	client *api.Client
	quirks quirks
}

// quirks are the ways in which a provider is known to depart from the common format.
type quirks struct {
	completionLimit bool // the output limit is max_completion_tokens
	cacheKey        bool // prompt_cache_key is understood
	cacheControl    bool // Anthropic's models cache only when asked to
	nestedEffort    bool // effort is reasoning.effort
	thinkingSwitch  bool // reasoning is turned off by thinking.type
	alwaysReasoning bool // every assistant message needs reasoning_content
	alternate       bool // a user's message may only follow the assistant's
	impliedUsage    bool // usage comes unasked, and stream_options is refused
}

func quirksOf(config model.Config) quirks {
	if strings.HasPrefix(config.BaseURL, "https://api.openai.com/") {
		return quirks{completionLimit: true, cacheKey: true}
	}
	return map[string]quirks{
		"azure":      {completionLimit: true, cacheKey: true},
		"deepseek":   {thinkingSwitch: true, alwaysReasoning: true},
		"mistral":    {alternate: true, impliedUsage: true},
		"openrouter": {cacheKey: true, nestedEffort: true, cacheControl: strings.Contains(config.Name, "anthropic/")},
	}[config.Provider]
}

// New returns the model that config selects. Its provider defaults to "openai-compatible".
// It opens nothing, and a mistake in config is an error of each call.
func New(config model.Config) *Model {
	return &Model{client: api.NewOpenAI(config, "openai-compatible"), quirks: quirksOf(config)}
}

// Info implements [turn.Model].
func (m *Model) Info() turn.ModelInfo { return m.client.Info() }

// Prepare implements [turn.Model].
func (m *Model) Prepare(request turn.Request) (turn.Call, error) {
	attempt, err := m.client.Begin(request)
	if err != nil {
		return turn.Call{}, err
	}
	return attempt.Call("/chat/completions", encode(attempt, m.quirks), newDecoder), nil
}

// List returns the server's chat models, with the context windows and prices that it gives.
// OpenAI gives no windows, so its models get the usual one of their family.
func (m *Model) List(ctx context.Context) ([]turn.ModelInfo, error) {
	return api.ListOpenAI(ctx, m.client)
}
