// Package sandbox confines a command to its project: it can write little else,
// and reach neither the network nor the host's services. It works on Linux only.
//
// The owner starts a process with [Isolate], and that process calls [Prepare].
// For each command the owner turns a [Policy] into a [Plan]. A thread of that
// process, or of a child of it, calls [Plan.Enter] and starts the command. When all
// of the command has ended, that process calls [Plan.Leave], and the owner [Plan.Sweep].
//
// Commands whose plans were made with one [Storage] share their temporary files, and an overlay
// on each of the user's caches and package directories. [Policy.Locate] leads the owner to those files.
//
// To guard a path is to cover it with a mount that hides it or makes it read-only. To pin one is to make it a mount
// point, which can't be renamed or removed. The way to a guarded path is pinned, or a command could move it from under its guard.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/clone"
)

// Policy says what a command may touch. Its paths are absolute.
// The user's credential stores are always hidden, but for what AllowRead names.
type Policy struct {
	// Roots are the directories that it may write in. Their links must be resolved.
	Roots []string
	// Hidden can be neither read nor changed. ReadOnly can be read, even inside
	// a hidden directory, but not changed. One that is missing and that the
	// command could create is made, as an empty directory.
	Hidden, ReadOnly []string
	// DenyRead, DenyWrite and AllowRead are the user's rules, as doublestar patterns that are
	// absolute or start with "**/". A denial covers all below what it matches as the command starts.
	DenyRead, DenyWrite, AllowRead []string
	// Configs are the project's own configs of package managers and git. Like the user's, they are shown without their credentials.
	Configs []string
	// SearchPath is the command's PATH, where that has more than this process's.
	SearchPath string
	// LookOnly makes the roots and the overlays read-only too. Such a command has no
	// network, shares nothing with others, and can write only to a /tmp of its own.
	LookOnly bool
	// Kept is where the session's downloads outlast it, if they do.
	Kept Kept
	// Cache shows the command a directory of Kept at [CacheDir], even if it only looks.
	Cache bool
	// Copy is set if a private copy lies at the roots, in the mounts that the command is started in.
	Copy *clone.Layout
	// Listings, if set, spare the search for what the denials match the directories that are as the last command found them.
	Listings *Listings
}

// Versions of Landlock.
const (
	// Before this one, Landlock would keep any file from moving to another directory, so the sandbox does without it.
	renameLandlock = 2
	// From this one on, Landlock tells the host's Unix sockets from the command's own.
	socketLandlock = 9
)

// tried is what the first trial of the sandbox has found.
var tried struct {
	sync.Once
	err error
}

// Available returns nil if the whole sandbox works here, or else why it doesn't.
// The first call finds out by entering it in a child process.
func Available() error { return AvailableBy(func() bool { return false }) }

// AvailableBy is [Available] for a caller that has a process of its own in which to call [Try].
// If it is the first, works is called, and only if that reports false is there another child process, to find out why.
func AvailableBy(works func() bool) error {
	tried.Do(func() {
		if !works() {
			tried.err = probe()
		}
	})
	return tried.err
}

// Try enters a sandbox that has no project, on a thread that then ends. The process has called [Prepare].
func Try() error {
	entered := make(chan error)
	go func() {
		plan := &newBuilder(Policy{}, nil).plan
		defer plan.Leave()
		entered <- plan.Enter(nil)
	}()
	return <-entered
}

// Check returns nil if a command can be confined to the policy here, or else why not.
func (p Policy) Check() error {
	if err := Available(); err != nil {
		return err
	}
	guarded := p.guarded()
	for _, root := range p.Roots {
		switch {
		case root == "/":
			return errors.New("the project is the whole file system")
		case paths.Within(root, guarded...):
			return fmt.Errorf("the project %s lies in a directory that commands may not change", root)
		case covers(p.DenyRead, root):
			return fmt.Errorf("a rule denies reading the project %s", root)
		}
	}
	return nil
}

func (p Policy) guarded() []string { return resolveAll(slices.Concat(p.Hidden, p.ReadOnly)) }

// Plan works out the sandbox for one command, from the files as they are now.
// Without storage, the command's temporary files end with it. One that only looks gets just the storage's packages.
//
// The command sees the host read-only, with mounts laid over that. The order of the steps matters: whether a path
// needs a guard, and whether the way to it needs pins, depends on what is writable, so all that is opened comes first.
func (p Policy) Plan(storage *Storage) (*Plan, error) {
	if err := p.Check(); err != nil {
		return nil, err
	}
	stores := credentialStores(p.Roots, p.AllowRead)
	b := newBuilder(p, storage)
	b.guarded = slices.Concat(p.guarded(), resolveAll(stores))
	b.stripped = p.StrippedConfigs()

	// Open the roots, the caches and the repositories' data.
	var gitDirs []string
	if p.LookOnly {
		b.showPackages()
		// Git LFS stores each file that git status has it look at.
		b.setGit("lfs.storage", "/tmp/lfs")
	} else {
		for _, root := range slices.Sorted(slices.Values(p.Roots)) {
			b.allow(root)
		}
		b.allowCaches()
		gitDirs = b.allowGitDirs()
	}

	if p.Cache {
		b.allowKeptCache()
	}

	if b.plan.Landlock < socketLandlock {
		b.closeRunDirs()
	}

	// Keep the project and the user's settings in view, even if they lie under /tmp or /run.
	for _, dir := range projectDirs(p.Roots) {
		b.reveal(dir)
	}
	if home, known := realHome(); known {
		b.reveal(home)
	}

	// Guard what controls git, the agent's own files, the credential stores, and what the user's rules deny.
	if !p.LookOnly {
		for _, root := range p.Roots {
			b.guardRepositories(p.Copy.Locate(root))
			b.guardSettings(root)
		}
		for _, dir := range gitDirs {
			b.guardGitDir(dir)
		}
	}
	for _, path := range p.ReadOnly {
		b.guard(filepath.Clean(path), readOnly, makeDir)
	}
	for _, path := range p.Hidden {
		b.guard(filepath.Clean(path), hidden, makeDir)
	}
	for _, store := range stores {
		b.hideStore(store)
	}
	b.stripConfigs()
	b.enforceDenials()
	b.guardCopy()
	b.instructGit()

	// Keep the strictest mount at each path, and put parents first.
	mounts := viewOf(b.plan.Mounts)
	if b.plan.Landlock < socketLandlock {
		mounts.closeSockets()
	}
	if b.plan.Shared {
		b.fail(storage.fixWays(mounts))
	}
	if b.err != nil {
		return nil, b.err
	}
	b.plan.Mounts = slices.SortedFunc(maps.Values(mounts), func(x, y mount) int { return cmp.Compare(x.Path, y.Path) })
	slices.Sort(b.plan.Pins)
	b.plan.Pins = slices.Compact(b.plan.Pins)
	return &b.plan, nil
}

// projectDirs lists the roots, and the work trees and git directories that they belong to.
func projectDirs(roots []string) []string {
	dirs := slices.Clone(roots)
	for _, root := range roots {
		workTree, found := paths.Repository(root)
		if !found {
			continue
		}
		dirs = append(dirs, workTree)
		if gitDir, ok := gitDirOf(workTree, roots); ok {
			dirs = append(dirs, gitDir)
		}
	}
	return dirs
}
