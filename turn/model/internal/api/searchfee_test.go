package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
)

func TestAPriceOfYourOwnStillChargesForSearches(t *testing.T) {
	const cent = history.Dollar / 100
	priceAt := func(provider string, own *turn.Price) *turn.Price {
		config := model.Config{Provider: provider, Name: "claude-newer-than-the-table", Price: own}
		return api.New(config, api.Wire{Searchers: []string{"anthropic", "vertex"}}).Info().Price
	}
	own := &turn.Price{Input: history.Dollar, Tier: &turn.Tier{Above: 1000}}
	want := &turn.Price{Input: history.Dollar, Search: cent, Tier: &turn.Tier{Above: 1000, Price: turn.Price{Search: cent}}}

	assert.Equal(t, want, priceAt("anthropic", own))
	assert.Equal(t, want, priceAt("vertex", own))
	assert.Equal(t, &turn.Price{Input: history.Dollar, Tier: &turn.Tier{Above: 1000}}, own, "the caller's price is left alone")
	assert.Equal(t, 2*cent, priceAt("anthropic", &turn.Price{Search: 2 * cent}).Search)
	assert.Nil(t, priceAt("anthropic", nil))
}
