// Package sandbox confines a command to its project: it can write little else,
// and reach neither the network nor the host's services. It works on Linux only.
//
// The owner turns a [Policy] into a [Plan] and starts a process with [Isolate].
// That process calls [Plan.Enter] and then starts the command. When all of it
// has ended, the owner calls [Plan.Sweep].
package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/internal/paths"
)

// Policy says what a command may touch. Its paths are absolute.
type Policy struct {
	// Roots are the directories that it may write in. Their links must be resolved.
	Roots []string
	// Hidden can be neither read nor changed. ReadOnly can be read, even inside
	// a hidden directory, but not changed. One that is missing and that the
	// command could create is made, as an empty directory.
	Hidden, ReadOnly []string
	// LookOnly makes the roots and the caches read-only too. Such a command has no
	// network, shares nothing with others, and can write only to a /tmp of its own.
	LookOnly bool
}

var probeOnce = sync.OnceValue(probe)

// Available returns nil if the whole sandbox works here, or else why it doesn't.
// The first call finds out by entering it in a child process.
func Available() error { return probeOnce() }

// Check returns nil if a command can be confined to the policy here, or else why not.
func (p Policy) Check() error {
	if err := Available(); err != nil {
		return err
	}
	guarded := p.guarded()
	for _, root := range p.Roots {
		if root == "/" {
			return errors.New("the project is the whole file system")
		}
		if paths.Within(root, guarded...) {
			return fmt.Errorf("the project %s lies in a directory that commands may not change", root)
		}
	}
	return nil
}

func (p Policy) guarded() []string { return resolveAll(slices.Concat(p.Hidden, p.ReadOnly)) }

// Plan works out the sandbox for one command, from the files as they are now.
func (p Policy) Plan() (*Plan, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	b := newBuilder(p.guarded())
	if p.LookOnly {
		b.showProject(p.Roots)
	} else {
		b.openProject(p.Roots)
	}
	b.revealHome()
	for _, path := range p.ReadOnly {
		b.guard(filepath.Clean(path), readOnly, makeDir)
	}
	for _, path := range p.Hidden {
		b.guard(filepath.Clean(path), hidden, makeDir)
	}
	return b.finish()
}

// openProject makes the roots and the caches writable, but for what controls git.
func (b *builder) openProject(roots []string) {
	for _, root := range slices.Sorted(slices.Values(roots)) {
		b.allow(root)
	}
	b.allowCaches()
	for _, root := range roots {
		b.allowWorktreeData(root)
	}
	b.showProject(roots)
	for _, root := range roots {
		b.guardRepositories(root)
	}
}

// showProject keeps the roots and their repositories in view, even if they lie under /tmp.
func (b *builder) showProject(roots []string) {
	for _, root := range roots {
		b.reveal(root)
		if repository, found := paths.Repository(root); found {
			b.reveal(repository)
		}
	}
}
