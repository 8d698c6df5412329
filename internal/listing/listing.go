// Package listing picks the stored sessions that are worth showing in a list.
package listing

import (
	"cmp"
	"context"
	"slices"

	"github.com/acpagent/acp-agent/history"
)

// Used is [history.Store.List] without the sessions that never had a prompt, which editors open by the dozen.
// Those for which keep, if it is not nil, returns true are listed all the same.
func Used(ctx context.Context, store history.Store, query history.Query, keep func(id string) bool) (history.Page, error) {
	limit := cmp.Or(max(query.Limit, 0), history.DefaultPageSize)
	var used history.Page
	for len(used.Sessions) < limit {
		query.Limit = limit - len(used.Sessions) // so that the last page's cursor is this one's
		page, err := store.List(ctx, query)
		if err != nil {
			return history.Page{}, err
		}
		for _, info := range page.Sessions {
			if info.Title != "" || keep != nil && keep(info.ID) || hadPrompt(ctx, store, info.ID) {
				used.Sessions = append(used.Sessions, info)
			}
		}
		used.Next = page.Next
		if page.Next == "" {
			break
		}
		query.Cursor = page.Next
	}
	return used, nil
}

// hadPrompt is for a session without a title, which only a prompt with text gives it. In doubt it says yes.
func hadPrompt(ctx context.Context, store history.Store, id string) bool {
	events, err := store.Read(ctx, id)
	if err != nil || len(history.Turns(events)) > 0 {
		return true
	}
	return slices.ContainsFunc(events, func(e history.Event) bool { return e.Damaged || e.Undo != "" })
}
