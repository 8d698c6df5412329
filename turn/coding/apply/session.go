package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/wording"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// Session is a [turn.Extension] for one session. It gives that /apply, and looks after its copy, if it works in one.
// Every field is required but Dir, without which there is no command.
type Session struct {
	// Dir is where stored sessions have their copies: see [turn.Recording].
	Dir  string
	Log  *history.Log
	User turn.User

	place turn.Workspace

	mu   sync.Mutex
	news string
}

// Open implements [turn.Extension].
func (s *Session) Open(_ context.Context, place turn.Workspace) (turn.Features, error) {
	s.place = place
	if place.Copy == nil {
		return turn.Features{}, nil
	}
	for _, difference := range place.Copy.Differences() {
		place.Notify(turn.Notice{Warning: true, Text: difference})
	}
	situation := "You work in a private copy of the project. The user applies your changes afterwards."
	if root := place.Project.Roots()[0]; place.Project.ProgramPath(root) == root {
		situation += fmt.Sprintf(" Commands run in it at %s. Give them relative paths, since %s is the original.", root, place.Cwd)
	}
	return turn.Features{Situation: func(turn.Mode) string { return situation }, BeginTurn: s.update, News: s.takeNews}, nil
}

// update brings the project's changes into the copy, if they have kept it from being applied.
func (s *Session) update(ctx context.Context, run *turn.Run) turn.StopHook {
	c := s.place.Copy
	if !c.Conflicted() {
		return turn.StopHook{}
	}
	merged, err := c.Update(ctx, workspace.Author{Turn: run.ID()})
	if err != nil {
		run.Warn(ctx, "The project's changes could not be brought into the copy: %v.", err)
		return turn.StopHook{}
	}
	var news []string
	if files := merged.Changes.Paths(); len(files) > 0 {
		news = append(news, "The user's changes to the project are now in your copy: "+list(c.Project, files)+".")
		s.place.Notify(turn.Notice{Text: "Brought the project's changes into the copy: " + list(c.Project, files) + "."})
	}
	marked := slices.DeleteFunc(slices.Clone(merged.Conflicts), func(c workspace.Conflict) bool { return !c.Marked })
	if len(marked) > 0 {
		news = append(news, "Resolve these conflicts, keeping the intent of both sides, and remove the markers:\n"+
			conflicts(c.Project, marked))
	}
	if rest := slices.DeleteFunc(merged.Conflicts, func(c workspace.Conflict) bool { return c.Marked }); len(rest) > 0 {
		const decide = "Of these the copy has its own version, or the one that was not deleted. That is what will be applied:\n"
		news = append(news, decide+conflicts(c.Project, rest))
		s.place.Notify(turn.Notice{Warning: true, Text: decide + conflicts(c.Project, rest)})
	}
	if len(news) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.news = "[" + wording.Paragraphs(news...) + "]"
	}
	return turn.StopHook{}
}

func (s *Session) takeNews() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	news := s.news
	s.news = ""
	return news
}

// Moved is called once turns have left the conversation, or else come back into it.
func (s *Session) Moved(turns []history.Turn, undone bool) {
	if s.place.Copy == nil {
		return
	}
	if err := s.place.Copy.Moved(turns, undone); err != nil {
		s.place.Notify(turn.Notice{Warning: true, Text: fmt.Sprintf("The private copy's record could not be saved: %v.", err)})
	}
}

// InCopy reports whether the session works in a private copy.
func (s *Session) InCopy() bool { return s.place.Copy != nil }

// Command returns /apply.
func (s *Session) Command() turn.Command {
	return turn.Command{
		Name: "apply", Description: "Merge the work of a private copy into the project", Hint: "session (optional)", Run: s.apply,
	}
}

func (s *Session) apply(ctx context.Context, prefix string) (turn.Reply, error) {
	request := Request{Copy: s.place.Copy, Session: s.place.SessionID, Log: s.Log, Editor: s.User.Buffers("")}
	if request.Copy == nil || !strings.HasPrefix(request.Session, strings.ToLower(prefix)) {
		project := s.place.Project
		if request.Copy != nil {
			project = request.Copy.Original()
		}
		workspace.CloseLeftCopies(ctx, s.Dir)
		var err error
		if request.Session, err = s.choose(project, prefix); err != nil {
			return turn.Reply{}, err
		}
		if request.Copy, err = project.OpenCopy(ctx, request.Session); err != nil {
			return turn.Reply{}, fmt.Errorf("session %.8s can't be applied: %w", request.Session, err)
		}
		defer request.Copy.Close()
	}
	text, err := Apply(ctx, request)
	return turn.Reply{Text: s.place.Secrets.Redact(strings.ReplaceAll(text, "\n", "\n\n"))}, err
}

// choose returns the one session that has a copy of the project, and an id that starts with prefix.
func (s *Session) choose(project *workspace.Project, prefix string) (string, error) {
	top := paths.Project(project.Cwd())[0]
	var id string
	var lines []string
	for _, kept := range workspace.KeptCopies(s.Dir) {
		if strings.HasPrefix(kept.Session, strings.ToLower(prefix)) && (prefix != "" || paths.Project(kept.Cwd)[0] == top) {
			id = kept.Session
			lines = append(lines, fmt.Sprintf("- `/apply %.8s`, copied %s", id, kept.Made.Local().Format("2006-01-02 15:04")))
		}
	}
	switch {
	case len(lines) == 1:
		return id, nil
	case len(lines) > 1:
		return "", errors.New("several sessions have work to apply, so name one:\n\n" + strings.Join(lines, "\n"))
	case prefix != "":
		return "", fmt.Errorf("no session whose id starts with %s has work to apply", code(prefix))
	}
	return "", errors.New("no private copy of this project has work to apply")
}
