package api

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// Attempt is a request that is being encoded. It notes what the request carries,
// so that a refusal can be traced to its cause and the next attempt can do without it.
type Attempt struct {
	// Request has no other model's state, no refused tool, and only portable schemas.
	turn.Request
	// Model is the provider's name for the model.
	Model string
	// SentEffort becomes [turn.Call.Effort]. [Attempt.Level] sets it.
	SentEffort string

	client              *Client
	features            []*Feature
	wantedLevel, level  string
	limit               int
	size                int
	hasImages, hasState bool
}

// Feature is a part of a request, or a way to write one, that some providers refuse.
type Feature struct {
	// Refusals are phrases, in lower case and without quotes, any of which shows that it was refused.
	Refusals []string
	// Change tells the user what happens from then on.
	Change string
}

// Begin starts an attempt. It leaves request as it is.
func (c *Client) Begin(request turn.Request) (*Attempt, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.config.Name == "" {
		return nil, refused(turn.FailureFatal, fmt.Sprintf("provider %s has no default model: set model", c.config.Provider))
	}
	a := &Attempt{Request: request, Model: c.config.Name, client: c, size: len(request.System)}
	a.MaxOutputTokens = max(0, cmp.Or(request.MaxOutputTokens, c.config.MaxOutputTokens))
	a.Tools = c.memory.portable(request.Tools)
	for _, tool := range a.Tools {
		a.size += len(tool.Description) + len(tool.Schema) + framingSize
	}
	source := c.Info().ID()
	a.Messages = make([]history.Message, len(request.Messages))
	for i, message := range request.Messages {
		a.Messages[i] = message.For(source)
		for _, block := range a.Messages[i].Blocks {
			a.note(block)
		}
	}
	return a, nil
}

// framingSize is about the most JSON that surrounds a block or a tool.
const framingSize = 160

func (a *Attempt) note(block history.Block) {
	noteImage := func(image history.Image) {
		a.hasImages = true
		a.size += len(image.Data)*4/3 + framingSize
	}
	a.hasState = a.hasState || block.State != "" || block.Kind == history.BlockReasoning
	a.size += len(block.Text) + len(block.State) + framingSize
	switch {
	case block.Image != nil:
		noteImage(*block.Image)
	case block.Call != nil:
		a.size += len(block.Call.Arguments)
	case block.Result != nil:
		a.size += len(block.Result.Text)
		for _, image := range block.Result.Images {
			noteImage(image)
		}
	}
}

// Writer returns a writer that seldom has to grow to hold the request.
func (a *Attempt) Writer() *jsonio.Writer { return jsonio.NewWriter(a.size + a.size/6 + 4*framingSize) }

// Uses reports whether the request may have a feature. If so, the encoder must use it.
// Where a refusal fits several features, it is put down to the one asked about first.
func (a *Attempt) Uses(feature *Feature) bool {
	if slices.Contains(a.features, feature) {
		return true
	}
	if a.Refused(feature) {
		return false
	}
	a.features = append(a.features, feature)
	return true
}

// Refused reports whether the provider has refused a feature.
func (a *Attempt) Refused(feature *Feature) bool { return a.client.memory.hasRefused(feature) }

// Level returns the effort level that the encoder must send in place of wanted, or "" for none.
func (a *Attempt) Level(wanted string) string {
	a.wantedLevel, a.level = wanted, a.client.memory.level(wanted)
	a.SentEffort = a.level
	return a.level
}

// Limit returns the output limit that the encoder must send, or zero for none.
// It is the request's, or else fallback, but no more than the model is known to take.
func (a *Attempt) Limit(fallback int) int {
	a.limit = a.client.memory.limit(cmp.Or(a.MaxOutputTokens, fallback))
	return a.limit
}

// CacheKey returns the session's id, cut to the length that OpenAI takes.
func (a *Attempt) CacheKey() string { return a.SessionID[:min(len(a.SessionID), 64)] }
