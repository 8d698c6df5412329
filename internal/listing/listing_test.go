package listing_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/listing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestUsedFillsItsPagesWithSessionsThatHadAPrompt(t *testing.T) {
	store := history.NewMemoryStore()
	for n := range 20 {
		log, err := history.CreateLog(t.Context(), store, fmt.Sprintf("%02d", n), "/", nil)
		require.NoError(t, err)
		require.NoError(t, log.Append(history.Event{Message: &history.Message{Role: history.RoleUser, Aside: true}}))
		if n%6 == 0 {
			require.NoError(t, log.Append(history.Event{Run: "r", Message: &history.Message{Role: history.RoleUser}}))
		}
		if n == 12 {
			require.NoError(t, log.Append(history.Event{Undo: "r"}))
		}
		require.NoError(t, log.Seal())
	}
	var pages [][]string
	for query := (history.Query{Limit: 3}); len(pages) == 0 || query.Cursor != ""; {
		page, err := listing.Used(t.Context(), store, query, func(id string) bool { return id == "07" })
		require.NoError(t, err)
		var ids []string
		for _, info := range page.Sessions {
			ids = append(ids, info.ID)
		}
		pages = append(pages, ids)
		query.Cursor = page.Next
	}
	assert.Equal(t, [][]string{{"18", "12", "07"}, {"06", "00"}}, pages)
}
