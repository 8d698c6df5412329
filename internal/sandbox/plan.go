package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/acpagent/acp-agent/internal/paths"
)

// Plan is the sandbox of one command. It travels to the confined process as JSON.
type Plan struct {
	// Mounts are laid over a read-only view of the host, parents first.
	Mounts []mount
	// Pins can't be renamed, replaced or removed, so that no guarded path can be swapped.
	Pins []rawPath
	// Env must be added to the command's environment.
	Env []string `json:"-"`

	forbidden []string // missing files that must stay so
}

type mount struct {
	Path rawPath
	Kind mountKind
}

// mountKind is what shows at a path. Of two at one path, the greater wins.
type mountKind int

const (
	scratch mountKind = iota // an empty directory that ends with the command
	writable
	readOnly
	hidden
)

// rawPath survives JSON even if it isn't UTF-8.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(p)), nil }

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(string(text))
	*p = rawPath(path)
	return err
}

// Sweep removes what the command was not to create but no mount could keep it from creating.
func (p *Plan) Sweep() {
	for _, path := range p.forbidden {
		_ = os.Remove(path) // almost always there is none
	}
}

// builder collects a plan. All that is writable must be allowed before anything is guarded.
type builder struct {
	plan     Plan
	writable []string
	guarded  []string        // the policy's hidden and read-only paths, resolved
	gitDirs  map[string]bool // already guarded
	err      error
}

func newBuilder(guarded []string) *builder {
	b := &builder{plan: Plan{Env: []string{"TMPDIR=/tmp"}}, guarded: guarded, gitDirs: map[string]bool{}}
	for _, dir := range resolveAll([]string{"/tmp", "/var/tmp"}) {
		if exists(dir) {
			b.add(dir, scratch)
		}
	}
	return b
}

func (b *builder) add(path string, kind mountKind) {
	b.plan.Mounts = append(b.plan.Mounts, mount{rawPath(path), kind})
}

// allow makes a resolved directory writable, unless the policy guards it.
func (b *builder) allow(dir string) {
	if !paths.Within(dir, b.writable...) && !paths.Within(dir, b.guarded...) {
		b.writable = append(b.writable, dir)
		b.add(dir, writable)
	}
}

// changeable reports whether a resolved path is one that the command could write to.
func (b *builder) changeable(path string) bool {
	return paths.Within(path, b.writable...) && !paths.Within(path, b.guarded...)
}

// reveal keeps a resolved directory readable that a scratch directory would cover.
func (b *builder) reveal(dir string) {
	covered := slices.ContainsFunc(b.plan.Mounts, func(m mount) bool {
		return m.Kind == scratch && string(m.Path) != dir && paths.Within(dir, string(m.Path))
	})
	if covered && !paths.Within(dir, b.writable...) && !paths.Within(dir, b.guarded...) {
		b.add(dir, readOnly)
	}
}

// guard covers what path leads to, and pins the way there. If that is missing
// and the command could create it, create makes something to cover; nil leaves it.
func (b *builder) guard(path string, kind mountKind, create func(path string) error) {
	target, steps := resolve(path)
	if !exists(target) && create != nil && paths.Within(target, b.writable...) {
		// What this process may not create, the command may not either.
		if err := create(target); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
			b.err = cmp.Or(b.err, fmt.Errorf("protecting %s: %w", path, err))
		}
	}
	if exists(target) {
		b.add(target, kind)
	}
	b.pin(steps)
}

func (b *builder) pin(steps []string) {
	for _, step := range steps {
		if paths.Within(filepath.Dir(step), b.writable...) {
			b.plan.Pins = append(b.plan.Pins, rawPath(step))
		}
	}
}

func (b *builder) finish() (*Plan, error) {
	if b.err != nil {
		return nil, b.err
	}
	slices.SortFunc(b.plan.Mounts, func(x, y mount) int { return cmp.Or(cmp.Compare(x.Path, y.Path), cmp.Compare(x.Kind, y.Kind)) })
	slices.Sort(b.plan.Pins)
	b.plan.Mounts, b.plan.Pins = slices.Compact(b.plan.Mounts), slices.Compact(b.plan.Pins)
	return &b.plan, nil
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
