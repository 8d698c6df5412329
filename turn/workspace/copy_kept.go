package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/atomicfile"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/clone"
	"github.com/acpagent/acp-agent/turn/workspace/internal/process"
	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
)

// The copies that sessions work in lie in copiesDir of [Options.Dir], each in a directory with its session's id.
// That has the copy only once it has a manifest, and keeps it for as long as it has work that the project lacks.
// A session whose copy had none is left with a mark, so that it gets a new copy when it goes on.
const (
	copiesDir    = "private-copies"
	manifestFile = "manifest.json"
	// openFile is in a copy from when a session opens it to work there, until it is next closed.
	openFile       = "open"
	isolatedSuffix = ".isolated"
	trashPrefix    = "removed-"
	// copyClaimPrefix makes a session's id that of its copy's claim, which ends with the copy.
	copyClaimPrefix = "copy-"

	// MaxCopies is how many sessions can have a copy at a time.
	MaxCopies = 50
	// copyWait is how long the last process that used a copy is given to end.
	copyWait = 3 * time.Second
)

// ErrNoCopy is the error for a session that has no private copy.
var ErrNoCopy = errors.New("it has no private copy with work to apply")

// manifest is what a later process needs to know of a copy. It is stored as JSON.
type manifest struct {
	Session string
	// Cwd and Skip are the original's.
	Cwd    string
	Skip   []string
	Layout *clone.Layout
	Made   time.Time
	// Base is the saved tree of the copy when it was made, and Original that of the original's Roots.
	Base, Original []byte
	Roots          []string
	// Tips are the objects that its refs named then.
	Tips []string `json:",omitempty"`
	// Moves are how the base has moved since, oldest first.
	Moves []baseMove `json:",omitempty"`
	// Conflicted is set from a merge that met a conflict, until the project's changes are brought into the copy.
	Conflicted bool `json:",omitempty"`
}

func copyDir(dir, session string) string {
	if filepath.Base(session) != session || !filepath.IsLocal(session) {
		session = paths.Key(session)
	}
	return filepath.Join(dir, copiesDir, session)
}

func readManifest(dir string) (*manifest, error) {
	encoded, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoCopy
	}
	if err != nil {
		return nil, err
	}
	var m manifest
	if json.Unmarshal(encoded, &m) != nil || m.Layout == nil || len(m.Base) != len(store.Sum{}) || len(m.Roots) == 0 {
		return nil, fmt.Errorf("the description of its private copy is damaged; the files are in %s", dir)
	}
	m.Layout.Dir, err = filepath.EvalSymlinks(dir)
	return &m, err
}

func (m *manifest) encode() []byte {
	encoded, _ := json.Marshal(m) // it has nothing that can't be encoded
	return encoded
}

func (m *manifest) save() error {
	return atomicfile.Write(filepath.Join(m.Layout.Dir, manifestFile), m.encode(), 0o600)
}

// Kept describes a copy that a session works in.
type Kept struct {
	Session, Cwd string
	Made         time.Time
}

// KeptCopies lists the copies in dir, which is an [Options.Dir], newest first. One that is damaged has only its Session.
func KeptCopies(dir string) []Kept {
	if dir == "" {
		return nil
	}
	var all []Kept
	entries, _ := os.ReadDir(filepath.Join(dir, copiesDir)) // without it there are none
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		switch m, err := readManifest(copyDir(dir, entry.Name())); {
		case err == nil:
			all = append(all, Kept{Session: m.Session, Cwd: m.Cwd, Made: m.Made})
		case !errors.Is(err, ErrNoCopy):
			all = append(all, Kept{Session: entry.Name()})
		}
	}
	slices.SortFunc(all, func(a, b Kept) int { return b.Made.Compare(a.Made) })
	return all
}

// CloseLeftCopies closes the copies in dir that a killed process has left open, which removes those that have no work.
// An editor that quits may well kill its agent. A copy that can't be opened stays as it is.
func CloseLeftCopies(ctx context.Context, dir string) {
	for _, kept := range KeptCopies(dir) {
		copied := copyDir(dir, kept.Session)
		if _, err := os.Lstat(filepath.Join(copied, openFile)); err != nil || kept.Cwd == "" || !isUnused(copied) {
			continue
		}
		project, err := Open(Options{Cwd: kept.Cwd, Session: kept.Session, Dir: dir})
		if err != nil {
			continue
		}
		if c, err := project.reopen(ctx, kept.Session, false); err == nil {
			c.Close()
		}
		project.Close()
	}
}

// HasCopy reports whether a session has a copy in dir, which is an [Options.Dir]. Such a session must not be pruned.
func HasCopy(dir, session string) bool {
	_, err := os.Lstat(filepath.Join(copyDir(dir, session), manifestFile))
	return dir != "" && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}

// SessionCopy returns the copy that the project's session works in, which the caller must close. If it has none it gets one,
// provided that it had one before or is to be isolated now. Otherwise the result is nil.
//
// Unlike a throwaway, this copy keeps its record as the project does, and lasts until it is merged or forgotten.
func (p *Project) SessionCopy(ctx context.Context, isolate bool) (*Copy, error) {
	options := p.record.options
	if options.Dir == "" {
		if isolate {
			return nil, errors.New("a session in a private copy must be stored, or its work would end with it; turn retain_history on")
		}
		return nil, nil
	}
	dir := copyDir(options.Dir, options.Session)
	if HasCopy(options.Dir, options.Session) {
		return p.reopen(ctx, options.Session, true)
	}
	if _, err := os.Lstat(dir + isolatedSuffix); err != nil && !isolate {
		return nil, nil
	}
	CloseLeftCopies(ctx, options.Dir)
	if len(KeptCopies(options.Dir)) >= MaxCopies {
		return nil, fmt.Errorf("%d sessions have a private copy, which is the limit; apply or delete some of them", MaxCopies)
	}
	sweepCopies(options.Dir)
	err := errors.Join(clone.Remove(dir), os.MkdirAll(dir, 0o700))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("the project can't be copied: %w", err)
	}

	// The original's state tells the sums of most files, so that the copy's need not be read.
	var c *Copy
	group, copying := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		c, err = p.copyTo(copying, dir, p.copyOptions(options.Session))
		return err
	})
	group.Go(func() error {
		_, _ = p.Mark(copying) // without it, all of them are read
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := c.keep(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("the project can't be copied: %w", err)
	}
	return c, nil
}

// Reachable returns those of a log's changes that the project can still show or restore.
// That leaves out what was done in a private copy that has been removed since.
func (p *Project) Reachable(changes []history.FileChange) []history.FileChange {
	dir := p.record.options.Dir
	if dir == "" {
		return changes
	}
	copies, _ := paths.Resolve(p.cwd, filepath.Join(dir, copiesDir)) // a loop of links leads to no copy
	return slices.DeleteFunc(slices.Clone(changes), func(c history.FileChange) bool {
		return paths.Within(c.Path, copies) && p.layout.Name(c.Path) == c.Path
	})
}

// copyOptions are those of the record of a session's copy, which shares the original's store.
func (p *Project) copyOptions(session string) Options {
	options := p.record.options
	options.Session = copyClaimPrefix + session
	return options
}

// keep notes the state that a new copy starts from, and makes it outlast this process.
func (c *Copy) keep(ctx context.Context) error {
	r, original := c.record, c.original.record
	m := &manifest{Session: original.options.Session, Cwd: c.cwd, Layout: c.layout, Made: time.Now(), Roots: original.roots}
	m.Tips = c.tips()
	if r.options.Skip != nil {
		m.Skip = r.options.Skip()
	}
	var sums []store.Sum
	need := func(sum store.Sum) { sums = append(sums, sum) }
	if original.tree.Covers() {
		err := original.withStore(ctx, func() error {
			sum, err := original.tree.Save()
			m.Original = sum[:]
			original.tree.Keep(need)
			return errors.Join(err, original.contents.Flush())
		})
		if err != nil {
			return err
		}
	}
	err := r.withStore(ctx, func() error {
		base := r.tree // as a rule it covers the same, and then the session's first command finds its work done
		if tops := c.topPaths(); !slices.Equal(tops, r.roots) || !r.options.Commands {
			base = r.newTree(tops)
		}
		if err := base.CoverCopy(ctx, original.tree, c.layout.Name); err != nil {
			return err
		}
		sum, err := base.Save()
		m.Base = sum[:]
		base.Keep(need)
		r.claim.need(r.contents, sums...)
		return err
	})
	original.useStore(maxStoreBytes) // its image of the files is of no use to a session that works in the copy
	if err == nil {
		err = errors.Join(os.WriteFile(c.layout.Dir+isolatedSuffix, nil, 0o600), c.noteOpen(), m.save())
	}
	if err == nil {
		err = c.holder.Discard("")
	}
	if err == nil {
		c.manifest = m
	}
	return err
}

func (c *Copy) noteOpen() error {
	return os.WriteFile(filepath.Join(c.layout.Dir, openFile), nil, 0o600)
}

func sumFrom(stored []byte) (sum store.Sum) {
	copy(sum[:], stored)
	return sum
}

func (c *Copy) topPaths() []string {
	var tops []string
	for _, top := range c.layout.Tops {
		tops = append(tops, c.layout.Locate(top))
	}
	return tops
}

// OpenCopy returns the copy that a session has left of this project, for [Copy.Work] and [Copy.Merge].
// It starts no programs, and the caller must close it. It fails with [ErrNoCopy], or if the copy is in use.
func (p *Project) OpenCopy(ctx context.Context, session string) (*Copy, error) {
	r := p.record
	if !HasCopy(cmp.Or(r.options.Dir, r.options.StoredDir), session) {
		return nil, ErrNoCopy
	}
	if r.options.Dir != "" {
		return p.reopen(ctx, session, false)
	}
	// A merge needs a store with a name. So it is done as the other session's, into this one's log, and undo reads that store too.
	options := r.options
	options.Dir, options.Session, options.Commands = options.StoredDir, session, false
	stored, err := Open(options)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	r.borrowed = append(r.borrowed, stored)
	r.mu.Unlock()
	return stored.reopen(ctx, session, false)
}

func (p *Project) reopen(ctx context.Context, session string, toWorkIn bool) (_ *Copy, err error) {
	dir := copyDir(p.record.options.Dir, session)
	c := &Copy{original: p, lock: flock.New(filepath.Join(dir, copyLockFile))}
	waiting, stop := context.WithTimeout(ctx, copyWait)
	defer stop()
	switch _, err := c.lock.TryLockContext(waiting, 20*time.Millisecond); {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, ErrNoCopy
	case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		return nil, errors.New("its private copy is in use by another process; wait for that, or close the session there")
	case err != nil:
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	m, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(p.roots, func(root string) bool { return !m.Layout.Holds(root) }) {
		return nil, fmt.Errorf("its work is in a private copy of %s, and can't go on or be applied elsewhere", m.Cwd)
	}
	if toWorkIn && m.Layout.Mounted {
		if c.holder, err = process.StartHolder(true); err != nil {
			return nil, fmt.Errorf("its private copy needs the sandbox, and can only be applied without: %w", err)
		}
	}
	if err := c.open(m.Layout, p.copyOptions(session), m.Roots[0]); err != nil {
		return nil, err
	}
	c.manifest = m
	if toWorkIn {
		_ = c.noteOpen() // a full disk must not keep anybody from their work
	}
	return c, nil
}

// isSpent reports whether nothing would be lost with the copy. In doubt it says no.
func (c *Copy) isSpent() bool {
	k, err := c.compare(context.Background())
	return err == nil && len(k.work()) == 0 && len(k.unseen) == 0 && len(c.newRefs()) == 0
}

// retire ends a session's use of its copy, and reports whether it could.
func (c *Copy) retire() bool {
	dir := c.layout.Dir
	if slices.ContainsFunc(c.manifest.Moves, func(move baseMove) bool { return move.Merged && !move.Undone }) {
		_ = os.Remove(dir + isolatedSuffix) // the session goes on where its work now is
	}
	if os.Remove(filepath.Join(dir, manifestFile)) != nil {
		return false
	}
	for _, suffix := range []string{lockSuffix, stateSuffix, needsSuffix} {
		_ = os.Remove(c.record.claim.path(suffix)) // the store's next collection frees what only the copy needed
	}
	return true
}

// discard removes a retired copy or a spare of dir, which is an [Options.Dir]. It does so in the background,
// since the files may be many and nobody needs to wait. If that fails, the next copy sweeps it.
func discard(dir, path string) {
	trash := newTrash(dir)
	if holder, err := process.StartOrphan(); err == nil {
		_ = errors.Join(holder.Discard(trash), os.Rename(path, trash))
		holder.Close()
	}
}

// newTrash returns a free path in dir, for something that is to be removed.
func newTrash(dir string) string {
	_ = os.MkdirAll(filepath.Join(dir, copiesDir), 0o700) // the user may have removed it to make room
	return filepath.Join(dir, copiesDir, trashPrefix+rand.Text())
}

// sweepCopies removes what is left of copies that were being made or removed when the machine stopped.
func sweepCopies(dir string) {
	entries, _ := os.ReadDir(filepath.Join(dir, copiesDir))
	var left []string
	for _, entry := range entries {
		if entry.IsDir() && !HasCopy(dir, entry.Name()) {
			left = append(left, copyDir(dir, entry.Name()))
		}
	}
	removeAbandoned(left)
}

// forgetCopies removes the copies and spares of sessions, and returns the ids of the claims that those had.
func forgetCopies(dir string, sessions []string) (claims []string, err error) {
	err = removeSpares(dir, func(s spare) bool { return slices.ContainsFunc(sessions, s.wasLeftBy) })
	for _, session := range sessions {
		copied := copyDir(dir, session)
		if _, missing := os.Lstat(copied); missing == nil {
			claims = append(claims, copyClaimPrefix+session)
		}
		err = errors.Join(err, os.RemoveAll(filepath.Join(copied, manifestFile)), clone.Remove(copied), os.RemoveAll(copied+isolatedSuffix))
	}
	return claims, err
}
