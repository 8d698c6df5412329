package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/workspace/internal/board"
	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
	"github.com/acpagent/acp-agent/turn/workspace/internal/tree"
)

// maxStoreBytes bounds the contents of one project.
const maxStoreBytes = 8 << 30

var errClosed = errors.New("the session has ended")

// record is what a session knows of its files: their image, their contents, and the chain of their states.
//
// Every change reaches it in one of two ways. A write through [Project.Apply] is known beforehand.
// Anything else is found by a look, and belongs to whoever is being watched then, or else to nobody.
// The session's own changes also go into its log, which is what outlives the process.
type record struct {
	options  Options
	roots    []string
	contents *store.Store
	// stores lists those that may have the session's contents.
	stores func() []*store.Store

	// busy lets one write, look or restore go on at a time, and guards all down to mu.
	// Unlike a mutex, the wait for it can be cancelled.
	busy  *semaphore.Weighted
	tree  *tree.Tree
	claim claim
	// refusal, once set, is why the roots can't be covered.
	refusal error
	closed  bool
	watches []*Watch
	// unlogged is set while the log's store lacks changes that a look found. The saved state must then stay behind too.
	unlogged bool
	// heldRefs are the contents that [record.holdRefs] has kept.
	heldRefs map[store.Sum][]byte
	// spanBytes is how much the log has been given by looks.
	spanBytes int
	// toldUnkept and toldUnwatched are set once the user has had that warning.
	toldUnkept, toldUnwatched bool

	// background has the goroutines of [Project.CopyEarly], [Project.Expect] and [Project.Linger]. They end with lifetime.
	background  sync.WaitGroup
	lifetime    context.Context
	endLifetime context.CancelFunc
	opened      time.Time

	mu    sync.Mutex
	now   State
	turns map[string]turnAtWork
	jobs  []*Job
	// lingering has a channel for each command that [Project.Settle] waits for.
	lingering []chan struct{}
	// borrowed are the projects through which other sessions' copies were opened.
	borrowed []*Project
	// unkept are the paths that have no copy, and released those that the user has let commands change all the same.
	unkept      []string
	released    map[string]bool
	allReleased bool
	// page is the session's on the board while it is at work, and notices are those that no change has matched yet.
	page          *board.Page
	notices       map[board.Notice]bool
	toldNeighbour bool
}

func newRecord(options Options, roots []string) *record {
	if options.Warn == nil {
		options.Warn = func(string) {}
	}
	if options.Tell == nil {
		options.Tell = func(string) {}
	}
	if options.Neighbour == nil {
		options.Neighbour = func() {}
	}
	r := &record{
		options: options, roots: roots, busy: semaphore.NewWeighted(1), opened: time.Now(), now: State{at: &link{}},
		released: make(map[string]bool),
	}
	r.lifetime, r.endLifetime = context.WithCancel(context.Background())
	r.claim = newClaim(options.Dir, roots[0], options.Session)
	r.useStore(maxStoreBytes)
	elsewhere := sync.OnceValue(func() (others []*store.Store) {
		for _, c := range claimsOf(r.options.Dir, r.options.Session) {
			if c.dir != r.claim.dir {
				others = append(others, store.New(c.dir, maxStoreBytes))
			}
		}
		return others
	})
	r.stores = func() []*store.Store {
		if r.claim.dir != "" && !r.claim.exists() { // reading must not make a store
			return elsewhere()
		}
		stores := append([]*store.Store{r.contents}, elsewhere()...)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, other := range r.borrowed {
			stores = append(stores, other.record.contents)
		}
		return stores
	}
	return r
}

func (r *record) useStore(limit int64) {
	if r.tree != nil {
		r.tree.Close()
	}
	r.contents = store.New(r.claim.dir, limit)
	r.tree = r.newTree(r.roots)
}

func (r *record) newTree(roots []string) *tree.Tree {
	return tree.New(r.contents, tree.Options{Roots: roots, Skip: r.options.Skip, GitDirs: func() []string { return outerGitDirs(roots) }})
}

// withStore calls work, which may use the tree, with the store acquired. The caller holds busy.
func (r *record) withStore(ctx context.Context, work func() error) error {
	if r.closed {
		return errClosed
	}
	err := r.contents.Acquire(ctx)
	if err == nil {
		defer r.contents.Release()
		err = r.claim.open()
	}
	if err != nil {
		return fmt.Errorf("there is no place for copies of the project's files: %w", err)
	}
	return work()
}

// catchUp looks at the files that are in view, in one of the tree's two ways, and takes in what has changed.
// The first time it brings the roots into view, if commands are to be watched. It runs inside withStore.
func (r *record) catchUp(ctx context.Context, look func(context.Context) ([]tree.Change, error)) error {
	if n := len(r.watches); n > 0 {
		return r.creditTo(context.WithoutCancel(ctx), r.watches[n-1].author)
	}
	r.unlogged = false // the session has gone on, so its log has taken what it refused
	if r.tree.Covers() && r.contents.Wasteful() {
		_ = r.claim.collect(r.contents, r.tree.Keep) // it costs only room if it fails
	}
	scanned, err := r.scanForJobs(ctx)
	if err == nil && (!scanned || r.tree.MustRejudge()) {
		var changes []tree.Change
		changes, err = look(ctx)
		changes = r.withoutOthers(changes)
		r.enterUnowned(link{changes: r.describe(changes, false), blind: err != nil})
	}
	if err == nil && r.options.Commands && !r.tree.Covers() {
		err = r.refusal
		if err == nil {
			err = r.tree.Cover(ctx, r.claim.seed(r.tree.Key()))
		}
		r.advance(link{})
	}
	if errors.Is(err, tree.ErrTooManyFiles) {
		r.refusal = err
	}
	r.noteUnkept(nil)
	r.save()
	return err
}

// creditTo looks at the files, and puts what has changed down to an author. It runs inside withStore.
func (r *record) creditTo(ctx context.Context, author Author) error {
	turn, _ := r.turnOf(author)
	found, err := r.tree.Scan(ctx, turn.began, time.Time{})
	if errors.Is(err, tree.ErrTooManyFiles) {
		r.refusal = err
	}
	found = r.withoutOthers(found)
	r.noteUnkept(found)
	err = cmp.Or(err, r.enter(author, found))
	r.save()
	return err
}

// enter puts changes that a look has found on record as an author's. It runs inside withStore.
func (r *record) enter(author Author, found []tree.Change) error {
	return r.enterDescribed(author, r.describe(found, true))
}

func (r *record) enterDescribed(author Author, changes []history.FileChange) error {
	for i := range changes {
		changes[i].Watched = true
	}
	if author.Check {
		r.spareUser(author, changes)
	}
	r.advance(link{changes: changes, author: author})
	if len(changes) == 0 {
		return nil
	}
	r.need(changes)
	if err := r.log(author, changes...); err != nil {
		r.unlogged = true
		return unloggedError{err}
	}
	return nil
}

// unloggedError is the refusal of the log's store to take changes that a look has found. They can be undone all the
// same: the log keeps them for its next write, and if the process ends first, [Project.Recover] finds them again.
type unloggedError struct{ error }

func (e unloggedError) Unwrap() error { return e.error }

// need keeps both sides of the changes for as long as the session is stored. It runs inside withStore.
func (r *record) need(changes []history.FileChange) {
	var sums []store.Sum
	for _, change := range changes {
		s := stepOf(change, Forward)
		sums = append(sums, s.from.Sum, s.to.Sum)
	}
	r.claim.need(r.contents, sums...)
}

// log returns once the changes are stored.
func (r *record) log(author Author, changes ...history.FileChange) error {
	events := make([]history.Event, len(changes))
	for i := range changes {
		events[i] = history.Event{Run: author.Turn, Change: &changes[i]}
	}
	return r.options.Log.Append(events...)
}

// close leaves the saved state as it is, so that a later process can finish the record of a watch that never ended.
func (r *record) close() {
	r.endLifetime()
	r.background.Wait()
	_ = r.busy.Acquire(context.Background(), 1) // only a context can make it fail
	defer r.busy.Release(1)
	r.closed = true
	r.mu.Lock()
	r.leaveBoard()
	borrowed := r.borrowed
	r.mu.Unlock()
	for _, other := range borrowed {
		other.Close()
	}
	r.tree.Close()
	r.claim.close()
	r.contents.Close()
}
