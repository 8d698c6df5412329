package turn

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/paths"
)

// EngineOptions are the parts of a session that its [Engine] works with. All are required.
type EngineOptions struct {
	Agent      *Agent
	Workspace  Workspace
	Log        *history.Log
	User       User
	Background Background
}

// Engine runs the turns of one session. It is safe for concurrent use,
// but the caller keeps [Engine.Run] and [Engine.Compact] to one at a time.
type Engine struct {
	ctx        context.Context // the session's
	agent      *Agent
	limits     Limits
	workspace  Workspace
	roots      []string
	protected  func() []string
	log        *history.Log
	user       User
	background Background
	logger     *slog.Logger
	features   []Features
	digestKey  []byte
	ledger     *ledger
	main       *thread

	mu      sync.Mutex
	models  modelChoice
	picked  history.Settings
	hooks   []Hook
	secrets secrets
	system  history.System
	tools   *toolset
	running []*toolCall // those that a client may cancel
}

// NewEngine continues the session in options.Log, and opens the agent's extensions.
// The engine lives until ctx ends; then the caller must [Engine.Close] it.
func NewEngine(ctx context.Context, options EngineOptions) (*Engine, error) {
	agent, workspace := options.Agent, options.Workspace
	if err := agent.validate(); err != nil {
		return nil, err
	}
	roots := append([]string{workspace.Cwd}, workspace.Dirs...)
	for i, root := range roots {
		var err error
		if roots[i], err = paths.Resolve(workspace.Cwd, root); err != nil {
			return nil, err
		}
	}
	e := &Engine{
		ctx: ctx, agent: agent, limits: agent.Limits.withDefaults(), workspace: workspace, roots: roots,
		log: options.Log, user: options.User, background: options.Background, hooks: agent.Hooks,
		logger: cmp.Or(agent.Logger, slog.New(slog.DiscardHandler)).With("session", workspace.SessionID),
		ledger: &ledger{budget: agent.Budget},
		main:   &thread{id: workspace.SessionID, log: options.Log},
	}
	e.protected = sync.OnceValue(func() []string {
		var protected []string
		for _, path := range slices.DeleteFunc(slices.Clone(agent.Protected), func(path string) bool { return path == "" }) {
			resolved, _ := paths.Resolve(workspace.Cwd, path) // a loop of links leads to no file to protect
			protected = append(protected, paths.Fold(resolved))
		}
		return protected
	})
	if err := e.restore(); err != nil {
		return nil, err
	}
	e.openExtensions()
	return e, nil
}

func (a *Agent) validate() error {
	switch {
	case a == nil || a.Model == nil:
		return errors.New("the agent has no Model")
	case a.Mode != "" && !slices.Contains(Modes(), a.Mode):
		return fmt.Errorf("the agent's Mode %q is none of %v", a.Mode, Modes())
	case a.Effort != "" && !slices.Contains(Efforts(), a.Effort):
		return fmt.Errorf("the agent's Effort %q is none of %v", a.Effort, Efforts())
	}
	return nil
}

// restore takes up what the log holds, and closes the runs that a dead process left open.
func (e *Engine) restore() error {
	var open []string
	for _, event := range e.log.Events() {
		switch {
		case event.System != nil:
			e.system = *event.System
		case event.Settings != nil:
			e.picked = *event.Settings
		case event.DigestKey != nil:
			e.digestKey = event.DigestKey
		case event.RunStart != nil:
			open = append(open, event.Run)
		case event.RunEnd != nil:
			open = slices.DeleteFunc(open, func(id string) bool { return id == event.Run })
		}
	}
	e.ledger.restore(e.log.Events())
	e.takeModels(e.agent)
	var repairs []history.Event
	for _, id := range open {
		repairs = append(repairs, history.Event{Run: id, RunEnd: &history.RunEnd{Status: history.RunUnknown}})
	}
	if e.digestKey == nil {
		e.digestKey = []byte(rand.Text())
		repairs = append(repairs, history.Event{DigestKey: e.digestKey})
	}
	if len(open) > 0 {
		return e.log.Append(repairs...)
	}
	return e.log.Stage(repairs...)
}

// openExtensions goes on without one that fails: a session with fewer tools beats none.
func (e *Engine) openExtensions() {
	workspace := e.workspace
	workspace.Notify, workspace.Logger = e.notify, e.logger
	for _, extension := range e.agent.Extensions {
		features, err := recovered(e.logger, func() (Features, error) { return extension.Open(e.ctx, workspace) })
		if err != nil {
			e.notify(Notice{Warning: true, Text: "An extension is not available: " + err.Error()})
			continue
		}
		e.features = append(e.features, features)
	}
}

// Close closes the extensions and waits for them. The engine's context must have ended.
func (e *Engine) Close() {
	var closing sync.WaitGroup
	for _, features := range e.features {
		if features.Close != nil {
			closing.Go(features.Close)
		}
	}
	closing.Wait()
}

// Commands lists the slash commands of the extensions. A panic in one becomes its error.
func (e *Engine) Commands() []Command {
	var commands []Command
	for _, features := range e.features {
		if features.Commands == nil {
			continue
		}
		listed, _ := recovered(e.logger, func() ([]Command, error) { return features.Commands(), nil }) // it is logged
		for _, command := range listed {
			run := command.Run
			command.Run = func(ctx context.Context, argument string) (Reply, error) {
				return contained(ctx, e.logger, func() (Reply, error) { return run(ctx, argument) })
			}
			commands = append(commands, command)
		}
	}
	return commands
}

// notify shows a notice without waiting for a slow editor.
func (e *Engine) notify(notice Notice) {
	now, cancel := context.WithCancel(e.ctx)
	cancel()
	notice.Text = e.redact(notice.Text)
	e.user.Show(now, Update{Notice: &notice})
}

// forModel makes a tool's text fit to store and send.
func (e *Engine) forModel(text string) string {
	text = clip.Middle(e.redact(text), e.limits.ResultBytes, "Ask for a smaller part to see them.")
	return strings.ToValidUTF8(text, "\uFFFD")
}

// paragraphs joins those of texts that aren't blank.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" }), "\n\n")
}
