//go:build unix

package main_test

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/sqlite"
)

func (w *world) dataDir() string { return filepath.Join(w.home, "data", "acp-agent") }

// store puts a session of one prompt in the store, as of that many days ago.
func (w *world) store(id, prompt string, days int) {
	store := sqlite.New(w.dataDir())
	defer store.Close()
	writer, err := store.Create(w.t.Context(), id, w.work)
	require.NoError(w.t, err)
	at := time.Now().AddDate(0, 0, -days)
	require.NoError(w.t, writer.Append(w.t.Context(), []history.Event{
		{Seq: 1, Time: at, Title: prompt}, {Seq: 2, Time: at, Message: new(history.UserMessage(prompt))},
	}))
}

func (w *world) storedIDs(args ...string) (ids []string) {
	for _, info := range decode[[]history.Info](w.t, w.cli(0, append([]string{"sessions", "--json"}, args...)...).stdout) {
		ids = append(ids, info.ID)
	}
	return ids
}

func TestLookingAtAnEmptyStoreCreatesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	assert.Contains(t, w.cli(0, "sessions").stderr, "--retain-history")
	assert.Equal(t, "[]\n", w.cli(0, "sessions", "list", "--json").stdout)
	w.cli(1, "runs", "abc")
	assert.Empty(t, filesIn(t, w.home))
}

func TestASessionIsListedShownSearchedAndExported(t *testing.T) {
	t.Parallel()
	w := configured(t,
		acptest.Reply(acptest.Think("pondering"), shell("echo Needle-$((6*7))"), acptest.Usage(100, 10)),
		acptest.Reply(acptest.Say("All \x1b[2Jdone."), acptest.Usage(200, 20)))
	w.configure("[prices.scripted]\ninput = 1000\noutput = 10000")
	id := decode[runResult](t, w.cli(0, "run", "--json", "--retain-history", "--mode", "unrestricted", "first question").stdout).SessionID
	w.store("other", "something else", 1)

	assert.Regexp(t, id[:8]+` .*first question\nother `, w.cli(0, "sessions").stdout)
	assert.Empty(t, w.storedIDs("--cwd", w.home))
	assert.Equal(t, []string{id}, w.storedIDs("search", "needle-42"))
	w.cli(1, "sessions", "search", "absent")

	shown := w.cli(0, "sessions", "show", id[:4]).stdout
	assert.Regexp(t, `(?s)## User\n\nfirst question.*## Agent.*echo Needle.*All \\x1b\[2Jdone`, shown)
	assert.NotContains(t, shown, "Needle-42")
	assert.Regexp(t, `(?s)> pondering.*Needle-42`, w.cli(0, "sessions", "export", id).stdout)

	lines := strings.Split(strings.TrimSpace(w.cli(0, "sessions", "export", id, "--format", "jsonl").stdout), "\n")
	assert.Equal(t, id, decode[history.Info](t, lines[0]).ID)
	var events []history.Event
	for _, line := range lines[1:] {
		events = append(events, decode[history.Event](t, line))
		assert.NotContains(t, line, "digest_key")
	}
	assert.Len(t, history.Transcript(events), 4)

	assert.Regexp(t, `live +completed +2 +300 +0 +30 .*\$0\.6\n`, w.cli(0, "runs", id).stdout)
}

func TestAPrefixMustBeUnique(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, id := range []string{"ab", "abc1", "abc2"} {
		w.store(id, "prompt of "+id, 0)
	}
	assert.Contains(t, w.cli(0, "sessions", "show", "ab").stdout, "prompt of ab\n")
	assert.Contains(t, w.cli(1, "sessions", "delete", "abc1", "abc").stderr, "2 sessions start with")
	w.cli(1, "sessions", "delete", "abc1", "")
	assert.Len(t, w.storedIDs(), 3)
	w.cli(0, "sessions", "delete", "ABC1", "ab")
	assert.Equal(t, []string{"abc2"}, w.storedIDs())
}

func TestPruneDeletesTheOldAndReportsTheOpen(t *testing.T) {
	t.Parallel()
	w := configured(t)
	w.store("new", "a", 29)
	w.store("old", "b", 31)
	w.store("open", "c", 40)
	store := sqlite.New(w.dataDir())
	defer store.Close()
	_, err := store.Open(t.Context(), "open")
	require.NoError(t, err)

	assert.Contains(t, w.cli(0, "sessions").stdout, "c (open)")
	assert.Contains(t, w.cli(0, "sessions", "prune", "--older-than", "30d", "--dry-run").stdout, "Would delete old")
	assert.Len(t, w.storedIDs(), 3)
	assert.Contains(t, w.cli(1, "sessions", "prune", "--older-than", "30d").stderr, "open is open in an agent")
	assert.Equal(t, []string{"new", "open"}, w.storedIDs())
	assert.Contains(t, w.cli(1, "run", "--resume", "open", "hi").stderr, "open elsewhere")
}

func TestARunIsRunningOnlyWhileItsAgentLives(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Stall(nil))
	editor := w.launch("--retain-history")
	session := editor.NewSession(w.work)
	session.Start("go")
	w.model.AwaitStalled(t, 1)
	status := func() history.RunStatus {
		return decode[[]history.Run](t, w.cli(0, "runs", session.ID, "--json").stdout)[0].Status
	}
	assert.Equal(t, history.RunRunning, status())
	require.NoError(t, editor.Process().Kill())
	require.Error(t, editor.Wait())
	assert.Equal(t, history.RunUnknown, status())
}

func TestADamagedSessionIsShownAndReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.store("hurt", "still here", 0)
	database, err := sql.Open("sqlite", filepath.Join(w.dataDir(), "history.db"))
	require.NoError(t, err)
	_, err = database.Exec("UPDATE events SET record = x'00' WHERE id = (SELECT min(id) FROM events)")
	require.NoError(t, err)
	require.NoError(t, database.Close())

	got := w.cli(1, "sessions", "show", "hurt")
	assert.Contains(t, got.stdout, "## User\n\nstill here")
	assert.Contains(t, got.stderr, "1 of its 2 records")
}
