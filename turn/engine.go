package turn

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn/internal/choices"
	"github.com/acpagent/acp-agent/turn/internal/gateway"
	"github.com/acpagent/acp-agent/turn/internal/policy"
	"github.com/acpagent/acp-agent/turn/internal/vault"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// EngineOptions are the parts of a session that its [Engine] works with. All but Extensions and Unheld are required.
type EngineOptions struct {
	Agent      *Agent
	Workspace  Workspace
	Log        *history.Log
	User       User
	Background Background
	// Extensions are opened after the agent's.
	Extensions []Extension
	// Unheld is set if another process may still be writing the Log. The engine then
	// repairs nothing, and must not run anything, until [Engine.CatchUp]. It is for package session.
	Unheld bool
}

// Engine runs the turns of one session. It is safe for concurrent use,
// but the caller keeps [Engine.Run], [Engine.Answer] and [Engine.Compact] to one at a time.
type Engine struct {
	// These fields never change once a run has started, and each part guards its own state.
	ctx        context.Context // the session's
	agent      *Agent
	limits     Limits
	workspace  Workspace
	project    *workspace.Project
	copy       *workspace.Copy // nil unless project is this one's
	log        *history.Log
	user       User
	background Background
	logger     *slog.Logger

	main       *thread
	secrets    *vault.Vault
	choices    *choices.Choices
	policy     *policy.Policy
	gateways   *gateway.Session
	extensions *extensions
	system     *systemPrompt
	calls      *activeCalls
	hooks      atomic.Pointer[[]Hook]
	// running is held for reading by each run, so that a checkpoint can tell that there is none.
	running sync.RWMutex
	// ruling has the checks of the rules, which may outlast a cancelled call.
	ruling sync.WaitGroup
	// usesSandbox is set once the extensions are open, if one has [Features.UsesSandbox].
	usesSandbox atomic.Bool
}

// NewEngine continues the session in options.Log, and opens the agent's extensions.
// The engine lives until ctx ends; then the caller must [Engine.Close] it.
func NewEngine(ctx context.Context, options EngineOptions) (*Engine, error) {
	agent := options.Agent
	place := options.Workspace
	log := options.Log
	if err := agent.validate(); err != nil {
		return nil, err
	}
	past := summarizeLog(log.Recent())
	e := &Engine{
		ctx: ctx, agent: agent, limits: agent.Limits.withDefaults(), workspace: place,
		log: log, user: options.User, background: options.Background,
		logger:  cmp.Or(agent.Logger, slog.New(slog.DiscardHandler)).With("session", place.SessionID),
		main:    &thread{id: place.SessionID, log: log},
		secrets: &vault.Vault{},
		choices: choices.New(log, agent.defaults(), past.settings),
		system:  &systemPrompt{log: log, frozen: past.system},
		calls:   &activeCalls{},
	}
	e.gateways = gateway.NewSession(gateway.Options{
		SessionID: place.SessionID, Log: log, Redact: e.redact,
		Budget: agent.Budget, Guard: agent.Guard, Observer: agent.Observer,
		Retries: gateway.Retries{
			Count: e.limits.Retries, CountIsSet: agent.Limits.Retries != 0, LongestWait: e.limits.RetryWait, For: e.limits.RetryFor,
		},
	})
	if err := e.enterProject(); err != nil {
		return nil, err
	}
	project := e.project
	e.policy = policy.New(policy.Options{
		Cwd: place.Cwd, Roots: project.Roots(), Rules: agent.Rules, Protected: agent.Protected, IsOwn: project.Holds, Name: project.Name,
	})
	e.SetHooks()
	e.takeCredentials(agent)
	if !options.Unheld {
		if err := e.repair(past); err != nil {
			e.leaveProject()
			return nil, err
		}
	}
	place.Project = project
	place.Turns = e.turns
	place.Copy = e.copy
	place.Notify = e.notify
	place.Ask = e.user.Ask
	place.CommandsChanged = func() { e.user.Show(ctx, Update{CommandsChanged: true, NoWait: true}) }
	place.Logger = e.logger
	place.Secrets = e.Secrets()
	place.Rules = agent.Rules
	e.extensions = openExtensions(ctx, agent, options.Extensions, place)
	e.usesSandbox.Store(e.extensions.usesSandbox)
	return e, nil
}

// logSummary is what an engine takes up from the events before it.
type logSummary struct {
	system    history.System
	settings  history.Settings
	digestKey []byte
}

func summarizeLog(events []history.Event) logSummary {
	var past logSummary
	for _, event := range events {
		switch {
		case event.System != nil:
			past.system = *event.System
		case event.Settings != nil:
			past.settings = *event.Settings
		case event.DigestKey != nil:
			past.digestKey = event.DigestKey
		}
	}
	return past
}

// repair closes what the last process left open, tells the model what is gone, and gives a new session its digest key.
// The key can wait for the first receipt, so a new session costs no write here.
func (e *Engine) repair(past logSummary) error {
	cutOff := history.CutOff(e.log.Recent())
	repairs := slices.Concat(cutOff, reopenedNote(e.log))
	key := past.digestKey
	if key == nil {
		key = []byte(rand.Text())
		repairs = append(repairs, history.Event{DigestKey: key})
	}
	e.gateways.SetDigestKey(key)
	if past.digestKey != nil { // a new session has no command to recover
		e.project.Recover(e.ctx)
	}
	if len(cutOff) > 0 {
		return e.log.Append(repairs...)
	}
	return e.log.Stage(repairs...)
}

// CatchUp takes up what the log has gained, once an engine that was made Unheld has it to itself.
// The settings stay as the user sees them here, whatever was picked elsewhere.
// It is for package session, which calls it after [history.Log.Hold] and before any run.
func (e *Engine) CatchUp() error {
	events := e.log.Recent()
	past := summarizeLog(events)
	e.gateways.Recount()
	e.system.restore(past.system)
	if err := e.choices.Restate(past.settings); err != nil {
		return err
	}
	return e.repair(past)
}

// checkpoint lets the log sum up its past, unless a run is under way. The turn that it follows stands if it fails.
func (e *Engine) checkpoint() {
	if !e.running.TryLock() {
		return
	}
	defer e.running.Unlock()
	if err := e.log.Checkpoint(); err != nil {
		e.logger.Warn("a checkpoint could not be stored", "cause", err.Error())
	}
}

// Close closes the extensions and waits for them. The engine's context must have ended.
func (e *Engine) Close() {
	e.extensions.close()
	e.ruling.Wait()
	e.leaveProject()
}

// Commands lists the slash commands of the extensions. A panic in one becomes its error.
func (e *Engine) Commands() []Command { return e.extensions.commands() }

// Prepare does now what the first turn would otherwise wait for. That turn meets any failure again.
func (e *Engine) Prepare() { _, _ = e.extensions.currentTools() }

// HasTool reports whether the session has a tool of this name.
func (e *Engine) HasTool(name string) bool {
	tools, err := e.extensions.currentTools()
	return err == nil && tools.index(name) >= 0
}

// Learns reports whether the session has a tool with which a review can save anything: see [ToolSpec.Learns].
// It is for package session, which offers /refine only then.
func (e *Engine) Learns() bool {
	tools, err := e.extensions.currentTools()
	return err == nil && slices.ContainsFunc(tools.offered.specs, func(spec ToolSpec) bool { return spec.Learns })
}

func (e *Engine) turns(ctx context.Context) ([]history.Turn, error) {
	events, err := e.log.Outline(ctx, 0)
	return history.Turns(events), err
}

// Logger returns the agent's, with the session's id. It is for package session.
func (e *Engine) Logger() *slog.Logger { return e.logger }

// Project returns the session's files.
func (e *Engine) Project() *workspace.Project { return e.project }

// CancelCall cancels one tool call and lets its turn go on. It reports whether that call was under way.
func (e *Engine) CancelCall(id string) bool { return e.calls.cancel(id) }

// Secrets returns those of the session, for blanking text that doesn't pass through the engine, such as a [Progress] report.
func (e *Engine) Secrets() Secrets { return Secrets{vault: e.secrets} }

func (e *Engine) redact(text string) string { return e.secrets.Redact(text) }

// notify shows a notice without waiting for a slow editor.
func (e *Engine) notify(notice Notice) {
	notice.Text = e.redact(notice.Text)
	e.user.Show(e.ctx, Update{Notice: &notice, NoWait: true})
}

// forModel makes a tool's text fit to store and send.
func (e *Engine) forModel(text string) string {
	text = clip.Middle(e.redact(text), e.limits.ResultBytes, "Ask for a smaller part to see them.")
	return strings.ToValidUTF8(text, "\uFFFD")
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
