package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// layer is a mount with its source in hand, taken before anything could cover that.
type layer struct {
	path  string
	kind  mountKind
	tree  *os.File // a detached copy of the source; nil for an empty directory
	isDir bool
}

func (p *Plan) mountAll() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	devices, err := takeLayers(deviceMounts())
	if err != nil {
		return err
	}
	layers, err := takeLayers(p.Mounts)
	if err != nil {
		return err
	}
	for _, path := range p.Pins {
		if err := pin(string(path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := restrictMount(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV); err != nil {
		return err
	}
	if err := mountSystemDirs(); err != nil {
		return err
	}
	if err := attachLayers(append(devices, layers...)); err != nil {
		return err
	}
	return os.Chdir("/") // the old directory is below the new mounts
}

func deviceMounts() []mount {
	var mounts []mount
	for _, name := range []rawPath{"null", "zero", "full", "random", "urandom", "tty"} {
		mounts = append(mounts, mount{"/dev/" + name, readOnly})
	}
	return mounts
}

// mountSystemDirs gives the command a /proc of its own processes, and a /dev without disks or the user's terminals.
func mountSystemDirs() error {
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("/proc: %w", err)
	}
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

// takeLayers leaves out what is gone by now.
func takeLayers(mounts []mount) ([]layer, error) {
	var layers []layer
	for _, m := range mounts {
		taken, err := takeLayer(m)
		if err == nil {
			layers = append(layers, taken)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	return layers, nil
}

func takeLayer(m mount) (layer, error) {
	info, err := os.Stat(string(m.Path))
	if err != nil {
		return layer{}, err
	}
	l := layer{path: string(m.Path), kind: m.Kind, isDir: info.IsDir()}
	switch {
	case m.Kind == writable:
		l.tree, err = copyTree(l.path, 0)
	case m.Kind == readOnly:
		l.tree, err = copyTree(l.path, unix.MOUNT_ATTR_RDONLY)
	case m.Kind == hidden && !l.isDir:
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
	return os.NewFile(uintptr(tree), path), restrictMount(tree, "", whole, attributes)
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

func attachLayers(layers []layer) error {
	for _, l := range layers {
		if err := l.attach(); err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
	}
	// Hidden directories stayed writable until now, to take the mount points of deeper layers.
	for _, l := range layers {
		if l.kind != hidden {
			continue
		}
		if err := restrictMount(unix.AT_FDCWD, l.path, 0, unix.MOUNT_ATTR_RDONLY); err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
	}
	return nil
}

func (l layer) attach() error {
	if !exists(l.path) { // an empty directory covers it
		create := makeFile
		if l.isDir {
			create = makeDir
		}
		if err := create(l.path); err != nil {
			return err
		}
	}
	if l.tree == nil {
		return mountEmpty(l.path)
	}
	defer l.tree.Close()
	return unix.MoveMount(int(l.tree.Fd()), "", unix.AT_FDCWD, l.path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func mountEmpty(dir string) error {
	return unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755")
}

func restrictMount(dir int, path string, flags uint, attributes uint64) error {
	return unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: attributes | unix.MOUNT_ATTR_NOSUID})
}
