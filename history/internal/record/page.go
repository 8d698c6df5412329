package record

import (
	"math"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/history/internal/cursor"
)

// Rows is how many sessions to fetch for a query: one more than its page, to learn whether another follows.
func Rows(query history.Query) int {
	if query.Limit <= 0 {
		return history.DefaultPageSize + 1
	}
	return min(query.Limit, math.MaxInt32-1) + 1
}

// Page makes the answer to a query from up to [Rows] sessions.
func Page(query history.Query, found []history.Info) history.Page {
	if len(found) < Rows(query) {
		return history.Page{Sessions: found}
	}
	found = found[:len(found)-1]
	last := found[len(found)-1]
	return history.Page{Sessions: found, Next: cursor.Position{Updated: last.Updated.UnixMicro(), ID: last.ID}.String()}
}

// Time reads a stored time, which is in microseconds since the Unix epoch.
func Time(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
