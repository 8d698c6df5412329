//go:build integration

package postgres

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each fixture holds the same events as SQLite's of that format.
func TestOpensEveryFormat(t *testing.T) {
	for format := 1; format <= len(migrations()); format++ {
		dump, err := os.ReadFile(fmt.Sprintf("testdata/format%d.sql", format))
		require.NoError(t, err)
		want, err := os.ReadFile(fmt.Sprintf("../sqlite/testdata/format%d/events.json", format))
		require.NoError(t, err)
		database := newDatabase(t)
		execute(t, database, string(dump))
		s := newStore(t, database)

		stored := read(t, s, "fixture")
		got, err := json.Marshal(stored)
		require.NoError(t, err)
		assert.JSONEq(t, string(want), string(got))

		w, err := s.Open(t.Context(), "fixture")
		require.NoError(t, err)
		require.NoError(t, w.Append(t.Context(), events(1000)))
		assert.Equal(t, append(stored, events(1000)...), read(t, s, "fixture"))
	}
}
