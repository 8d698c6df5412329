package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/acpagent/acp-agent/internal/ignore"
	"github.com/acpagent/acp-agent/internal/rebuilt"
)

const (
	// maxFiles and maxBytes bound what is copied, which leaves the overlays out.
	maxFiles = 1_000_000
	maxBytes = 16 << 30
	// reserveBytes must stay free on the disk.
	reserveBytes = 512 << 20
	blockBytes   = 4 << 10

	// A directory with this much in it is worth an overlay.
	largeFiles = 500
	largeBytes = 32 << 20
)

// Options say what to copy.
type Options struct {
	// From is the layout of the project, which may be a copy itself.
	From *Layout
	// Skip are names to leave out.
	Skip []string
	// Conceals reports whether commands are kept from reading a name. A repository there is not copied
	// or borrowed from, since a command may have written the .git that points to it.
	Conceals func(name string) bool
	// CanOverlay reports whether an overlay would work. Nil means that none does.
	CanOverlay func(Overlay) bool
	// Spare, if set, is where an earlier copy may have left its files: see [Layout.Leave]. They are used up.
	Spare string
	// Discard must be set with Spare. It takes away what was got from one that can't be used.
	Discard func(path string)
	// Reclaim, if set, is called to free what it can, before a copy is refused for want of room.
	Reclaim func()
}

// folder is one directory to copy.
type folder struct {
	// It is read as path within root, so that no link that is swapped in meanwhile leads out of that.
	root *os.Root
	path string
	// name is where it goes.
	name string
	info fs.FileInfo
	// files are the regular ones and the links that are still to be copied, and exists is set if the directory is there already.
	files  []fs.FileInfo
	exists bool
	// only, if set, picks among all that is below root, by its path there, with slashes.
	only func(path string) bool
	// inGit is set within a git directory. Elsewhere rules are what it inherits, unless it is ignored.
	inGit, ignored bool
	rules          *ignore.Rules
}

// survey finds all that is to be copied, and changes nothing.
type survey struct {
	Options
	ctx   context.Context
	group *errgroup.Group

	mu           sync.Mutex
	layout       *Layout
	roots        []*os.Root
	folders      []*folder
	repositories []repository
	unreadable   []string
	files        int64
	// stamps are those of the files that the copy has so far, and keptBytes is the size of those that it got from a spare.
	stamps    []stamp
	keptBytes int64
}

func workers() int { return min(2*runtime.GOMAXPROCS(0), 16) }

// walk returns when begin has, and all the work that was spread meanwhile.
func (s *survey) walk(ctx context.Context, begin func() error) error {
	s.group, s.ctx = errgroup.WithContext(ctx)
	s.group.SetLimit(workers())
	s.group.Go(begin)
	return s.group.Wait()
}

// spread does work on another goroutine if one is free, and else at once.
func (s *survey) spread(work func() error) error {
	if s.group.TryGo(work) {
		return nil
	}
	return work()
}

func (s *survey) visitTops() error {
	for _, top := range s.layout.Tops {
		path := s.From.Locate(top)
		if err := s.enter(path, &folder{name: top, rules: ignore.Above(path, path)}); err != nil {
			return err
		}
	}
	return nil
}

func (l *Layout) checkRoom(bytes int64) error {
	if free, known := freeBytes(l.Dir); known && free < bytes+reserveBytes {
		return fmt.Errorf("it takes %d MiB, and the disk of %s has %d MiB free, of which %d must stay so",
			bytes>>20, filepath.Dir(l.Dir), free>>20, reserveBytes>>20)
	}
	return nil
}

// enter visits a folder as a root of its own.
func (s *survey) enter(path string, f *folder) error {
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.roots = append(s.roots, root)
	s.mu.Unlock()
	f.root, f.path = root, "."
	if f.info, err = root.Stat("."); err != nil {
		return err
	}
	return s.visit(f)
}

// visit lists a folder, and visits those in it.
func (s *survey) visit(f *folder) error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	entries, err := f.list()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, fs.ErrPermission):
		s.noteUnreadable(f.name)
	case err != nil:
		return err
	}
	has := func(name string) bool {
		return !f.inGit && slices.ContainsFunc(entries, func(e fs.FileInfo) bool { return e.Name() == name })
	}
	source := filepath.Join(f.root.Name(), f.path)
	hasGit := has(".git")
	rules := f.rules.Enter(source, hasGit, has(".gitignore"))
	if hasGit {
		if hasGit, err = s.visitRepository(source, f.name); err != nil {
			return err
		}
	}

	var bytes int64
	var below []*folder
	for _, entry := range entries {
		name := filepath.Join(f.name, entry.Name())
		switch {
		case hasGit && entry.Name() == ".git", slices.Contains(s.Skip, name):
		case f.only != nil && !f.only(filepath.ToSlash(filepath.Join(f.path, entry.Name()))):
		case f.inGit && filepath.Ext(name) == ".lock": // nothing in the copy would release it
		case entry.IsDir():
			child := &folder{root: f.root, path: filepath.Join(f.path, entry.Name()), name: name, info: entry, inGit: f.inGit, only: f.only}
			var admitted bool
			child.rules, admitted = rules.Admit(filepath.Join(source, entry.Name()), true)
			child.ignored = f.ignored || !admitted
			below = append(below, child)
		case entry.Mode().IsRegular(), entry.Mode().Type() == fs.ModeSymlink:
			f.files = append(f.files, entry)
			bytes += onDisk(entry)
		}
	}
	if err := s.add(f, bytes+blockBytes); err != nil {
		return err
	}
	for _, child := range below {
		if err := s.spread(func() error { return s.visitBelow(child) }); err != nil {
			return err
		}
	}
	return nil
}

func onDisk(file fs.FileInfo) int64 { return (file.Size() + blockBytes - 1) / blockBytes * blockBytes }

func (f *folder) list() ([]fs.FileInfo, error) {
	dir, err := f.root.Open(f.path + string(filepath.Separator))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdir(0)
}

// visitBelow is visit for a folder that may get an overlay, or have one already.
func (s *survey) visitBelow(f *folder) error {
	source := filepath.Join(f.root.Name(), f.path)
	overlay := Overlay{Name: f.name}
	inherited := -1
	if s.From != nil {
		inherited = slices.IndexFunc(s.From.Overlays, func(o Overlay) bool { return o.Name == f.name })
	}
	switch {
	case inherited >= 0:
		overlay.Below = append([]string{s.From.Changes(inherited)}, s.From.Overlays[inherited].Below...)
	case s.CanOverlay != nil && f.ignored && !f.inGit && !s.From.Overlaid(f.name) &&
		utf8.ValidString(source) && rebuilt.Is(source) && isLarge(source):
		overlay.Below = []string{source}
	}
	if overlay.Below != nil && s.CanOverlay != nil && s.CanOverlay(overlay) {
		s.mu.Lock()
		s.layout.Overlays = append(s.layout.Overlays, overlay)
		s.mu.Unlock()
		return s.add(f, blockBytes) // empty, to mount on
	}
	if inherited >= 0 {
		return s.enter(s.From.Locate(f.name), f)
	}
	return s.visit(f)
}

func isLarge(dir string) bool {
	var files, bytes int64
	large := func() bool { return files >= largeFiles || bytes >= largeBytes }
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // what can't be read doesn't count
		}
		files++
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
		if large() {
			return fs.SkipAll
		}
		return nil
	})
	return large()
}

func (s *survey) add(f *folder, bytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.folders = append(s.folders, f)
	s.files += int64(len(f.files)) + 1
	s.layout.Bytes += bytes
	switch {
	case s.files > maxFiles:
		return fmt.Errorf("it would have more than %d files, which is the limit", maxFiles)
	case s.layout.Bytes > maxBytes:
		return fmt.Errorf("it would take more than %d MiB, which is the limit", maxBytes>>20)
	}
	return nil
}

func (s *survey) noteUnreadable(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreadable = append(s.unreadable, name)
}
