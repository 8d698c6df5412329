package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// layer is a mount with its source in hand, taken before anything could cover that.
type layer struct {
	path    string
	kind    mountKind
	tree    *os.File // a detached copy of the source; nil for an empty directory
	isDir   bool
	content []byte // of a stripped file
}

// mountAll gives the calling thread a view of the files of its own. It takes a copy of each mount's source while
// the host's files are all in view and writable, then makes all of those read-only, and lays the copies over them.
func (p *Plan) mountAll() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	var layers []layer
	for _, m := range slices.Concat(deviceMounts(), p.Mounts) {
		l, err := takeLayer(m)
		if errors.Is(err, fs.ErrNotExist) {
			continue // it has gone since the plan was made
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
		if l.tree != nil {
			defer l.tree.Close()
		}
		layers = append(layers, l)
	}
	for _, path := range p.Pins {
		if err := pin(string(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := restrictMount(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV); err != nil {
		return err
	}
	if err := mountDevices(); err != nil {
		return err
	}
	for _, file := range p.GitFiles {
		path := gitFiles + file.Name
		if err := errors.Join(makeDir(filepath.Dir(path)), os.WriteFile(path, file.Content, 0o444)); err != nil {
			return err
		}
	}
	for _, l := range layers {
		if err := l.attach(); err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
	}
	for _, l := range p.Links {
		// It fails if the link is there already, or lies in a directory that has been left in view.
		_ = errors.Join(makeDir(filepath.Dir(string(l.Path))), os.Symlink(string(l.Target), string(l.Path)))
	}
	// Empty directories stayed open until now, to take the mount points of deeper layers.
	for _, l := range slices.Backward(layers) {
		if err := l.seal(); err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
	}
	return os.Chdir("/") // the old directory is below the new mounts
}

func deviceMounts() []mount {
	var mounts []mount
	for _, name := range []rawPath{"null", "zero", "full", "random", "urandom", "tty"} {
		mounts = append(mounts, mount{Path: "/dev/" + name, Kind: readOnly})
	}
	return mounts
}

// mountDevices gives the command a /dev without disks or the user's terminals.
func mountDevices() error {
	if err := mountEmpty("/dev"); err != nil {
		return fmt.Errorf("/dev: %w", err)
	}
	return errors.Join(
		os.Mkdir("/dev/shm", 0o777), os.Mkdir("/dev/pts", 0o755),
		unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666"),
		os.Symlink("pts/ptmx", "/dev/ptmx"), os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"), os.Symlink("fd/1", "/dev/stdout"), os.Symlink("fd/2", "/dev/stderr"),
	)
}

func takeLayer(m mount) (layer, error) {
	source := string(cmp.Or(m.Source, m.Path))
	if m.Kind == link {
		tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_SYMLINK_NOFOLLOW)
		if err != nil { // and never as a missing source, for which the file would be left unguarded
			return layer{}, fmt.Errorf("its stand-in: %s", err.Error())
		}
		return layer{path: string(m.Path), kind: link, tree: os.NewFile(uintptr(tree), source)}, nil
	}
	info, err := os.Stat(source)
	if err != nil {
		return layer{}, err
	}
	if m.Kind == copyOnWrite {
		_ = refreshOverlay(source) // a stale view is better than none
	}
	l := layer{path: string(m.Path), kind: m.Kind, isDir: info.IsDir(), content: m.Content}
	switch {
	case m.Kind == stripped: // is made once there is a place to write it
	case m.Kind == readOnly:
		l.tree, err = copyTree(source, unix.MOUNT_ATTR_RDONLY)
	case m.Kind == writable, m.Source != "":
		l.tree, err = copyTree(source, 0)
	case l.isDir: // gets an empty one
	case m.Kind == blank:
		l.tree, err = copyTree(os.DevNull, unix.MOUNT_ATTR_RDONLY)
	default:
		l.tree, err = copyTree(os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV) // which can't be opened
	}
	return l, err
}

// copyTree refuses a path with links: a plan's paths had none, so something has swapped it since.
func copyTree(path string, attributes uint64) (*os.File, error) {
	source, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, err
	}
	defer unix.Close(source)
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return nil, err
	}
	if err := restrictMount(tree, "", whole, attributes); err != nil {
		unix.Close(tree)
		return nil, err
	}
	return os.NewFile(uintptr(tree), path), nil
}

// pin mounts a path on itself, since the kernel won't rename or remove a mount
// point. That holds even after a writable layer covers this mount, so the
// command sees no boundary there, and can still move files in and out.
func pin(path string) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// seal closes the empty directory that conceals one of the host's.
func (l layer) seal() error {
	if !l.kind.conceals() || !l.isDir {
		return nil
	}
	if l.kind == denied {
		if err := os.Chmod(l.path, 0); err != nil {
			return err
		}
	}
	return restrictMount(unix.AT_FDCWD, l.path, 0, unix.MOUNT_ATTR_RDONLY)
}

func (l layer) attach() error {
	if _, err := os.Lstat(l.path); err != nil { // another layer covers it
		create := makeFile
		if l.isDir {
			create = makeDir
		}
		if err := create(l.path); err != nil {
			return err
		}
	}
	if l.kind == stripped {
		return mountContent(l.path, l.content)
	}
	if l.tree == nil {
		return mountEmpty(l.path)
	}
	return unix.MoveMount(int(l.tree.Fd()), "", unix.AT_FDCWD, l.path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// mountContent covers a file with one that has no other name. It is made in the command's own /dev.
func mountContent(path string, content []byte) error {
	made, err := os.CreateTemp("/dev", "content")
	if err != nil {
		return err
	}
	defer os.Remove(made.Name())
	_, err = made.Write(content)
	if err := errors.Join(err, made.Close()); err != nil {
		return err
	}
	tree, err := copyTree(made.Name(), unix.MOUNT_ATTR_RDONLY)
	if err != nil {
		return err
	}
	defer tree.Close()
	return unix.MoveMount(int(tree.Fd()), "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func mountEmpty(dir string) error {
	return unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755")
}

func restrictMount(dir int, path string, flags uint, attributes uint64) error {
	return unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID})
}
