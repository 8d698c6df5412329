package workspace

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/workspace/internal/loginpath"
	"github.com/acpagent/acp-agent/turn/workspace/internal/process"
	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

// Confinement is how much a program may do. The zero value is the strictest.
type Confinement int

const (
	// LookOnly lets a program read what a Sandboxed one can. It has no network,
	// reaches no other program, and writes only to a /tmp that ends with it.
	LookOnly Confinement = iota
	// Sandboxed lets a program write in the roots, in the session's /tmp, and in overlays on the user's caches.
	// Its network is the [Localhost] that it shares with the project's other Sandboxed programs.
	Sandboxed
	// Unconfined gives a program all the user's rights.
	Unconfined
)

// Command says what to start.
type Command struct {
	// Path is the program. A bare name is looked up in the PATH that the program gets.
	Path string
	// Args don't include the program's name.
	Args []string
	// Dir is the working directory, as the program sees it. The default is the project's.
	Dir string
	// Env is added to the project's environment. Of two entries for a name the later wins.
	Env []string
	// Stdin, Stdout and Stderr default to the null device. The caller may close them once the program has started.
	Stdin, Stdout, Stderr *os.File
	// Terminal makes Stdin, which must be a terminal, the program's controlling one. Windows has none.
	Terminal bool
	// Server marks a program that expects to be ended by SIGTERM, and has nothing of the user's to put back.
	Server bool

	Confinement Confinement
	// Credentials are the names of those that a confined program gets, besides what the rules allow: see [Project.Credential].
	Credentials []string
	// ShowsNoSecrets marks a program that is known to print nothing of a .env file or config, and so needn't wait for [ProcessOptions.Search].
	ShowsNoSecrets bool
	// Cache keeps what a confined program writes in [CacheDir] for the project's next stored session.
	// The program must keep that small, and be able to share it with others of its kind.
	Cache bool
}

// CacheDir is a directory in a confined program's /tmp: see [Command.Cache].
const CacheDir = sandbox.CacheDir

// UserCommand returns the command that runs a line of the user's own settings: in the system's shell, and Unconfined.
func UserCommand(line string) Command {
	if runtime.GOOS == "windows" {
		args := []string{"-NoProfile", "-NonInteractive", "-Command", line}
		return Command{Path: "powershell.exe", Args: args, Confinement: Unconfined}
	}
	return Command{Path: "/bin/sh", Args: []string{"-c", line}, Confinement: Unconfined}
}

// Start starts a program, which ends with all its descendants if the agent does, even by SIGKILL.
// The caller must see it gone, or stop it, before the project is closed. ctx bounds only the start.
//
// The program gets [ProcessOptions.Environ], with the PATH of the user's login shell, which an agent that was
// started from the desktop lacks. That shell is run once, unconfined, before the first program.
//
// A program is never started with less confinement than was asked for: where [Project.CanConfine] fails,
// so does Start. If there is no such program, the error wraps [os/exec.ErrNotFound].
//
// On Unix this executable is run again, to supervise the program and to build its sandbox. An init function takes that
// process over, which it knows by its whole command line: acp-supervisor, acp-sandbox, acp-sandbox-probe, and for
// a [Copy] acp-copy and acp-merge. In any other it does nothing. Other packages' init functions may run first,
// so they should have no side effects.
func (p *Project) Start(ctx context.Context, command Command) (*Process, error) {
	if err := p.Settle(ctx); err != nil {
		return nil, err
	}
	spec := process.Spec{
		Path: command.Path, Args: command.Args, Dir: cmp.Or(command.Dir, p.cwd),
		Env: p.withhold(p.environ(ctx), command), MoreEnv: command.Env,
		Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr, Terminal: command.Terminal,
		Interrupt: !command.Server,
	}
	p.searchCredentials(ctx, command)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if claim := &p.record.claim; claim.dir != "" && command.Confinement != LookOnly && !command.Server {
		spec.Lock = claim.path(stateSuffix) // see Recover
	}
	if command.Confinement != Unconfined {
		if p.layout != nil && !p.layout.Mounted { // a sandbox would show the original
			return nil, fmt.Errorf("starting the sandbox: %w", p.CanConfine())
		}
		spec.Dir = cmp.Or(command.Dir, p.roots[0]) // the sandbox may not show the links that Cwd leads through
		spec.Sandbox = new(p.policy(command.Confinement))
		spec.Sandbox.AllowRead = slices.Concat(spec.Sandbox.AllowRead, command.grantedFiles())
		if command.Confinement == Sandboxed { // no other has a network to use them on
			spec.Sandbox.Configs = p.configs()
		}
		spec.Sandbox.SearchPath = spec.SearchPath()
		spec.Sandbox.Cache = command.Cache
		// A language server must find the packages that the session's commands have installed.
		spec.SeesPackages = p.processes.InSandbox()
	}
	if p.layout != nil {
		spec.Dir = p.ProgramPath(cmp.Or(command.Dir, p.roots[0]))
		if len(p.layout.Overlays) > 0 { // each is a file system of its own
			spec.MoreEnv = append([]string{"GIT_DISCOVERY_ACROSS_FILESYSTEM=1"}, spec.MoreEnv...)
		}
	}
	tree, err := p.processes.host.Start(spec)
	if err != nil {
		return nil, err
	}
	return &Process{tree: tree, dir: spec.Dir}, nil
}

// Expect gets ready for a program that may be started soon, as while the user is asked about it or the files are looked at.
// It doesn't wait. For an Unconfined program it runs nothing of the user's. The sandbox costs too much to start
// on the chance, and needs the PATH of their login shell, so expect a Sandboxed one only once it is allowed.
func (p *Project) Expect(confinement Confinement) {
	switch {
	case confinement == Unconfined:
		p.processes.host.Expect(func() []string { return p.withhold(p.processes.Environ(), Command{Confinement: confinement}) })
	case confinement == Sandboxed && p.processes.host.Running() == nil:
		p.record.background.Go(func() { _, _ = p.Localhost(p.record.lifetime) }) // the program's start says what is wrong
	}
}

// SearchPath returns the directories in which [Project.Start] would look for a command's program.
func (p *Project) SearchPath(ctx context.Context, command Command) []string {
	return filepath.SplitList(process.Spec{Env: p.environ(ctx), MoreEnv: command.Env}.SearchPath())
}

func (p *Project) environ(ctx context.Context) []string {
	return loginpath.Extend(ctx, p.processes.Environ())
}

// Process is a running program and all its descendants. It is safe for concurrent use.
// It holds nothing once it is gone, so Stop is then optional.
type Process struct {
	tree *process.Tree
	dir  string
}

// Exited is closed when the program itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.tree.Exited() }

// Exit waits for the program itself, and returns how it ended.
func (p *Process) Exit() history.Exit { return p.tree.Exit() }

// LeftRunning waits for the program itself, and reports whether any descendant outlived it.
func (p *Process) LeftRunning() bool { return p.tree.LeftRunning() }

// Gone is closed, after Exited, when the descendants have ended too.
func (p *Process) Gone() <-chan struct{} { return p.tree.Gone() }

// Stop ends the program and its descendants, and waits until they are gone.
// On Unix it sends SIGINT, unless they are a [Command.Server], and gives those that heed it five seconds to clean up.
// It then sends SIGTERM, and half a second later SIGKILL, to what is left.
func (p *Process) Stop() { p.tree.Stop() }

// WatchPorts returns a channel that gives all the TCP addresses at which the program and its descendants listen,
// each time that they change, and is closed when they are gone. Only Linux gives any. Call it once.
func (p *Process) WatchPorts() <-chan []netip.AddrPort { return p.tree.WatchPorts() }

// Block is something that the sandbox kept a program from. Its Text names that. Its Final
// is set if the program is not to have it outside the sandbox either, as when the user has refused it.
// Its Written is the file that the program could not change, if it was that.
type Block = sandbox.Block

// Blocked returns what the sandbox kept the program from, as far as the errors in its output show.
func (p *Process) Blocked(output string) []Block {
	if plan := p.tree.Plan(); plan != nil {
		return plan.Explain(output, p.dir)
	}
	return nil
}
