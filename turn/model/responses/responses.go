// Package responses speaks OpenAI's Responses format. It asks the provider to store nothing:
// each request carries the whole conversation, with the reasoning in its encrypted form.
package responses

import (
	"context"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
)

// Model is a [turn.Model], made by [New]. It is safe for concurrent use, and it remembers
// which parameters its server has refused, so keep and share it.
type Model struct{ client *api.Client }

// New returns the model that config selects. Its provider defaults to "openai".
// It opens nothing, and a mistake in config is an error of each call.
func New(config model.Config) *Model {
	return &Model{client: api.NewOpenAI(config, api.Wire{Provider: "openai", Searchers: []string{"openai"}, PDFReaders: []string{"openai", "azure"}})}
}

// Info implements [turn.Model].
func (m *Model) Info() turn.ModelInfo { return m.client.Info() }

// Prepare implements [turn.Model].
func (m *Model) Prepare(request turn.Request) (turn.Call, error) {
	attempt, err := m.client.Begin(request)
	if err != nil {
		return turn.Call{}, err
	}
	return attempt.Call("/responses", encode(attempt), newDecoder), nil
}

// List returns the server's chat models, with the context windows and prices that it gives.
// OpenAI gives no windows, so its models get the usual one of their family.
func (m *Model) List(ctx context.Context) ([]turn.ModelInfo, error) {
	return api.ListOpenAI(ctx, m.client)
}
