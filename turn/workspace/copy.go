package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/wording"
	"github.com/acpagent/acp-agent/turn/workspace/internal/clone"
	"github.com/acpagent/acp-agent/turn/workspace/internal/process"
)

const (
	throwawayPrefix = "acp-agent-copy-"
	// copyLockFile is locked by the process that uses a copy.
	copyLockFile = "lock"
)

// Copy is a private copy of a project: of its uncommitted work and ignored files too, and of the rest of the repository
// that a root lies in. It has its own HEAD, index and refs, and in the sandbox its own /tmp and localhost.
//
// Its Project goes by the original's names, and resolves them to the copy's files. Where there is a sandbox,
// every program that it starts sees the copy at the original's path. [Copy.Differences] says if that isn't so.
type Copy struct {
	*Project
	original   *Project
	holder     *process.Holder
	lock       *flock.Flock
	unreadable []string
	// manifest is nil for a throwaway.
	manifest *manifest
}

// Copy returns a throwaway copy of the files as they are on disk now, which the caller must close.
// It is removed then, or when this process is killed. Nothing that happens in it is on record.
func (p *Project) Copy(ctx context.Context) (*Copy, error) {
	tops := p.tops()
	parents := []string{os.TempDir()}
	if runtime.GOOS == "linux" {
		parents = []string{"/tmp", "/var/tmp"} // which no sandbox shows
	}
	for _, parent := range parents {
		parent, err := filepath.EvalSymlinks(parent)
		if err != nil || paths.Within(parent, tops...) {
			continue
		}
		abandoned, _ := filepath.Glob(filepath.Join(parent, throwawayPrefix+"*"))
		removeAbandoned(abandoned)
		dir, err := os.MkdirTemp(parent, throwawayPrefix)
		if err != nil {
			return nil, fmt.Errorf("the project can't be copied: %w", err)
		}
		return p.copyTo(ctx, dir, Options{Warn: p.record.options.Warn})
	}
	return nil, errors.New("the project can't be copied: there is no directory for temporary files outside it")
}

// removeAbandoned removes those of the copies that nobody uses. One that is new may not be locked yet.
func removeAbandoned(dirs []string) {
	for _, dir := range dirs {
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if isUnused(dir) {
			_ = clone.Remove(dir) // it may be another user's
		}
	}
}

// isUnused reports whether no process has the copy in dir open.
func isUnused(dir string) bool {
	lock := flock.New(filepath.Join(dir, copyLockFile))
	defer lock.Close()
	free, _ := lock.TryLock()
	return free
}

// tops returns the names of the directories that a copy is made of: the roots, widened to their repositories.
func (p *Project) tops() []string {
	if p.layout != nil {
		return p.layout.Tops
	}
	home, _ := os.UserHomeDir()
	home, _ = filepath.EvalSymlinks(home)
	var all, tops []string
	for _, root := range p.roots {
		// A repository of the user's dotfiles is not the project's.
		if workTree, found := paths.Repository(root); found && !paths.Within(home, workTree) {
			root = workTree
		}
		all = append(all, root)
	}
	for _, dir := range slices.Sorted(slices.Values(all)) {
		if !paths.Within(dir, tops...) {
			tops = append(tops, dir)
		}
	}
	return tops
}

// copyTo makes a copy in dir, which is new and empty. The options say where its record goes.
// Until its holder is told otherwise, it is a throwaway.
func (p *Project) copyTo(ctx context.Context, dir string, options Options) (_ *Copy, err error) {
	layout := &clone.Layout{Dir: dir, Tops: p.tops(), Mounted: p.CanConfine() == nil}
	c := &Copy{original: p, lock: flock.New(filepath.Join(dir, copyLockFile))}
	if c.holder, err = process.StartHolder(layout.Mounted); err != nil {
		return nil, errors.Join(fmt.Errorf("the project can't be copied: %w", err), os.Remove(dir))
	}
	defer func() {
		if err != nil {
			c.Close()
			err = fmt.Errorf("the project can't be copied: %w", err)
		}
	}()
	if err := errors.Join(c.holder.Discard(dir), c.lock.Lock()); err != nil {
		return nil, err
	}

	what := clone.Options{From: p.layout, Skip: []string{dir}}
	if skip := p.record.options.Skip; skip != nil {
		what.Skip = append(what.Skip, skip()...)
	}
	if stored := p.record.options.Dir; stored != "" {
		what.Reclaim = func() { reclaim(stored) }
	}
	if options.Dir != "" {
		useSpare(&what, options.Dir, layout.Tops)
	}
	if layout.Mounted {
		what.Conceals = p.policy(Sandboxed).Conceals
		what.CanOverlay = func(o clone.Overlay) bool { return c.holder.CanOverlay(dir, o) }
	}
	if c.unreadable, err = layout.Make(ctx, what); err != nil {
		return nil, err
	}
	return c, c.open(layout, options, p.roots[0])
}

// open mounts the copy, if it has a holder, and gives it its Project. That uses the store of the project at storeRoot.
func (c *Copy) open(layout *clone.Layout, options Options, storeRoot string) (err error) {
	p := c.original
	var mounts *process.Holder
	if layout.Mounted && c.holder != nil {
		mounts = c.holder
		if layout.View, err = mounts.Mount(layout); err != nil {
			return fmt.Errorf("mounting the copy: %w", err)
		}
	}
	c.Project = &Project{
		cwd: p.cwd, layout: layout, processes: processes{ProcessOptions: p.processes.ProcessOptions, host: process.NewHostIn(mounts)},
		buffers: &buffers{opened: time.Now(), pairs: make(map[string]pair)}, written: &written{},
	}
	for _, root := range p.roots {
		c.roots = append(c.roots, layout.Locate(p.layout.Name(root)))
	}
	options.Log = cmp.Or(options.Log, history.NewLog(nil, nil))
	c.record = newRecord(options, c.roots)
	c.record.claim = newClaim(options.Dir, storeRoot, options.Session)
	c.record.useStore(maxStoreBytes)
	return nil
}

// Put makes a file of the copy what it is told to be, off the record, whatever was there. The path is a name,
// or a resolved path of the copy or of its original. A mode of [fs.ModeSymlink] makes content a link's target.
func (c *Copy) Put(path string, content []byte, mode fs.FileMode) error {
	return c.within(path, func(root *os.Root, name string) error {
		if err := errors.Join(root.MkdirAll(filepath.Dir(name), newDirPerm), root.RemoveAll(name)); err != nil {
			return err
		}
		if mode.Type() == fs.ModeSymlink {
			return root.Symlink(string(content), name)
		}
		return errors.Join(root.WriteFile(name, content, mode.Perm()), root.Chmod(name, mode.Perm()))
	})
}

// Delete is [Copy.Put] for a file or directory that is not to be there.
func (c *Copy) Delete(path string) error { return c.within(path, (*os.Root).RemoveAll) }

// within calls work with a root that no link can lead out of, and the path's name in that.
func (c *Copy) within(path string, work func(root *os.Root, name string) error) error {
	name := c.layout.Name(c.original.layout.Name(filepath.Clean(path)))
	i := slices.IndexFunc(c.layout.Tops, func(top string) bool { return name != top && paths.Within(name, top) })
	if i < 0 {
		return fmt.Errorf("%s is outside the copy", path)
	}
	top := c.layout.Tops[i]
	root, err := os.OpenRoot(c.layout.View + c.ProgramPath(top))
	if err != nil {
		return err
	}
	defer root.Close()
	return work(root, relativeName(top, name))
}

// Differences says how the copy is not as the original would be, in sentences for the user. Usually it has none.
func (c *Copy) Differences() []string {
	var all []string
	if !c.layout.Mounted {
		all = append(all, fmt.Sprintf("There is no sandbox, so commands find the copy at %s. They share this machine's localhost, "+
			"and whatever names the project's own path, as a virtual environment does, still reaches the original.", c.roots[0]))
	}
	if len(c.unreadable) > 0 {
		names := make([]string, len(c.unreadable))
		for i, name := range c.unreadable {
			names[i] = c.ShortName(name)
		}
		all = append(all, "The copy lacks what can't be read: "+strings.Join(wording.AtMost(names, 5), ", ")+".")
	}
	return all
}

// Close ends all that was started in the copy, and removes it unless it is a session's and has work that the original lacks.
func (c *Copy) Close() {
	spent := false
	if c.Project != nil {
		c.processes.host.Close()
		spent = c.manifest != nil && c.isSpent()
		c.Project.Close()
	}
	if c.manifest != nil {
		_ = os.Remove(filepath.Join(c.layout.Dir, openFile)) // or it is looked at once more
	}
	spent = spent && c.retire()
	_ = c.lock.Unlock() // Windows moves and removes no directory while a file in it is open
	if c.holder != nil {
		c.holder.Close()
	}
	switch {
	case !spent:
	case c.leaveSpare() && len(c.layout.Overlays) == 0:
		_ = clone.Remove(c.layout.Dir) // little is left, and the next copy sweeps that
	default:
		discard(c.record.options.Dir, c.layout.Dir)
	}
}

// Locate returns the path by which this process reaches a name, without following any link.
func (c *Copy) Locate(name string) string { return c.layout.Locate(name) }

// Original returns the project that was copied.
func (c *Copy) Original() *Project { return c.original }

// ProgramPath returns the path by which the project's programs reach a file, given its resolved path or its name.
// It differs from the resolved path only in a [Copy].
func (p *Project) ProgramPath(path string) string {
	name := p.layout.Name(path)
	if p.layout != nil && !p.layout.Mounted {
		return p.layout.Locate(name)
	}
	return name
}
