// Package anthropic speaks Anthropic's Messages format.
package anthropic

import (
	"context"
	"net/url"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
)

// Model is a [turn.Model], made by [New]. It is safe for concurrent use, and it remembers
// which parameters its server has refused, so keep and share it.
type Model struct{ client *api.Client }

// New returns the model that config selects. Its provider defaults to "anthropic".
// It opens nothing, and a mistake in config is an error of each call.
func New(config model.Config) *Model {
	header := api.KeyHeader("X-Api-Key", "", config.APIKey)
	header.Set("Anthropic-Version", "2023-06-01")
	config.BaseURL = api.WithoutVersion(config.BaseURL, "/v1")
	return &Model{client: api.New(config, "anthropic", header)}
}

// Info implements [turn.Model].
func (m *Model) Info() turn.ModelInfo { return m.client.Info() }

// Prepare implements [turn.Model].
func (m *Model) Prepare(request turn.Request) (turn.Call, error) {
	attempt, err := m.client.Begin(request)
	if err != nil {
		return turn.Call{}, err
	}
	return attempt.Call("/v1/messages", encode(attempt), newDecoder), nil
}

// List returns the provider's models with their context windows.
func (m *Model) List(ctx context.Context) ([]turn.ModelInfo, error) {
	const path = "/v1/models?limit=1000"
	type page struct {
		Data []struct {
			ID     string `json:"id"`
			Window int    `json:"max_input_tokens"`
		} `json:"data"`
		HasMore bool   `json:"has_more"`
		LastID  string `json:"last_id"`
	}
	return api.List(ctx, m.client, path, func(p page) (models []turn.ModelInfo, next string) {
		for _, listed := range p.Data {
			models = append(models, turn.ModelInfo{Name: listed.ID, ContextWindow: listed.Window})
		}
		if p.HasMore {
			next = path + "&after_id=" + url.QueryEscape(p.LastID)
		}
		return models, next
	})
}
