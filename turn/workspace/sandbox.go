package workspace

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/secret"
	"github.com/acpagent/acp-agent/turn/workspace/internal/process"
	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

// ProcessOptions say what the programs that a [Project] starts are given, and what they are kept from.
// Every field is optional. The functions are called anew for each program and path, from any goroutine.
type ProcessOptions struct {
	// Environ returns the programs' environment. The default is this
	// process's, without the agent's settings and the usual variables for model keys.
	Environ func() []string
	Sandbox Sandbox
	// Rules returns the user's rules as they stand.
	Rules func() Rules
	// InSandbox reports whether the session's commands now run [Sandboxed].
	// While they do, [Project.Resolve] and [LookOnly] programs see the files that they see.
	InSandbox func() bool
	// Search is called before a program starts, so that the caller learns of the credentials that it could come upon:
	// those in the directories that its line names from where it starts, in dirs, and anywhere below trees.
	Search func(ctx context.Context, start, line string, dirs, trees []string)
	// Configs lists package managers' configs whose credentials [Sandboxed] programs don't get,
	// besides the user's own and those in and above each root.
	Configs func() []string
	// CheckMasks refuses a write that takes files from one text to another, if that puts a mask in the place of a secret.
	CheckMasks func(before, after string) error
}

// Sandbox names what confined programs are kept from, besides the user's credential stores and what the user's rules deny.
// A relative path starts at this process's working directory. A missing path that a program could create
// is made first, as an empty directory.
type Sandbox struct {
	// Hidden are paths that they can neither read nor change, such as the agent's config and data directories.
	Hidden []string
	// ReadOnly are paths that they can read but not change, even inside a root or a hidden directory.
	ReadOnly []string
}

// Rules are the part of the user's rules that the sandbox must know before a program starts.
type Rules struct {
	// DenyRead, DenyWrite and AllowRead are the patterns of those rules, in the syntax of
	// github.com/bmatcuk/doublestar. Each is absolute or starts with "**/".
	DenyRead, DenyWrite, AllowRead []string
	// AllowEnv names the variables whose credentials confined programs get, and DenyEnv those that no program gets.
	// A star stands for any text.
	AllowEnv, DenyEnv []string
	// LocalPorts are the ports of the host's localhost that a rule allows by number, and none denies.
	LocalPorts []uint16
	// Incomplete is set if there are rules that can't be put this way, and that the sandbox therefore doesn't enforce.
	Incomplete bool
}

// processes is the part of a [Project] that runs programs. Its options are all set, and their paths are absolute.
type processes struct {
	ProcessOptions
	host     *process.Host
	listings *sandbox.Listings
}

func newProcesses(options ProcessOptions) (processes, error) {
	if options.Environ == nil {
		options.Environ = secret.Set{}.Environ
	}
	if options.Rules == nil {
		options.Rules = func() Rules { return Rules{} }
	}
	if options.Configs == nil {
		options.Configs = func() []string { return nil }
	}
	if options.InSandbox == nil {
		options.InSandbox = func() bool { return false }
	}
	for _, list := range []*[]string{&options.Sandbox.Hidden, &options.Sandbox.ReadOnly} {
		var absolute []string
		for _, path := range *list {
			if path == "" { // which would mean the working directory
				continue
			}
			full, err := filepath.Abs(path)
			if err != nil {
				return processes{}, fmt.Errorf("locating %s: %w", path, err)
			}
			absolute = append(absolute, full)
		}
		*list = absolute
	}
	return processes{ProcessOptions: options, host: process.NewHost(), listings: &sandbox.Listings{}}, nil
}

// policy is what a confined program may touch now.
func (p *Project) policy(confinement Confinement) sandbox.Policy {
	guarded, rules := p.processes.Sandbox, p.Rules()
	roots := make([]string, len(p.roots))
	for i, root := range p.roots {
		roots[i] = p.layout.Name(root)
	}
	if confinement == Sandboxed && p.layout == nil { // in a copy nothing is the only one
		guarded.ReadOnly = slices.Concat(guarded.ReadOnly, p.Unkept())
	}
	session := strings.TrimPrefix(p.record.options.Session, copyClaimPrefix) // downloads outlast a copy
	return sandbox.Policy{
		Roots: roots, Copy: p.layout, Hidden: guarded.Hidden, ReadOnly: guarded.ReadOnly,
		DenyRead: rules.DenyRead, DenyWrite: rules.DenyWrite, AllowRead: rules.AllowRead, Listings: p.processes.listings,
		LookOnly: confinement != Sandboxed,
		Kept:     sandbox.Kept{Dir: keptDir(p.record.options.Dir), Project: roots[0], Session: session},
	}
}

// keptDir returns the part of an [Options.Dir] that has what commands have downloaded.
func keptDir(dir string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, "downloads")
}

// Rules returns the user's rules that a program would be confined by now.
func (p *Project) Rules() Rules { return p.processes.Rules() }

// SandboxAvailable returns nil if this system has the sandbox, or else why it hasn't.
// The first call finds out by entering one in a child process.
func SandboxAvailable() error { return sandbox.Available() }

// SandboxInDoubt reports whether the system shows a sign that it may lack the sandbox. Unlike [SandboxAvailable], it is quick.
func SandboxInDoubt() bool { return sandbox.InDoubt() }

// CanConfine returns nil if programs can be [LookOnly] and [Sandboxed] in this project, or else why they can't.
func (p *Project) CanConfine() error {
	if p.processes.InSandbox() {
		p.processes.host.TrySandbox()
	}
	err := p.policy(Sandboxed).Check()
	if err == nil && p.layout != nil && !p.layout.Mounted {
		return errors.New("the private copy was made without it")
	}
	return err
}

// Localhost is the network of a project's [Sandboxed] programs, which has a loopback interface and nothing else.
// Two values are equal if they are the same network: a sandbox that was killed comes back with a new one.
type Localhost interface {
	// Listen accepts TCP connections from the programs.
	Listen(ctx context.Context, address netip.AddrPort) (net.Listener, error)
	// Dial connects to one of the programs.
	Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error)
}

// Localhost returns the network that the next [Sandboxed] program will have. It starts the sandbox if need be.
func (p *Project) Localhost(ctx context.Context) (Localhost, error) {
	policy := p.policy(Sandboxed)
	policy.SearchPath = process.Spec{Env: p.environ(ctx)}.SearchPath() // for the sandbox to know which package managers there are
	shared, err := p.processes.host.Sandbox(policy)
	if err != nil {
		return nil, err
	}
	return shared, nil
}

// OwnServer returns the way to the [Sandboxed] program that listens on a TCP port, or nil
// if none does or the session's commands don't run in the sandbox now. It starts nothing.
func (p *Project) OwnServer(port uint16) func(context.Context) (net.Conn, error) {
	shared := p.processes.host.Running()
	if shared == nil || !p.processes.InSandbox() {
		return nil
	}
	address, found := shared.Listener(port)
	if !found {
		return nil
	}
	return func(ctx context.Context) (net.Conn, error) { return shared.Dial(ctx, address) }
}

// HostListens reports whether anything listens on a TCP port outside the sandbox.
// It connects to nothing, and is false on a system that has no sandbox.
func HostListens(port uint16) bool { return process.Listens(port) }
