package history

import (
	"cmp"
	"context"
	"slices"
)

// ListUsed is [Store.List] without the sessions that never had a prompt, which editors open by the dozen.
// Those for which keep, if it is not nil, returns true are listed all the same.
func ListUsed(ctx context.Context, store Store, query Query, keep func(id string) bool) (Page, error) {
	limit := cmp.Or(max(query.Limit, 0), DefaultPageSize)
	var used Page
	for len(used.Sessions) < limit {
		query.Limit = limit - len(used.Sessions) // so that the last page's cursor is this one's
		page, err := store.List(ctx, query)
		if err != nil {
			return Page{}, err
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
func hadPrompt(ctx context.Context, store Store, id string) bool {
	events, err := store.Read(ctx, id)
	return err != nil || slices.ContainsFunc(events, func(e Event) bool { return e.Damaged || isPrompt(e) })
}
