// Package process starts programs so that they, and all that they start, end
// with their owner, even if the owner is killed.
//
// On Unix each tree has a supervisor: this executable, run again in a session
// of its own and entered from an init function. On Windows it has a Job Object.
package process

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/sandbox"
)

// Spec says what to start.
type Spec struct {
	// Path is the program. A bare name is looked up in PATH: on Unix in Env's, if it has one.
	Path string
	// Args don't include the program's name.
	Args []string
	// Env is the whole environment; of two entries for a name the later wins. Nil means Environ(nil).
	Env []string
	// Dir is the working directory. It defaults to this process's, or in a sandbox to "/".
	Dir string
	// Stdin, Stdout and Stderr default to the null device. The caller may close them once Start returns.
	Stdin, Stdout, Stderr *os.File
	// ExtraFiles are the program's descriptors from 3 on, eight at most. Windows has none.
	ExtraFiles []*os.File
	// Terminal makes Stdin, which must be a terminal, the controlling one of a new session. Windows has none.
	Terminal bool
	// Sandbox, if set, confines the tree. Where it can't, Start fails.
	Sandbox *sandbox.Policy
}

// Tree is a running program and all its descendants. Its methods may be called
// concurrently. It holds nothing once it is gone, so Stop is then optional.
type Tree struct {
	exited, gone chan struct{}
	exit         history.Exit
	leftRunning  bool

	stopOnce sync.Once
	stop     func() // ends the tree, and returns when gone is closed
}

// Start starts a program. If there is none such, the error wraps [os/exec.ErrNotFound].
func Start(spec Spec) (*Tree, error) {
	if spec.Env == nil {
		spec.Env = Environ(nil)
	}
	var plan *sandbox.Plan
	if spec.Sandbox != nil {
		var err error
		if plan, err = spec.Sandbox.Plan(); err != nil {
			return nil, fmt.Errorf("preparing the sandbox: %w", err)
		}
		spec.Env = slices.Concat(spec.Env, plan.Env)
	}
	tree := &Tree{exited: make(chan struct{}), gone: make(chan struct{})}
	if err := tree.start(spec, plan); err != nil {
		return nil, fmt.Errorf("starting %s: %w", spec.Path, err)
	}
	return tree, nil
}

// Exited is closed when the main process has ended.
func (t *Tree) Exited() <-chan struct{} { return t.exited }

// Exit waits for the main process and returns how it ended.
func (t *Tree) Exit() history.Exit {
	<-t.exited
	return t.exit
}

// LeftRunning waits for the main process and reports whether any descendant outlived it.
func (t *Tree) LeftRunning() bool {
	<-t.exited
	return t.leftRunning
}

// Gone is closed, after Exited, when the whole tree has ended.
func (t *Tree) Gone() <-chan struct{} { return t.gone }

// Stop ends the tree and waits until it is gone. On Unix it sends SIGTERM, and
// half a second later SIGKILL to what is left.
func (t *Tree) Stop() { t.stopOnce.Do(t.stop) }

func (t *Tree) setExit(exit history.Exit, leftRunning bool) {
	t.exit, t.leftRunning = exit, leftRunning
	close(t.exited)
}
