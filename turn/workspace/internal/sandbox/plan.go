package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/clone"
)

// Plan is the sandbox of one command. It travels to the confined process as JSON.
type Plan struct {
	// Mounts are laid over a read-only view of the host, parents first.
	Mounts []mount
	// Pins can't be renamed, replaced or removed, so that no guarded path can be swapped.
	Pins []rawPath
	// Links are made in the empty directory that covers /run.
	Links []symlink `json:",omitempty"`
	// Landlock is the version that the sandbox is built for.
	Landlock int
	// DenyWrite are the policy's patterns, which also hold for what the command creates.
	DenyWrite []string `json:",omitempty"`
	// Unsearched are directories with too much below them to search for what DenyRead matches. Each file is judged as it is opened.
	Unsearched []rawPath `json:",omitempty"`
	DenyRead   []string  `json:",omitempty"`
	// GitFiles are made for the command's git, which Env leads to them.
	GitFiles []gitFile `json:",omitempty"`
	// Shared is set if the command may signal its session's others, and use their sockets in /tmp.
	Shared bool
	// OwnNetwork is set if the command starts among others that it must not reach.
	OwnNetwork bool
	// Env must be added to the command's environment.
	Env []string `json:"-"`

	forbidden []string // missing files that must stay so
	configs   []*configCopy
	left      chan struct{} // in the process that has entered it
}

type symlink struct{ Path, Target rawPath }

type mount struct {
	Path rawPath
	Kind mountKind
	// Source is the directory of a [Storage] that shows at Path, if one does.
	Source rawPath `json:",omitempty"`
	// Content is that of a stripped file, or what a link first leads to.
	Content []byte `json:",omitempty"`
}

func (m mount) isConfigCopy() bool { return m.Kind == writable && m.Source != "" }

// mountKind is what shows at a path. Of two at one path, the greater wins.
type mountKind int

const (
	scratch     mountKind = iota // a directory for temporary files, in place of the host's
	copyOnWrite                  // the host's directory, with changes that only the session sees
	writable
	link // a symbolic link, in place of a file that stays out of reach
	readOnly
	stripped // a read-only copy of a file, without its credentials
	blank    // an empty directory or file, which a program that looks for credentials passes over
	closed   // an empty directory or a file, where the host has sockets
	hidden   // an empty directory, or a file that can't be opened
	denied   // can't be opened, so that git doesn't take what is in it for deleted
)

func (k mountKind) takesWrites() bool { return k <= writable }

func (k mountKind) conceals() bool { return k >= blank }

// rawPath survives JSON even if it isn't UTF-8.
type rawPath string

func (p rawPath) MarshalText() ([]byte, error) { return strconv.AppendQuote(nil, string(p)), nil }

func (p *rawPath) UnmarshalText(text []byte) error {
	path, err := strconv.Unquote(string(text))
	*p = rawPath(path)
	return err
}

// Leave ends what [Plan.Enter] has left running. The same process calls it once, when all of the command has ended. p may be nil.
func (p *Plan) Leave() {
	if p != nil && p.left != nil {
		close(p.left)
	}
}

// deniesOpening reports whether a resolved path is one that a read rule covers, and that no search has come to.
func (p *Plan) deniesOpening(mounts view, path string) bool {
	isBelow := func(dir rawPath) bool { return paths.Within(path, string(dir)) }
	return slices.ContainsFunc(p.Unsearched, isBelow) && mounts.at(path).Kind == readOnly && covers(p.DenyRead, path)
}

// Settle carries the harmless changes that the command has made so far into its repositories' real configs.
func (p *Plan) Settle() {
	for _, config := range p.configs {
		config.settle()
	}
}

// Sweep settles the plan for good, and removes what the command was not to create but no mount could keep it from creating.
func (p *Plan) Sweep() {
	for _, path := range p.forbidden {
		_ = os.Remove(path) // almost always there is none
	}
	p.Settle()
	for _, config := range p.configs {
		_ = clone.Remove(config.dir) // or else it goes with the storage
	}
}

// view is the mount that shows at each path that has one.
type view map[string]mount

func viewOf(mounts []mount) view {
	v := make(view, len(mounts))
	for _, m := range mounts {
		if other, taken := v[string(m.Path)]; !taken || m.Kind > other.Kind {
			v[string(m.Path)] = m
		}
	}
	return v
}

// at returns the innermost mount that holds a clean, absolute path.
func (v view) at(path string) mount {
	for {
		if m, found := v[path]; found {
			return m
		}
		parent := filepath.Dir(path)
		if parent == path {
			return mount{Path: rawPath(path), Kind: readOnly}
		}
		path = parent
	}
}
