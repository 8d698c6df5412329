package turn

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/wording"
	"github.com/acpagent/acp-agent/turn/internal/compact"
	"github.com/acpagent/acp-agent/turn/internal/contain"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// Env is what one tool call can reach. Its methods may be called concurrently.
// Background work that the call started may go on using it.
type Env struct {
	run      *Run
	project  *workspace.Project
	card     history.Card
	terminal *Terminal
	unasked  bool
	// unwitnessed is set for a command that runs in the sandbox without the user's yes.
	unwitnessed bool
	// questions counts those that were put on cards of their own.
	questions atomic.Int32
	// hasTask is set once the call has handed work to the background.
	hasTask atomic.Bool
	// delegated is set once the call has had a subagent work, whose report is too dear to prune.
	delegated atomic.Bool

	mu   sync.Mutex
	kept []string
}

// Run returns the run that the call belongs to.
func (e *Env) Run() *Run { return e.run }

// Project returns the files that the call works on. What is changed through it is on record as the call's, for /undo.
func (e *Env) Project() *workspace.Project { return e.project }

// Cwd returns the session's working directory.
func (e *Env) Cwd() string { return e.run.Cwd() }

// Resolve returns the form of a path that an [Access] needs as its target. It is the project's [workspace.Project.Resolve].
func (e *Env) Resolve(path string) (string, error) { return e.Project().Resolve(path) }

// Mode returns the session's mode now.
func (e *Env) Mode() Mode { return e.run.Mode() }

// Unasked reports whether the agent makes the call itself, through [Run.Call]. Nobody is asked about such a call,
// so in every mode but [ModeUnrestricted] its command belongs in the sandbox.
func (e *Env) Unasked() bool { return e.unasked }

// Conversation identifies the context that will see the result: the session's, a subagent's or a fork's.
// It equals the session's id for the first.
func (e *Env) Conversation() string { return e.run.thread.id }

// Horizon places the call in its conversation, for a tool that relies on what the model was shown. now rises with
// each reply of the model. A call whose now is at most summarized has since been replaced by a summary.
// If it is at most pruned, the model still has the call's arguments, but may have lost its result.
func (e *Env) Horizon() (summarized, pruned, now int64) {
	messages := e.run.thread.log.Messages()
	if len(messages) == 0 {
		return 0, 0, 0
	}
	return messages[0].Seq, compact.PrunedThrough(e.run.thread.log), messages[len(messages)-1].Seq
}

// IsNew is for text that the model should get once. It reports true if neither the system prompt nor the
// conversation has it now, and then to only one of the calls of a step, which should put it in its result.
// So text comes again after an undo or a summary has taken it away, and not after a restart.
func (e *Env) IsNew(text string) bool {
	thread := e.run.thread
	return !strings.Contains(e.run.engine.system.current().Prompt, text) && thread.mentions.IsNew(thread.log, text)
}

// ResultBytes is the most that the model is given of the result.
func (e *Env) ResultBytes() int { return e.run.engine.limits.ResultBytes }

// Ask puts a question to the user. It fails with [ErrNoForms] or [ErrDeclined].
func (e *Env) Ask(ctx context.Context, question Question) (string, error) {
	if e.run.profile.unattended {
		return "", errUnattended
	}
	question.Subagent = e.run.subagent
	return e.run.engine.user.Ask(ctx, question)
}

// Terminal returns where a command's output goes, for the user to watch.
func (e *Env) Terminal() *Terminal { return e.terminal }

// Keep marks text that the call gives the model as needed for the rest of the conversation, as a skill's
// instructions are. It stays when the result is pruned, and beside a summary. There, if room is short,
// only its first line stays, so that should say what it is. Call it before the call has its result.
func (e *Env) Keep(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.kept = append(e.kept, text)
}

// keptIn returns what the call asked to keep, if the model was given it: a hook may have withheld the result.
func (e *Env) keptIn(result string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	withheld := func(text string) bool { return !strings.Contains(result, e.run.engine.redact(text)) }
	return wording.Paragraphs(slices.DeleteFunc(e.kept, withheld)...)
}

// SetPlan replaces the task list that the user sees.
func (e *Env) SetPlan(ctx context.Context, plan history.Plan) error {
	if err := e.run.thread.log.Stage(history.Event{Run: e.run.id, Plan: &plan}); err != nil {
		return err
	}
	e.run.show(ctx, Update{Plan: &plan})
	return nil
}

// Post sends text to the session's inbox. The model reads it at its next step, or in the next turn.
func (e *Env) Post(text string) error {
	if e.run.profile.unattended {
		return errUnattended
	}
	e.run.engine.secrets.Refresh()
	return e.run.engine.background.Post(hiddenMessage(e.run.engine.redact(text)))
}

// Start runs work in the background until it ends or the session does, and returns the task's id.
// What work returns is posted to the inbox, unless it is empty. If the call
// runs a command whose [Terminal] has not exited, that terminal goes on showing it.
// With a progress, which may be nil, the user can see the work's output and ending in /jobs.
func (e *Env) Start(title string, progress Progress, work func(ctx context.Context) string) (string, error) {
	task := Task{Title: title, Progress: progress}
	if e.card.Command == "" {
		return e.start(task, work)
	}
	if e.terminal.detach() {
		task.Terminal = e.card.CallID
	}
	job := e.project.BeginJob()
	id, err := e.start(task, func(ctx context.Context) (report string) {
		defer func() {
			how := workspace.JobFinished
			if ctx.Err() != nil && task.IsServer() {
				how = workspace.JobServed
			} else if ctx.Err() != nil {
				how = workspace.JobStopped
			}
			changes := job.End(ctx, how)
			var note string
			if e.unwitnessed {
				note = e.project.SetAsideSettings(ctx, changes)
			}
			if report != "" {
				report = wording.Paragraphs(report, listChanges(e.project, "the job", changes), note)
			}
		}()
		return work(ctx)
	})
	if err != nil {
		job.End(e.run.engine.ctx, workspace.JobStopped)
	}
	return id, err
}

func (e *Env) start(task Task, work func(ctx context.Context) string) (string, error) {
	if e.run.profile.unattended {
		return "", errUnattended
	}
	task.Turn = e.run.turn
	e.hasTask.Store(true)
	return e.run.engine.background.Start(task, func(ctx context.Context) string {
		result, err := contain.Result(e.run.logger, func() (string, error) { return work(ctx), nil })
		if err != nil {
			result = "Error: " + err.Error()
		}
		e.run.engine.secrets.Refresh() // the user may have saved a key since the last call
		return e.run.engine.forModel(result)
	})
}

// StopTask cancels a task and waits for it.
func (e *Env) StopTask(ctx context.Context, id string) error {
	if e.run.profile.unattended {
		return errUnattended
	}
	return e.run.engine.background.Stop(ctx, id)
}

func hiddenMessage(text string) history.Message {
	return history.Message{Role: history.RoleUser, Blocks: []history.Block{hiddenText(text)}}
}

func hiddenText(text string) history.Block {
	return history.Block{Kind: history.BlockText, Text: text, Hidden: true}
}
