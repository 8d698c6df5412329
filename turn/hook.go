package turn

import (
	"context"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/wording"
	"github.com/acpagent/acp-agent/turn/internal/contain"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// Hook watches or steers a session. Every field is optional, and may be called concurrently.
// A model call that a hook makes through the run is on that run's record.
type Hook struct {
	// BeforePrompt sees each of the user's prompts, side questions and steering messages.
	// An error or a panic fails the turn; of a steering message, it only blocks that.
	BeforePrompt func(ctx context.Context, run *Run, prompt history.Message) (Verdict, error)
	// BeforeTool sees each call before it is approved. An error or a panic blocks the call.
	BeforeTool func(ctx context.Context, run *Run, call history.ToolCall) (Verdict, error)
	// AfterTool sees the result of each call that ran. To block is to withhold that result from the model.
	// So is the result of a call that is cancelled before the hook has passed it.
	AfterTool func(ctx context.Context, run *Run, call history.ToolCall, result Result) (Verdict, error)
	// BeforeStop sees the answer with which the model wants to end a turn of the session's own. To block is to send
	// it back to work with the reason, three times a turn at most. Context is unused. An error or a panic fails the turn.
	BeforeStop func(ctx context.Context, run *Run, answer string) (Verdict, error)
	// MayWrite reports whether BeforeTool or AfterTool may change files when it sees a call of a tool. Around a call
	// that only looks, undo covers their changes only if so, since it takes two scans of the project to find them.
	MayWrite func(tool string) bool
}

// Verdict is a hook's answer. The zero value lets things go on unchanged.
type Verdict struct {
	// Block, if set, is the reason for stopping the prompt or the call, or for going on with the turn.
	Block string
	// Context is text for the model, added to the prompt or the result.
	Context string
}

// SetHooks replaces the session's own hooks, which follow the agent's, from its next run on.
func (e *Engine) SetHooks(hooks ...Hook) {
	e.hooks.Store(new(slices.Concat(e.agent.Hooks, hooks)))
}

// hooks are those that a run started with.
type hooks struct {
	run  *Run
	list []Hook
}

// consult asks each hook in turn until one blocks, and joins their context.
//
// If there is a hook that has is true of, and a project, what the hooks do to the files is on record as its author's work,
// as a formatter's is. Otherwise undo would take each such file for one that the user has changed since.
func (h hooks) consult(ctx context.Context, project *workspace.Project, has func(Hook) bool, ask func(Hook) (Verdict, error)) (Verdict, error) {
	if project != nil && slices.ContainsFunc(h.list, has) {
		if watch, err := project.Watch(ctx); err == nil { // the hooks will see the cancel too
			defer watch.End(ctx)
		}
	}
	var all Verdict
	for _, hook := range h.list {
		if !has(hook) {
			continue
		}
		verdict, err := contain.Result(h.run.logger, func() (Verdict, error) { return ask(hook) })
		if err != nil {
			return all, fmt.Errorf("a hook failed: %w", err)
		}
		all = Verdict{Block: verdict.Block, Context: wording.Paragraphs(all.Context, verdict.Context)}
		if all.Block != "" {
			break
		}
	}
	return all, nil
}

// watched returns the project in which hooks are watched, or nil if only the file tools' changes are recorded.
func (h hooks) watched(project *workspace.Project) *workspace.Project {
	if !h.run.engine.agent.Recording.Commands {
		return nil
	}
	return project
}

func (h hooks) mayWrite(tool string) bool {
	return slices.ContainsFunc(h.list, func(hook Hook) bool { return hook.MayWrite != nil && hook.MayWrite(tool) })
}

func (h hooks) beforePrompt(ctx context.Context, prompt history.Message) (Verdict, error) {
	has := func(hook Hook) bool { return hook.BeforePrompt != nil && h.run.profile.usersPrompts }
	return h.consult(ctx, h.watched(h.run.Project()), has, func(hook Hook) (Verdict, error) { return hook.BeforePrompt(ctx, h.run, prompt.Clone()) })
}

// beforeTool watches the hooks in project, unless that is nil.
func (h hooks) beforeTool(ctx context.Context, project *workspace.Project, call history.ToolCall) (Verdict, error) {
	has := func(hook Hook) bool { return hook.BeforeTool != nil }
	return h.consult(ctx, project, has, func(hook Hook) (Verdict, error) { return hook.BeforeTool(ctx, h.run, call) })
}

func (h hooks) beforeStop(ctx context.Context, answer string) (Verdict, error) {
	has := func(hook Hook) bool { return hook.BeforeStop != nil && h.run.profile.main }
	return h.consult(ctx, h.watched(h.run.Project()), has, func(hook Hook) (Verdict, error) { return hook.BeforeStop(ctx, h.run, answer) })
}

// afterTool returns the result as the hooks let the model have it. It watches them in project, unless that is nil.
func (h hooks) afterTool(ctx context.Context, project *workspace.Project, call history.ToolCall, result Result) Result {
	has := func(hook Hook) bool { return hook.AfterTool != nil }
	verdict, err := h.consult(ctx, project, has, func(hook Hook) (Verdict, error) {
		if err := contain.Cancellation(ctx); err != nil {
			return Verdict{}, err
		}
		return hook.AfterTool(ctx, h.run, call, result)
	})
	if err != nil && ctx.Err() != nil {
		return Result{Text: "The call ran, but was cancelled before a hook could check its result.", Failed: true, Lesson: result.Lesson}
	}
	if verdict.Block != "" {
		result = Result{Text: "The call ran, but a hook withheld its result: " + verdict.Block, Failed: true, Lesson: result.Lesson}
	}
	result.Text = wording.Paragraphs(result.Text, verdict.Context)
	if err != nil {
		result.Text = wording.Paragraphs(result.Text, err.Error())
	}
	return result
}
