package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
)

const (
	// earlyCopyDelay is how long [Project.CopyEarly] waits, so that work which is soon over copies nothing.
	earlyCopyDelay = 300 * time.Millisecond
	// prepareDelay lets a request go out to the model before other work competes with it.
	prepareDelay = 2 * time.Millisecond
	// patience is how long the first copy may keep somebody waiting before the user is told why.
	patience = time.Second
)

// Watch is a stretch of time in which whatever happens to the files is an [Author]'s doing, as while their command runs.
// What other sessions write through their projects is known not to be.
//
// Watches that overlap can't be told apart: a change goes to the next that ends, or to the latest when another begins.
type Watch struct {
	record *record
	author Author
	// err is why the watch doesn't see the whole of the roots.
	err error
	// prolonged is set for one that has outlasted its call. It leaves what changes to any later watch.
	prolonged bool
}

// Watch begins a watch for the project's author, which the caller must end. It fails only if ctx ends.
// If the roots can't be watched the user is told, once, and the work may go ahead all the same.
func (p *Project) Watch(ctx context.Context) (*Watch, error) {
	if err := p.Settle(ctx); err != nil {
		return nil, err
	}
	r := p.record
	defer r.explainWait()()
	if err := r.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.busy.Release(1)
	w := &Watch{record: r, author: p.author}
	r.announce(p.author)
	w.err = r.withStore(ctx, func() error {
		if err := r.catchUp(ctx, r.tree.Glance); err != nil {
			return err
		}
		r.watches = append(r.watches, w)
		r.save()
		return nil
	})
	if w.err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return w, nil
}

// End puts what has changed on record, and reports whether all changes were seen.
// It can't be cancelled, since a cancelled command still owes its record.
func (w *Watch) End(ctx context.Context) (complete bool) {
	r := w.record
	ctx = context.WithoutCancel(ctx)
	_ = r.busy.Acquire(ctx, 1) // only a context can make it fail
	defer r.busy.Release(1)
	yields := w.prolonged && r.watches[len(r.watches)-1] != w
	r.watches = slices.DeleteFunc(r.watches, func(other *Watch) bool { return other == w })
	if yields || r.closed {
		return yields
	}
	err := w.err
	if err == nil {
		err = r.withStore(ctx, func() error { return r.creditTo(ctx, w.author) })
	}
	if _, unlogged := errors.AsType[unloggedError](err); unlogged && w.err == nil {
		err = nil // the turn's next write says so, if the store still refuses
	}
	if err == nil && r.tree.Covers() {
		return true
	}
	r.advance(link{author: w.author, blind: true})
	if r.options.Commands && !r.toldUnwatched {
		r.toldUnwatched = true
		cause := cmp.Or(err, r.refusal, errors.New("the copies of the project were lost while it ran"))
		r.options.Warn(fmt.Sprintf("What commands change can't be undone, since %v.", cause))
	}
	return false
}

// Watching reports whether a watch is under way, or about to be.
func (p *Project) Watching() bool {
	r := p.record
	if !r.busy.TryAcquire(1) {
		return true
	}
	defer r.busy.Release(1)
	return len(r.watches) > 0
}

// prolongWatch has the watch of the author's call, if it has one, go on until end is called, which may be done more than once.
func (p *Project) prolongWatch() (end func(), found bool) {
	r := p.record
	_ = r.busy.Acquire(context.Background(), 1) // only a context can make it fail
	defer r.busy.Release(1)
	i := slices.IndexFunc(r.watches, func(w *Watch) bool { return w.author.Turn == p.author.Turn && w.author.Call == p.author.Call })
	if i < 0 {
		return func() {}, false
	}
	w := &Watch{record: r, author: p.author, prolonged: true}
	r.watches = slices.Insert(r.watches, i, w)
	return sync.OnceFunc(func() { w.End(context.Background()) }), true
}

// CopyEarly makes the first copy in the background, for a caller that expects a watch and has to wait for something else
// first. If stop is called within a moment, nothing is copied. A copy that has begun goes on until the project is closed.
func (p *Project) CopyEarly() (stop func()) {
	home, _ := os.UserHomeDir()
	// The user has yet to agree to work in their whole home directory.
	if !p.record.options.Commands || p.Now().whole || paths.Within(home, p.roots...) {
		return func() {}
	}
	ctx := p.record.lifetime
	wanted, stop := context.WithCancel(ctx)
	p.record.background.Go(func() {
		due := time.After(earlyCopyDelay)
		p.prepare(ctx)
		select {
		case <-due:
		case <-wanted.Done():
		}
		if wanted.Err() == nil && !p.Now().whole {
			_, _ = p.Mark(ctx) // the first watch will try again, and tell the user
		}
	})
	return stop
}

// prepare does the part of a first command's work that writes nothing: it tries the sandbox,
// and reads the state that an earlier session has saved, from which the first copy will start.
func (p *Project) prepare(ctx context.Context) {
	select {
	case <-time.After(prepareDelay):
	case <-ctx.Done():
		return
	}
	r := p.record
	if p.processes.InSandbox() {
		r.background.Go(p.processes.host.TrySandbox)
	}
	if r.claim.dir == "" || r.busy.Acquire(ctx, 1) != nil {
		return
	}
	defer r.busy.Release(1)
	seed := r.claim.seed(r.tree.Key())
	if r.tree.Covers() || seed == (store.Sum{}) || r.contents.Acquire(ctx) != nil {
		return
	}
	defer r.contents.Release()
	_ = r.tree.Preload(seed) // the first copy then does without
}

// explainWait tells the user if the caller is kept waiting by the first copy. Call what it returns when the wait is over.
func (r *record) explainWait() (over func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.options.Commands || r.now.whole {
		return func() {}
	}
	timer := time.AfterFunc(patience, func() {
		r.options.Tell("Copying the project's files, so that what commands do to them can be undone.")
	})
	return func() { timer.Stop() }
}
