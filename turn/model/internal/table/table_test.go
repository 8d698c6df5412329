package table

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryRowHasAKnownProviderAndSoundFigures(t *testing.T) {
	count := 0
	for row := range strings.Lines(rows) {
		if strings.HasPrefix(row, "#") {
			continue
		}
		count++
		columns := strings.Split(strings.TrimSpace(row), "\t")
		_, known := model.Lookup(columns[0])
		assert.True(t, known, row)
		info := Lookup(columns[0], columns[1])
		require.NotNil(t, info, row)
		assert.Positive(t, info.ContextWindow, row)
		assert.Positive(t, info.MaxOutputTokens, row)
		assert.Equal(t, columns[5], info.Price.Input.String(), row)
		assert.Equal(t, columns[6], info.Price.Output.String(), row)
		assert.Equal(t, len(columns) > 9, info.Price.Tier != nil, row)
	}
	assert.Greater(t, count, 100)
}

func TestARowIsReadWithItsTiers(t *testing.T) {
	const dollar = history.Dollar
	tier := turn.Price{Input: 2 * dollar, Output: 9 * dollar, Search: dollar / 100, List: true}
	assert.Equal(t, &turn.ModelInfo{ContextWindow: 900, MaxOutputTokens: 80, TextOnly: true, Price: &turn.Price{
		Input: dollar, Output: 5 * dollar, CacheRead: dollar / 10, CacheWrite: dollar * 5 / 4, Search: dollar / 100, List: true,
		Tier: &turn.Tier{Above: 500, Price: tier},
	}}, parse("openai", "m", strings.Fields("900 80 text 1 5 0.1 1.25 500 2 9 0 0")))
}

func TestASnapshotGoesByItsModelAndNothingElseIsGuessed(t *testing.T) {
	claude := Names("anthropic")[0]
	want := Lookup("anthropic", claude)
	require.NotNil(t, want)
	assert.Equal(t, want, Lookup("anthropic", claude+"-20270101"))
	assert.Equal(t, want, Lookup("anthropic", claude+"-2027-01-01"))
	assert.Equal(t, want, Lookup("vertex", claude+"@20270101"))
	for _, name := range []string{"", "claude", claude + "-99", claude + "-fast"} {
		assert.Nil(t, Lookup("anthropic", name), name)
	}
	assert.Nil(t, Lookup("ollama", claude))
}
