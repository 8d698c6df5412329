package sqlite

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/sample"
)

var writeFixture = flag.Bool("write-fixture", false, "write the current format's fixture, which must not exist yet")

const (
	fixtureID     = "fixture"
	fixtureEvents = "events.json"
)

func fixtureDir(format int) string { return filepath.Join("testdata", fmt.Sprint("format", format)) }

// A fixture is a store as its format's first release wrote it, and the events in it. It never changes.
func saveFixture(t *testing.T, target string) {
	dir := t.TempDir()
	s := newStore(t, dir)
	create(t, s, fixtureID, sample.Events()...)
	execute(t, s, "PRAGMA wal_checkpoint(TRUNCATE)")
	require.NoError(t, s.Close())
	events, err := json.MarshalIndent(sample.Events(), "", "\t")
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(target, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(target, databaseName), contents(t, dir, databaseName), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(target, fixtureEvents), append(events, '\n'), 0o644))
}

func TestOpensEveryFormat(t *testing.T) {
	if *writeFixture {
		saveFixture(t, fixtureDir(len(migrations())))
	}
	for format := 1; format <= len(migrations()); format++ {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(fixtureDir(format))))
		s := newStore(t, dir)
		events := read(t, s, fixtureID)
		encoded, err := json.Marshal(events)
		require.NoError(t, err)
		assert.JSONEq(t, string(contents(t, dir, fixtureEvents)), string(encoded), "a stored field was renamed, or a new one lacks omitempty")

		page, err := s.List(t.Context(), history.Query{Cwd: "/project"})
		require.NoError(t, err)
		require.Len(t, page.Sessions, 1)
		assert.Equal(t, sample.Title, page.Sessions[0].Title)

		w, err := s.Open(t.Context(), fixtureID)
		require.NoError(t, err)
		require.NoError(t, w.Append(t.Context(), messages(1000, 1000)))
		assert.Equal(t, append(events, messages(1000, 1000)...), read(t, s, fixtureID))
	}
}

func TestVersionsAgreeOnLocks(t *testing.T) {
	assert.Equal(t, int64(0x1ec7b8990c03d918), lockOffset("a"))
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	running := newStore(t, dir)
	w := create(t, running, "a")
	execute(t, running, "PRAGMA user_version = 99")
	require.ErrorContains(t, w.Append(t.Context(), messages(1, 1)), "format 99, which is newer")
	require.NoError(t, running.Close())
	database, log := contents(t, dir, databaseName), contents(t, dir, databaseName+"-wal")

	s := newStore(t, dir)
	_, err := s.Create(t.Context(), "b", "/")
	require.ErrorContains(t, err, "upgrade the program")
	_, err = s.List(t.Context(), history.Query{})
	require.ErrorContains(t, err, "upgrade the program")
	require.ErrorContains(t, s.Delete(t.Context(), "a"), "upgrade the program")
	require.NoError(t, s.Close())
	assert.Equal(t, database, contents(t, dir, databaseName))
	assert.Equal(t, log, contents(t, dir, databaseName+"-wal"))
}

func TestMigrationIsAllOrNothing(t *testing.T) {
	s := newStore(t, t.TempDir())
	create(t, s, "a", messages(1, 2)...)
	next := append(migrations(), "ALTER TABLE sessions ADD COLUMN extra TEXT")
	require.ErrorContains(t, s.db.migrate(append(next, "nonsense")), fmt.Sprint("moving to format ", len(next)+1))
	require.NoError(t, s.db.migrate(next), "the failed attempt must have left no column behind")
	require.NoError(t, s.db.migrate(next))
	version, err := s.db.version()
	require.NoError(t, err)
	assert.Equal(t, len(next), version)
	assert.Equal(t, messages(1, 2), read(t, s, "a"))
}
