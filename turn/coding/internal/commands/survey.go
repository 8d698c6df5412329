package commands

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/acpagent/acp-agent/internal/gitdir"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/wording"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/workspace"
)

const (
	// namesBytes is all that the first request has room for. maxEntries bounds the time to list a huge directory.
	namesBytes = 120
	maxEntries = 200
	// listBytes bounds each list of the second request.
	listBytes = 1500
	// cutMark ends a list that is not whole.
	cutMark = "+ more)"

	// statusDelay lets the first request go out before git competes with it.
	statusDelay = 100 * time.Millisecond
	// statusWait is how long one step of a session waits for git. After that, the answer goes with a later step.
	statusWait = 300 * time.Millisecond
	// quickIndexBytes is the index of some 2,000 files. With more, git takes long enough to be felt, and no step waits.
	quickIndexBytes = 200 << 10
)

// survey tells the model what it would otherwise spend its first calls on: the names at the project's top,
// and which files are uncommitted. The names go with the first request. Git is too slow for that,
// so it runs while the model answers, and its list goes with the second, as do the names in full if they were cut short.
type survey struct {
	session   context.Context
	workspace *turn.Workspace
	mayRead   func(name string) bool
	names     func() string

	// called is closed once a tool has run. A step that follows one is on the way to no turn's first text.
	called     chan struct{}
	noteCalled func()
	start      sync.Once
	patience   sync.Once
	status     chan string
	running    sync.WaitGroup
}

func newSurvey(session context.Context, workspace *turn.Workspace, mayRead func(string) bool) *survey {
	s := &survey{session: session, workspace: workspace, mayRead: mayRead, called: make(chan struct{}), status: make(chan string, 1)}
	s.names = sync.OnceValue(func() string { return s.listNames(namesBytes) }) // a list that changed would have the whole situation told again
	s.noteCalled = sync.OnceFunc(func() { close(s.called) })
	return s
}

func (s *survey) situation(turn.Mode) string { return s.names() }

func (s *survey) afterCall(context.Context, *turn.Env, turn.FinishedCall) string {
	s.noteCalled()
	return ""
}

func (s *survey) close() {
	s.start.Do(func() {})
	s.running.Wait()
}

// news starts git at the session's first step, and gives its answer once.
func (s *survey) news() (text string) {
	s.start.Do(func() {
		s.running.Go(func() {
			defer close(s.status)
			s.awaitLull()
			if s.session.Err() != nil {
				return
			}
			text := s.listUncommitted()
			if strings.HasSuffix(s.names(), cutMark) {
				text = wording.Paragraphs("["+s.listNames(listBytes)+"]", text)
			}
			s.status <- text
		})
	})
	select {
	case <-s.called:
		s.patience.Do(func() {
			if s.isLarge() {
				return
			}
			select {
			case text = <-s.status:
			case <-time.After(statusWait):
			}
		})
	default:
	}
	if text == "" {
		select {
		case text = <-s.status:
		default:
		}
	}
	return text
}

// awaitLull returns once the model is at work, or a call has ended. Git must not compete with a command and its scans.
func (s *survey) awaitLull() {
	for {
		select {
		case <-time.After(statusDelay):
			if !s.workspace.Project.Watching() {
				return
			}
		case <-s.called:
			return
		case <-s.session.Done():
			return
		}
	}
}

// isLarge reports whether the repository tracks many files.
func (s *survey) isLarge() bool {
	root, found := paths.Repository(s.workspace.Project.Roots()[0])
	if !found {
		return false
	}
	index, err := os.Stat(filepath.Join(gitdir.Of(root), "index"))
	return err == nil && index.Size() > quickIndexBytes
}

func (s *survey) listNames(limit int) string {
	dir, err := os.Open(s.workspace.Cwd)
	if err != nil {
		return ""
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(maxEntries) // what was read before an error is still true
	// Directories say most of a project, and hidden names least.
	var groups [3][]string
	for _, entry := range entries {
		name, group := entry.Name(), 1
		if entry.IsDir() {
			name, group = name+"/", 0
		}
		if name[0] == '.' {
			group = 2
		}
		if entry.Name() != ".git" {
			groups[group] = append(groups[group], name)
		}
	}
	for _, group := range groups {
		slices.Sort(group)
	}
	names := s.list(slices.Concat(groups[:]...), " ", limit, func(name string) (string, string) { return "", name })
	if names == "" {
		return ""
	}
	return "Top level: " + names
}

// listUncommitted says nothing if git fails: the model can still ask it.
func (s *survey) listUncommitted() string {
	project := s.workspace.Project
	cwd := project.Roots()[0]
	root, found := paths.Repository(cwd)
	if !found {
		return ""
	}
	// Nobody has asked for this run, so it takes no git that a command could have left in the project.
	dirs := slices.DeleteFunc(project.SearchPath(s.session, workspace.Command{}), func(dir string) bool {
		resolved, err := paths.Resolve(cwd, dir)
		return err != nil || project.Holds(resolved)
	})
	git, err := openGit(s.session, project, "PATH="+strings.Join(dirs, string(os.PathListSeparator)))
	if err != nil {
		return ""
	}
	entries, err := git.list(s.session, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=all", "--", ".")
	if err != nil {
		return ""
	}
	if len(entries) == 0 {
		return "[Nothing was uncommitted when you began.]"
	}
	below, _ := filepath.Rel(root, cwd)
	files := s.list(entries, "\n", listBytes, func(entry string) (string, string) {
		const codeBytes = len("XY ")
		return entry[:min(codeBytes, len(entry))], strings.TrimPrefix(entry[min(codeBytes, len(entry)):], filepath.ToSlash(below)+"/")
	})
	if files == "" {
		return ""
	}
	return "[Uncommitted at about the time when you began. What you didn't change yourself is the user's work.\n" + files + "]"
}

// list joins as many entries as fit in limit, but for those whose file the model may not read.
func (s *survey) list(entries []string, separator string, limit int, split func(entry string) (code, name string)) string {
	var shown []string
	for i, entry := range entries {
		code, name := split(entry)
		if !s.mayRead(filepath.Clean(name)) {
			continue
		}
		if strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsGraphic(r) }) {
			name = strconv.Quote(name)
		}
		limit -= len(code + name + separator)
		if limit < 0 {
			shown = append(shown, fmt.Sprint("(", len(entries)-i, cutMark))
			break
		}
		shown = append(shown, code+name)
	}
	return strings.Join(shown, separator)
}
