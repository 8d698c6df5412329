package report

import (
	"bytes"
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/history"
)

// Usage is what the model calls of a turn used, with those of its subagents. It sums reported counts only.
type Usage struct {
	InputTokens     int `json:"input_tokens"` // cached ones included
	OutputTokens    int `json:"output_tokens"`
	CacheReadTokens int `json:"cache_read_tokens"`
	// Cost is nil unless some call has one.
	Cost *history.Cost `json:"cost,omitempty"`
	// ListPrice is set if any of Cost is at list price.
	ListPrice bool `json:"list_price,omitempty"`
}

// Tally is a store that also sums up what is appended to it. So it tells what one process did, even
// in a session that is dropped at the end or has a long past. Its methods may be called concurrently.
type Tally struct {
	history.Store

	mu sync.Mutex
	// calls are the receipts and outcomes, without their evidence.
	calls []history.Event
	files map[string]fileStates // by path
	check *history.Check        // the latest
}

// fileStates are a path's state before its first change, and after its last.
type fileStates struct {
	first, last fileState
	// unknown is set if a change didn't record the content.
	unknown bool
}

type fileState struct {
	exists bool
	sum    []byte
	// mode is zero where a change didn't record it.
	mode fs.FileMode
}

// NewTally returns a tally that passes everything on to store.
func NewTally(store history.Store) *Tally {
	return &Tally{Store: store, files: map[string]fileStates{}}
}

// AsStore returns the tally as a store that reads in ranges if the one under it does.
func (t *Tally) AsStore() history.Store {
	if ranged, ok := t.Store.(history.RangeStore); ok {
		return rangedTally{Tally: t, ranged: ranged}
	}
	return t
}

type rangedTally struct {
	*Tally
	ranged history.RangeStore
}

func (t rangedTally) ReadBefore(ctx context.Context, id string, before int64, span int) ([]history.Event, int64, error) {
	return t.ranged.ReadBefore(ctx, id, before, span)
}

// Create implements [history.Store].
func (t *Tally) Create(ctx context.Context, id, cwd string) (history.Writer, error) {
	return t.watch(t.Store.Create(ctx, id, cwd))
}

// Open implements [history.Store].
func (t *Tally) Open(ctx context.Context, id string) (history.Writer, error) {
	return t.watch(t.Store.Open(ctx, id))
}

func (t *Tally) watch(writer history.Writer, err error) (history.Writer, error) {
	if err != nil {
		return nil, err
	}
	return &tallyWriter{Writer: writer, tally: t}, nil
}

type tallyWriter struct {
	history.Writer
	tally *Tally
	// counted is the Seq of the last event that was counted. Those that the store refuses come again.
	counted int64
}

// Append counts an event even if it can't be stored, since what it records has happened.
func (w *tallyWriter) Append(ctx context.Context, events []history.Event) error {
	for _, event := range events {
		if event.Seq > w.counted {
			w.counted = event.Seq
			w.tally.add(event)
		}
	}
	return w.Writer.Append(ctx, events)
}

func (t *Tally) add(event history.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case event.Receipt != nil || event.Outcome != nil:
		event.Evidence = nil
		t.calls = append(t.calls, event)
	case event.Check != nil:
		t.check = event.Check
	case event.Change != nil:
		t.addChange(event.Change)
	}
}

func (t *Tally) addChange(change *history.FileChange) {
	before := fileState{exists: !change.Created, sum: change.BeforeSum}
	after := fileState{exists: !change.Deleted, sum: change.AfterSum}
	if change.Modes != nil {
		before.mode, after.mode = change.Modes.Before, change.Modes.After
	}
	if (before.mode | after.mode).IsDir() {
		return
	}
	states, seen := t.files[change.Path]
	if !seen {
		states.first = before
	}
	if change.Modes == nil {
		after.mode = states.last.mode
	} else if states.first.mode == 0 {
		states.first.mode = before.mode
	}
	states.last = after
	states.unknown = states.unknown || change.Irreversible != ""
	t.files[change.Path] = states
}

func (s fileStates) differ() bool {
	if !s.first.exists || !s.last.exists {
		return s.first.exists != s.last.exists
	}
	return s.unknown || s.first.mode != s.last.mode || !bytes.Equal(s.first.sum, s.last.sum)
}

// Check returns the latest verdict of a check, or nil if no turn has needed one.
func (t *Tally) Check() *history.Check {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.check
}

// Usage returns the totals so far.
func (t *Tally) Usage() Usage {
	t.mu.Lock()
	defer t.mu.Unlock()
	var total Usage
	for _, run := range history.Runs(t.calls, false) {
		total.InputTokens += run.InputTokens
		total.OutputTokens += run.OutputTokens
		total.CacheReadTokens += run.CacheReadTokens
		total.ListPrice = total.ListPrice || run.ListPrice
		if run.Cost == nil {
			continue
		}
		if total.Cost == nil {
			total.Cost = new(history.Cost)
		}
		*total.Cost += *run.Cost
	}
	return total
}

// ChangedFiles lists, sorted and never nil, the files that were made, changed or deleted and not put back as they were.
// One below cwd is relative to it, with slashes.
func (t *Tally) ChangedFiles(cwd string) []string {
	if resolved, err := filepath.EvalSymlinks(cwd); err == nil {
		cwd = resolved // as the paths of changes are
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	changed := []string{}
	for path, states := range t.files {
		if !states.differ() {
			continue
		}
		if relative, err := filepath.Rel(cwd, path); err == nil && filepath.IsLocal(relative) {
			path = filepath.ToSlash(relative)
		}
		changed = append(changed, path)
	}
	slices.Sort(changed)
	return changed
}
