package history_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func started(run string, origin history.Origin) history.Event {
	return history.Event{Run: run, RunStart: &history.RunStart{Origin: origin}}
}

func ended(run string, status history.RunStatus) history.Event {
	return history.Event{Run: run, RunEnd: &history.RunEnd{Status: status}}
}

func receipt(run, id string) history.Event {
	return history.Event{Run: run, Receipt: &history.Receipt{CallID: id}, Evidence: []history.Evidence{{Digest: id}}}
}

func outcome(run, id string, tokens int) history.Event {
	return history.Event{Run: run, Outcome: &history.Outcome{CallID: id, Result: "ok", ChargedTokens: 999, Usage: history.Usage{
		InputTokens: new(tokens), OutputTokens: new(2 * tokens), CacheReadTokens: new(1), Cost: new(history.Cost(tokens)),
	}}}
}

func TestRunsKeepInterleavedRunsApart(t *testing.T) {
	runs := history.Runs(logOf(t,
		started("1", history.OriginLive), receipt("1", "a"), started("2", history.OriginSubagent), receipt("2", "b"),
		outcome("2", "b", 100), outcome("1", "a", 10), receipt("1", "c"), outcome("1", "c", 20),
		ended("2", history.RunFailed), ended("1", history.RunCompleted), history.Event{Undo: "1"},
	).Events(), false)
	require.Len(t, runs, 2)
	live := runs[0]
	assert.Equal(t, history.RunCompleted, live.Status)
	assert.False(t, live.Ended.IsZero())
	assert.Equal(t, []int{2, 30, 60, 2}, []int{live.ProviderCalls, live.InputTokens, live.OutputTokens, live.CacheReadTokens})
	assert.Equal(t, new(history.Cost(30)), live.Cost)
	assert.Equal(t, "reported", live.UsageStatus)
	assert.Equal(t, []history.Evidence{{Digest: "a"}, {Digest: "c"}}, live.Evidence)
	assert.Equal(t, history.OriginSubagent, runs[1].Origin)
	assert.Equal(t, 100, runs[1].InputTokens)
}

func TestRunWithNoEndIsRunningOnlyWhileHeld(t *testing.T) {
	log := logOf(t, started("1", history.OriginLive), receipt("1", "a"))
	assert.Equal(t, history.RunRunning, history.Runs(log.Events(), true)[0].Status)
	killed := history.Runs(log.Events(), false)
	assert.Equal(t, history.RunUnknown, killed[0].Status)
	assert.Equal(t, "incomplete", killed[0].UsageStatus)
	assert.Equal(t, "unknown", killed[0].Receipts[0].Result)
	assert.Nil(t, killed[0].Cost)

	require.NoError(t, log.Append(ended("1", history.RunUnknown)))
	assert.Equal(t, killed, history.Runs(log.Events(), true), "closing it later invents no end time")
}

func TestRunRecordHoldsNoContent(t *testing.T) {
	runs := history.Runs(logOf(t, history.Event{DigestKey: []byte("key")}, started("1", history.OriginLive),
		prompt("1", "secret"), receipt("1", "a"), started("2", history.OriginReview)).Events(), false)
	encoded, err := json.Marshal(runs)
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), "secret")
	assert.Contains(t, string(encoded), `"input_tokens":null`)
	assert.Contains(t, string(encoded), `"usage_status":"not_run","receipts":[]`)
	assert.Equal(t, []history.Run{}, history.Runs(nil, false))
}
