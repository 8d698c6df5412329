package history_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func TestParseCostIsExact(t *testing.T) {
	for text, want := range map[string]history.Cost{
		"0": 0, "$5": 5 * history.Dollar, "0.1": 100_000_000, ".5": history.Dollar / 2, "2.": 2 * history.Dollar, "010": 10 * history.Dollar,
		"1.5e-6": 1500, "0.0000000014": 1, "0.0000000015": 2, "9223372036.854775807": math.MaxInt64,
	} {
		cost, err := history.ParseCost(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, cost, text)
	}
}

func TestParseCostRefusesOtherText(t *testing.T) {
	for _, text := range []string{"", "$", ".", "-1", "1/2", "0x10", "1,5", "NaN", "1e999999999", "9223372036.854775808"} {
		_, err := history.ParseCost(text)
		assert.ErrorContains(t, err, "not an amount of dollars", text)
	}
}

func TestCostIsDollarsInJSON(t *testing.T) {
	costs := []history.Cost{0, 1, history.Dollar / 4, 100 * history.Dollar}
	encoded, err := json.Marshal(costs)
	require.NoError(t, err)
	assert.Equal(t, "[0,0.000000001,0.25,100]", string(encoded))

	var decoded []history.Cost
	require.NoError(t, json.Unmarshal([]byte("[null,1e-9,0.25,100]"), &decoded))
	assert.Equal(t, costs, decoded)
}

func FuzzParseCost(f *testing.F) {
	f.Add("$2.50")
	f.Add("1e-7")
	f.Fuzz(func(t *testing.T, text string) {
		if cost, err := history.ParseCost(text); err == nil {
			again, err := history.ParseCost(cost.String())
			require.NoError(t, err)
			require.Equal(t, cost, again)
		}
	})
}
