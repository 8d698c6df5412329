package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/acpagent/acp-agent/internal/paths"
)

// ownPlaces lead programs away from directories of the user's that they could not write to.
// Chromium doesn't start without one for its settings.
var ownPlaces = [...]string{"TMPDIR=/tmp", "XDG_RUNTIME_DIR=/tmp", "CHROME_CONFIG_HOME=/tmp/.config"}

// builder collects a plan. All that is writable must be allowed before anything is guarded.
type builder struct {
	policy      Policy
	storage     *Storage // nil for a command that shares nothing
	plan        Plan
	writable    []string
	guarded     []string        // the policy's hidden and read-only paths and the credential stores, resolved
	gitDirs     map[string]bool // already guarded
	stripped    []StrippedConfig
	gitSettings []string
	attributes  string // lines for git, after the user's own
	err         error
}

func newBuilder(policy Policy, storage *Storage) *builder {
	b := &builder{policy: policy, storage: storage, gitDirs: map[string]bool{}}
	b.plan = Plan{Env: slices.Clone(ownPlaces[:]), Shared: storage != nil && !policy.LookOnly}
	b.plan.Landlock = landlockVersion()
	b.plan.OwnNetwork = storage != nil && policy.LookOnly
	for _, dir := range tempDirs() {
		m := mount{Path: rawPath(dir), Kind: scratch}
		if b.plan.Shared {
			m.Source = rawPath(storage.standIn(dir))
		}
		b.plan.Mounts = append(b.plan.Mounts, m)
	}
	return b
}

func (b *builder) add(path string, kind mountKind) {
	b.plan.Mounts = append(b.plan.Mounts, mount{Path: rawPath(path), Kind: kind})
}

func (b *builder) fail(err error) { b.err = cmp.Or(b.err, err) }

// allow makes a resolved directory writable, unless the policy guards it.
func (b *builder) allow(dir string) {
	if b.mayOpen(dir) {
		b.writable = append(b.writable, dir)
		b.add(dir, writable)
	}
}

// mayOpen reports whether a resolved directory isn't writable yet, and the policy lets it become so.
func (b *builder) mayOpen(dir string) bool {
	isDenied := covers(b.policy.DenyRead, dir) || covers(b.policy.DenyWrite, dir)
	return !isDenied && !paths.Within(dir, b.writable...) && !paths.Within(dir, b.guarded...)
}

// changeable reports whether a resolved path is one that the command could write to.
func (b *builder) changeable(path string) bool {
	name := b.policy.Copy.Name(path)
	return paths.Within(name, b.writable...) && !paths.Within(name, b.guarded...)
}

// reveal keeps a resolved directory readable that the stand-in for /tmp or /run would cover.
func (b *builder) reveal(dir string) {
	covered := slices.ContainsFunc(b.plan.Mounts, func(m mount) bool {
		return (m.Kind == scratch || m.Kind == closed) && string(m.Path) != dir && paths.Within(dir, string(m.Path))
	})
	if covered && !paths.Within(dir, b.writable...) && !paths.Within(dir, b.guarded...) && !covers(b.policy.DenyRead, dir) {
		b.add(dir, readOnly)
	}
}

// guard covers what path leads to, and pins the way there. If that is missing
// and the command could create it, create makes something to cover; nil leaves it.
func (b *builder) guard(path string, kind mountKind, create func(path string) error) {
	target, steps := b.resolve(path)
	file := b.policy.Copy.Locate(target)
	if !exists(file) && create != nil && paths.Within(target, b.writable...) {
		// What this process may not create, the command may not either.
		if err := create(file); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
			b.fail(fmt.Errorf("protecting %s: %w", path, err))
		}
	}
	if exists(file) {
		b.add(target, kind)
	}
	b.pin(steps)
}

// guardInside makes path read-only. What can't be changed anyway gets no
// mount, or a link that a command left could bring a hidden file into view.
func (b *builder) guardInside(path string, create func(path string) error) {
	if target, steps := b.resolve(path); !b.changeable(target) {
		b.pin(steps)
		return
	}
	b.guard(path, readOnly, create)
}

// guardSettings guards a root's files of settings. A mount needs something to cover, so the missing ones are left to the caller.
func (b *builder) guardSettings(root string) {
	for _, name := range paths.SettingsFiles() {
		if path := filepath.Join(root, name); exists(b.policy.Copy.Locate(path)) {
			b.guardInside(path, nil)
		}
	}
}

// pin pins those steps on the way to a path that the command could rename or replace.
func (b *builder) pin(steps []string) {
	for _, step := range steps {
		if paths.Within(filepath.Dir(step), b.writable...) {
			b.plan.Pins = append(b.plan.Pins, rawPath(step))
		}
	}
}

func makeDir(path string) error { return os.MkdirAll(path, 0o700) }

func makeFile(path string) error {
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}
