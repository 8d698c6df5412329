package report_test

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/report"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/storetest"
)

func TestATallyIsAStore(t *testing.T) {
	storetest.Run(t, func(*testing.T) history.Store { return report.NewTally(history.NewMemoryStore()) })
}

// tallyOf appends the events twice, as a log does after a failure.
func tallyOf(t *testing.T, events ...history.Event) *report.Tally {
	tally := report.NewTally(history.NewMemoryStore())
	writer, err := tally.Create(t.Context(), "id", "/")
	require.NoError(t, err)
	for i := range events {
		events[i].Seq = int64(i + 1)
	}
	require.NoError(t, writer.Append(t.Context(), events))
	require.NoError(t, writer.Append(t.Context(), events))
	require.NoError(t, writer.Close())
	return tally
}

func TestUsageSumsEveryRunOnce(t *testing.T) {
	call := func(run string, usage history.Usage) []history.Event {
		return []history.Event{
			{Run: run, Receipt: &history.Receipt{CallID: run}},
			{Run: run, Outcome: &history.Outcome{CallID: run, Result: history.AttemptOK, Usage: usage}},
		}
	}
	priced := history.Usage{InputTokens: new(10), OutputTokens: new(2), CacheReadTokens: new(4), Cost: new(history.Dollar)}
	assert.Equal(t, report.Usage{InputTokens: 20, OutputTokens: 4, CacheReadTokens: 8, Cost: new(2 * history.Dollar)},
		tallyOf(t, append(call("turn", priced), call("subagent", priced)...)...).Usage())
	assert.Equal(t, report.Usage{}, tallyOf(t, call("silent", history.Usage{})...).Usage())
}

func TestChangedFilesAreThoseThatDifferInTheEnd(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	// In this test "" stands for a file that doesn't exist.
	change := func(name, before, after string, modes ...fs.FileMode) history.Event {
		c := history.NewFileChange(filepath.Join(dir, name), []byte(before), []byte(after))
		c.Created, c.Deleted = before == "", after == ""
		if modes != nil {
			c.Modes = &history.FileModes{Before: modes[0], After: modes[1]}
		}
		return history.Event{Change: &c}
	}
	tally := tallyOf(t,
		change("app/src/edited", "a", "b"), change("app/src/edited", "b", "c"),
		change("app/made", "", "a"), change("app/deleted", "a", "", 0o644, 0),
		change("app/chmodded", "a", "a", 0o644, 0o755),
		change("app/put back", "a", "b"), change("app/put back", "b", "a", 0o644, 0o644),
		change("app/scratch", "", "a"), change("app/scratch", "a", "", 0o644, 0),
		change("app/folder", "", "-", 0, fs.ModeDir|0o755),
		history.Event{Change: &history.FileChange{Path: filepath.Join(dir, "app", "huge"), Irreversible: "too large"}},
		change("outside", "a", "b"),
	)
	assert.ElementsMatch(t, []string{filepath.Join(dir, "outside"), "chmodded", "deleted", "huge", "made", "src/edited"},
		tally.ChangedFiles(filepath.Join(dir, "app")))
	assert.Equal(t, []string{}, tallyOf(t).ChangedFiles(dir))
}
