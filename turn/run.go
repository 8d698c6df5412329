package turn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
)

// Stop is why a turn ended without an error.
type Stop string

// The ways for a turn to stop.
const (
	StopEndTurn   Stop = "end_turn"
	StopMaxTokens Stop = "max_tokens"
	StopMaxCalls  Stop = "max_turn_requests"
	StopRefusal   Stop = "refusal" // by the provider
	StopBlocked   Stop = "blocked" // by a hook
)

// Report is how a run went. It is valid beside an error too.
type Report struct {
	// Record is projected from the log, so it is what `acp-agent runs` shows.
	Record history.Run
	// Stop is how the run's last loop ended, and empty if none did.
	Stop Stop
	// Steps counts the loop's model calls, retries aside.
	Steps int
	// Answer is the text of the model's last message.
	Answer  string
	Lessons []Lesson
}

// Run is one piece of work and all of its model calls: a turn, a subagent, a review or a side question.
// It is valid until the function that it was handed to returns.
type Run struct {
	engine *Engine
	ctx    context.Context
	logger *slog.Logger
	id     string
	parent string
	origin history.Origin
	// turn is the live run that undo counts this run's changes to.
	turn     string
	subagent string // set in a subagent
	depth    int
	fork     *fork // set in a fork
	detached bool
	thread   *thread
	maxCalls int
	hooks    []Hook
	effort   string
	meter    *meter
	tools    atomic.Pointer[toolset]
	system   string
	looping  atomic.Bool

	admitting  chan struct{} // held while an attempt is numbered and announced
	attempts   int
	capability *history.Evidence

	calls sync.WaitGroup // model calls in flight

	mu       sync.Mutex
	model    Model
	fallback Model
	ended    bool
	report   Report
}

// ID returns the id that the run's record has.
func (r *Run) ID() string { return r.id }

// Origin says why the run was started.
func (r *Run) Origin() history.Origin { return r.origin }

// SessionID returns the id of the run's session.
func (r *Run) SessionID() string { return r.engine.workspace.SessionID }

// Cwd returns the working directory of the run's session.
func (r *Run) Cwd() string { return r.engine.workspace.Cwd }

// Run opens a live run, calls body in it and records how it ended.
// Whatever body sends through the run, by [Run.Caller] or [Run.Loop], is on that one record.
func (e *Engine) Run(ctx context.Context, body func(ctx context.Context, run *Run) error) (Report, error) {
	return e.newRun(history.OriginLive, e.main).execute(ctx, body)
}

// Detach calls body in a run of its own, whose calls leave no trace in this one. The budgets are shared.
// A loop in it starts an empty conversation, of which the user sees only the tool calls.
func (r *Run) Detach(ctx context.Context, body func(ctx context.Context, run *Run) error) (Report, error) {
	detached := r.child(r.origin, newThread(nil))
	detached.subagent, detached.depth, detached.fork = r.subagent, r.depth, r.fork
	detached.detached = true
	return detached.execute(ctx, body)
}

func (e *Engine) newRun(origin history.Origin, t *thread) *Run {
	r := &Run{
		engine: e, id: uuid.NewString(), origin: origin, thread: t, logger: e.logger,
		maxCalls: e.limits.CallsPerTurn, meter: &meter{}, admitting: make(chan struct{}, 1),
	}
	r.turn = r.id
	if origin != history.OriginLive {
		r.logger = r.logger.With("origin", string(origin))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	r.model, r.fallback, r.hooks = e.models.current, e.models.source.Fallback, e.hooks
	if effort := e.settings().Effort; effort != DefaultEffort {
		r.effort = effort
	}
	return r
}

// child returns a run that works for r, with its model and tools and under its budget.
func (r *Run) child(origin history.Origin, t *thread) *Run {
	child := r.engine.newRun(origin, t)
	child.parent, child.turn, child.meter = r.id, r.turn, r.meter
	child.model, child.effort = r.currentModel(), r.effort
	child.tools.Store(r.tools.Load())
	return child
}

func (r *Run) execute(ctx context.Context, body func(ctx context.Context, run *Run) error) (Report, error) {
	log := r.engine.log
	first := len(log.Events())
	if err := log.Stage(history.Event{Run: r.id, RunStart: &history.RunStart{Origin: r.origin, Parent: r.parent}}); err != nil {
		return Report{}, err
	}
	r.logger.Info("turn started", "run", r.id)

	err := r.attend(ctx, body)
	if cancelled := cancellation(ctx); err != nil && cancelled != nil {
		err = cancelled
	}
	report := r.snapshot()
	end := ending(report.Stop, err)
	if stored := log.Append(history.Event{Run: r.id, RunEnd: &end}); err == nil {
		err = stored
	}
	records := history.Runs(log.Events()[first:], false)
	if i := slices.IndexFunc(records, func(record history.Run) bool { return record.ID == r.id }); i >= 0 {
		report.Record = records[i]
	}
	r.logger.Info("turn ended", "run", r.id, "status", string(end.Status), "calls", report.Record.ProviderCalls)
	return report, r.engine.redactError(err)
}

var errRunEnded = errors.New("the run has ended")

// attend runs body, and then ends and waits for any model call that it left in flight.
func (r *Run) attend(ctx context.Context, body func(ctx context.Context, run *Run) error) error {
	var end context.CancelCauseFunc
	r.ctx, end = context.WithCancelCause(ctx)
	err := recoveredError(r.logger, func() error { return body(r.ctx, r) })
	r.mu.Lock()
	r.ended = true
	r.mu.Unlock()
	end(errRunEnded)
	r.calls.Wait()
	return err
}

func ending(stop Stop, err error) history.RunEnd {
	_, overBudget := errors.AsType[*BudgetError](err)
	switch {
	case errors.Is(err, ErrCancelled):
		return history.RunEnd{Status: history.RunCancelled}
	case overBudget:
		return history.RunEnd{Status: history.RunStopped, Reason: "budget"}
	case err != nil:
		return history.RunEnd{Status: history.RunFailed}
	case stop == "" || stop == StopEndTurn:
		return history.RunEnd{Status: history.RunCompleted}
	default:
		return history.RunEnd{Status: history.RunStopped, Reason: string(stop)}
	}
}

func (r *Run) snapshot() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.report
}

func (r *Run) note(change func(*Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.report)
}

func (r *Run) currentModel() Model {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.model
}

// show passes an update on to the user. Of a fork they see at most the answer.
func (r *Run) show(ctx context.Context, update Update) {
	if r.fork != nil && (!r.fork.speaks || update.MessageID == "" && update.Notice == nil) {
		return
	}
	if r.detached && (update.MessageID != "" || update.Message != nil || update.Plan != nil || update.Compaction != nil) {
		return
	}
	update.Subagent = r.subagent
	r.engine.user.Show(ctx, update)
}

func (r *Run) warn(ctx context.Context, format string, args ...any) {
	r.show(ctx, Update{Notice: &Notice{Warning: true, Text: r.engine.redact(fmt.Sprintf(format, args...))}})
}
