package turn

import (
	"context"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/history"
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
}

// Verdict is a hook's answer. The zero value lets things go on unchanged.
type Verdict struct {
	// Block, if set, is the reason for stopping the prompt or the call.
	Block string
	// Context is text for the model, added to the prompt or the result.
	Context string
}

// SetHooks replaces the session's own hooks, which follow the agent's, from its next run on.
func (e *Engine) SetHooks(hooks ...Hook) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.hooks = slices.Concat(e.agent.Hooks, hooks)
}

// consult asks each hook in turn until one blocks, and joins their context.
func (r *Run) consult(ask func(Hook) (Verdict, error)) (Verdict, error) {
	var all Verdict
	for _, hook := range r.hooks {
		verdict, err := recovered(r.logger, func() (Verdict, error) { return ask(hook) })
		if err != nil {
			return all, fmt.Errorf("a hook failed: %w", err)
		}
		all = Verdict{Block: verdict.Block, Context: paragraphs(all.Context, verdict.Context)}
		if all.Block != "" {
			break
		}
	}
	return all, nil
}

func (r *Run) beforePrompt(ctx context.Context, prompt history.Message) (Verdict, error) {
	return r.consult(func(hook Hook) (Verdict, error) {
		if hook.BeforePrompt == nil || r.origin != history.OriginLive && r.origin != history.OriginSideQuestion {
			return Verdict{}, nil
		}
		return hook.BeforePrompt(ctx, r, prompt.Clone())
	})
}

func (r *Run) beforeTool(ctx context.Context, call history.ToolCall) (Verdict, error) {
	return r.consult(func(hook Hook) (Verdict, error) {
		if hook.BeforeTool == nil {
			return Verdict{}, nil
		}
		return hook.BeforeTool(ctx, r, call)
	})
}

func (r *Run) afterTool(ctx context.Context, call history.ToolCall, result Result) Result {
	verdict, err := r.consult(func(hook Hook) (Verdict, error) {
		if hook.AfterTool == nil {
			return Verdict{}, nil
		}
		if err := cancellation(ctx); err != nil {
			return Verdict{}, err
		}
		return hook.AfterTool(ctx, r, call, result)
	})
	if err != nil && ctx.Err() != nil {
		return Result{Text: "The call ran, but was cancelled before a hook could check its result.", Failed: true, Lesson: result.Lesson}
	}
	if verdict.Block != "" {
		result = Result{Text: "The call ran, but a hook withheld its result: " + verdict.Block, Failed: true, Lesson: result.Lesson}
	}
	result.Text = paragraphs(result.Text, verdict.Context)
	if err != nil {
		result.Text = paragraphs(result.Text, err.Error())
	}
	return result
}
