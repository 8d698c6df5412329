package sqlite

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/record"
)

const savedEvents = 100

// damaged returns a store of one session, "a", after harm has changed its file where text is.
func damaged(t *testing.T, text string, harm func(file []byte, at int)) *Store {
	t.Helper()
	dir := t.TempDir()
	s := newStore(t, dir)
	create(t, s, "a", messages(1, savedEvents)...)
	execute(t, s, "UPDATE sessions SET title = 'the title'; PRAGMA wal_checkpoint(TRUNCATE)")
	require.NoError(t, s.Close())
	file := contents(t, dir, databaseName)
	require.Equal(t, 1, bytes.Count(file, []byte(text)))
	harm(file, bytes.Index(file, []byte(text)))
	require.NoError(t, os.WriteFile(filepath.Join(dir, databaseName), file, 0o600))
	return newStore(t, dir)
}

func zeroPage(file []byte, at int) { clear(file[at-at%pageBytes:][:pageBytes]) }

func TestAlteredRecordComesBackDamaged(t *testing.T) {
	s := damaged(t, "message 50.", func(file []byte, at int) { file[at] = 'M' })
	w, err := s.Open(t.Context(), "a")
	require.NoError(t, err)
	require.NoError(t, w.Append(t.Context(), messages(savedEvents+1, savedEvents+1)))
	want := messages(1, savedEvents+1)
	want[49] = record.Damaged(50)
	assert.Equal(t, want, read(t, s, "a"))
}

func TestDamagedPageCostsOnlyItsOwnRecords(t *testing.T) {
	for _, text := range []string{"message 1.", "message 50.", "message 100."} {
		t.Run(text, func(t *testing.T) {
			s := damaged(t, text, zeroPage)
			before := contents(t, s.dir, databaseName)
			want := messages(1, savedEvents)
			for i, e := range want {
				if !bytes.Contains(before, []byte(e.Message.Text())) {
					want[i] = record.Damaged(e.Seq)
				}
			}
			require.NotEqual(t, messages(1, savedEvents), want)
			assert.Equal(t, want, read(t, s, "a"))
			require.NoError(t, s.Close())
			assert.Equal(t, before, contents(t, s.dir, databaseName))
		})
	}
}

func TestAppendToADamagedPageSaysWhatToDo(t *testing.T) {
	w, err := damaged(t, "message 100.", zeroPage).Open(t.Context(), "a")
	require.NoError(t, err)
	require.ErrorContains(t, w.Append(t.Context(), messages(savedEvents+1, savedEvents+1)), "is damaged; export")
}

func TestEventsOutliveTheirSessionsRow(t *testing.T) {
	s := damaged(t, "the title", zeroPage)
	_, err := s.Stat(t.Context(), "a")
	require.ErrorContains(t, err, "is damaged")
	assert.Equal(t, messages(1, savedEvents), read(t, s, "a"))
}

func TestMissingLastRecordIsNoticed(t *testing.T) {
	s := newStore(t, t.TempDir())
	create(t, s, "a", messages(1, 2)...)
	execute(t, s, "DELETE FROM events WHERE id = (SELECT max(id) FROM events)")
	assert.Equal(t, append(messages(1, 1), record.Damaged(2)), read(t, s, "a"))
}

func TestTornLogKeepsEarlierAppends(t *testing.T) {
	dir := t.TempDir()
	s := newStore(t, dir)
	require.NoError(t, create(t, s, "a", messages(1, 2)...).Append(t.Context(), messages(3, 4)))
	require.NoError(t, s.Close())
	log := contents(t, dir, databaseName+"-wal")
	log = append(log[:len(log)-100], make([]byte, 5000)...)
	require.NoError(t, os.WriteFile(filepath.Join(dir, databaseName+"-wal"), log, 0o600))

	s = newStore(t, dir)
	assert.Equal(t, messages(1, 2), read(t, s, "a"))
	w, err := s.Open(t.Context(), "a")
	require.NoError(t, err)
	require.NoError(t, w.Append(t.Context(), messages(3, 5)))
	assert.Equal(t, messages(1, 5), read(t, s, "a"))
}

func TestForeignFileIsLeftAlone(t *testing.T) {
	dir, foreign := t.TempDir(), bytes.Repeat([]byte("not a database "), 500)
	require.NoError(t, os.WriteFile(filepath.Join(dir, databaseName), foreign, 0o600))
	_, err := newStore(t, dir).Create(t.Context(), "a", "/")
	require.ErrorContains(t, err, "is damaged")
	assert.Equal(t, foreign, contents(t, dir, databaseName))
}

func TestFullDiskLosesNothing(t *testing.T) {
	s := newStore(t, t.TempDir())
	log := history.NewLog(create(t, s, "a"), nil)
	require.NoError(t, log.Append(messages(1, 2)...))
	execute(t, s, "PRAGMA max_page_count = 1") // SQLite reports this limit as it does a full disk
	require.ErrorContains(t, log.Append(messages(3, 50)...), "is full; free some space")
	assert.Equal(t, log.Events()[:2], read(t, s, "a"))

	execute(t, s, settings)
	require.NoError(t, log.Seal())
	assert.Equal(t, log.Events(), read(t, s, "a"))
}
