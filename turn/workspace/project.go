package workspace

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn/workspace/internal/clone"
)

// Options say where a [Project] lies, and where its record goes. Only Cwd is required.
type Options struct {
	// Cwd and Dirs are absolute. Together they are the roots.
	Cwd  string
	Dirs []string

	// Log gets the changes of the project's authors, and Session is that log's id.
	Log     *history.Log
	Session string
	// Commands lets a [Watch] see all of the roots, which costs a first copy of them.
	// Otherwise it sees only the files that were written through the project.
	Commands bool
	// Skip, if set, lists resolved paths that are never copied. It is called once the first copy is near, and must name Dir.
	Skip func() []string
	// Dir, if set, keeps the contents for later processes, in a store that the project's sessions share.
	// Without it, no content has a name on disk.
	Dir string
	// StoredDir, without Dir, is the Dir of other sessions, for [Project.OpenCopy].
	StoredDir string
	// Warn tells the user what can't be undone, and Tell why they are kept waiting. Neighbour is called
	// the first time that another session is found at work in the same tree. None of them may block.
	Warn, Tell func(text string)
	Neighbour  func()

	Processes ProcessOptions
}

// Project is one session's way to its files. It is safe for concurrent use.
type Project struct {
	cwd    string
	roots  []string
	author Author
	// layout is nil unless this is the project of a [Copy].
	layout *clone.Layout

	// All views of a project share these.
	record    *record
	buffers   *buffers
	written   *written
	processes processes
}

// Author is who works through a view of a project.
type Author struct {
	// Turn is the run that undo counts the changes to, and Call the tool call in it, if any.
	Turn, Call string
	// Subagent names the subagents that the author is inside, outermost first, each followed by a slash.
	Subagent string
	// Check is set for the agent's own check, which is not meant to change files.
	Check bool
	// Editor is the author's way to the user's buffers.
	Editor Editor
}

// Open returns the project, which the caller must close. It reads no file and starts nothing.
func Open(options Options) (*Project, error) {
	processes, err := newProcesses(options.Processes)
	if err != nil {
		return nil, err
	}
	p := &Project{
		cwd: options.Cwd, processes: processes,
		buffers: &buffers{opened: time.Now(), pairs: make(map[string]pair)}, written: &written{},
	}
	for _, dir := range slices.Concat([]string{options.Cwd}, options.Dirs) {
		root, err := paths.Resolve(options.Cwd, dir)
		if err != nil {
			return nil, err
		}
		p.roots = append(p.roots, root)
	}
	if options.Log == nil {
		options.Log = history.NewLog(nil, nil)
	}
	p.record = newRecord(options, p.roots)
	return p, nil
}

// As returns a view of the project for an author. It costs nothing, and needs no closing.
func (p *Project) As(author Author) *Project {
	view := *p
	view.author = author
	if p.layout != nil {
		view.author.Editor = Editor{} // its buffers are the original's
	}
	return &view
}

// Cwd returns the working directory as the user named it, which may lead through a link.
func (p *Project) Cwd() string { return p.cwd }

// Roots returns the directories that the session works in, with links resolved. The first is Cwd's.
func (p *Project) Roots() []string { return slices.Clone(p.roots) }

// ShortName returns a resolved path as the user and the model know it: relative, if it is in the working directory.
func (p *Project) ShortName(resolved string) string {
	return relativeName(p.layout.Name(p.roots[0]), p.Name(resolved))
}

func relativeName(root, path string) string {
	if relative, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return path
}

// Close ends all that the project has started, and waits for it.
func (p *Project) Close() {
	p.processes.host.Close()
	p.record.close()
}
