package clone

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// filesPerTask splits a large directory among the workers.
const filesPerTask = 256

// Make copies the Tops into Dir, which exists, and fills in the Overlays and Loans. It returns the names of what
// it had no right to read. Past a limit it fails before it has copied anything.
//
// Files keep their times, by which build tools and git's index know that they have not changed.
func (l *Layout) Make(ctx context.Context, options Options) (unreadable []string, err error) {
	s := &survey{Options: options, layout: l}
	defer func() {
		for _, root := range s.roots {
			root.Close()
		}
	}()
	if err := s.walk(ctx, s.visitTops); err != nil {
		return nil, err
	}
	if s.Spare != "" && s.takeSpare(ctx) != nil {
		// It may have files that can't be removed, such as those that a container wrote as root.
		unusable := filepath.Join(l.Dir, "unusable")
		if err := os.Rename(filepath.Join(l.Dir, filesDir), unusable); err != nil {
			return nil, err
		}
		s.Discard(unusable)
		options.Spare, l.Overlays, l.Bytes = "", nil, 0
		return l.Make(ctx, options)
	}
	if l.checkRoom(l.Bytes-s.keptBytes) != nil && s.Reclaim != nil {
		s.Reclaim()
	}
	if err := l.checkRoom(l.Bytes - s.keptBytes); err != nil {
		return nil, err
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers())
	for _, f := range s.folders {
		if len(f.files) == 0 && !f.exists {
			group.Go(func() error { return os.MkdirAll(l.path(f.name), 0o700) })
		}
		for files := range slices.Chunk(f.files, filesPerTask) {
			group.Go(func() error { return s.copyFiles(ctx, f, files) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := s.finishRepositories(); err != nil {
		return nil, err
	}
	// Directories get their modes last, and the deepest first, since some forbid writing.
	for _, f := range slices.Backward(s.folders) {
		path := l.path(f.name)
		if f.exists {
			if now, err := os.Lstat(path); err == nil && now.Mode() == f.info.Mode() && now.ModTime().Equal(f.info.ModTime()) {
				continue
			}
		}
		if err := errors.Join(os.Chtimes(path, time.Time{}, f.info.ModTime()), os.Chmod(path, f.info.Mode())); err != nil {
			return nil, err
		}
	}
	slices.Sort(s.unreadable)
	return s.unreadable, writeStamps(l.Dir, s.stamps)
}

// copyFiles copies some of a folder's files. One that has gone since the survey is left out.
func (s *survey) copyFiles(ctx context.Context, f *folder, files []fs.FileInfo) error {
	dir := s.layout.path(f.name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	to, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer to.Close()
	from, err := f.root.OpenRoot(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer from.Close()

	for _, info := range files {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if info.Mode().IsRegular() {
			err = s.copyFile(from, to, info.Name())
		} else {
			err = s.copyLink(from, to, info.Name())
		}
		switch {
		case errors.Is(err, fs.ErrPermission):
			s.noteUnreadable(filepath.Join(f.name, info.Name()))
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	return nil
}

func (s *survey) copyLink(from, to *os.Root, name string) error {
	target, err := from.Readlink(name)
	if err != nil {
		return err
	}
	if !s.layout.Mounted && filepath.IsAbs(target) { // it would lead back to the original
		target = s.layout.Locate(s.From.Name(filepath.Clean(target)))
	}
	return to.Symlink(target, name)
}

func (s *survey) copyFile(from, to *os.Root, name string) error {
	source, err := from.OpenFile(name, readFlags, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	settled := time.Now().Add(-tick).UnixNano()
	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if cloneFile(source, to, name) {
		return nil
	}
	file, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|noWait, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, source, info.Size()) // Linux clones it, where the file system can
	if errors.Is(err, io.EOF) {
		err = nil // it has shrunk since
	}
	if err := errors.Join(err, file.Chmod(info.Mode().Perm()), file.Close(), to.Chtimes(name, time.Time{}, info.ModTime())); err != nil {
		return err
	}
	copied, err := to.Lstat(name)
	if err != nil {
		return err
	}
	if stamp, valid := stampOf(info, copied); valid && stamp.Source.Changed < settled {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stamps = append(s.stamps, stamp)
	}
	return nil
}
