package turn

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
)

// maxCutCalls is how often in one turn a model may try again after the output limit cut its tool calls short.
const maxCutCalls = 2

// Loop puts a prompt to the model, and runs the tools that it calls until it has an answer.
// A run may have any number of loops, but one at a time: a tool or a hook uses [Run.Detach] for its own.
func (r *Run) Loop(ctx context.Context, prompt history.Message) (Stop, error) {
	if r.looping.Swap(true) {
		return "", errors.New("the run is in a loop already; detach another run for this one")
	}
	defer r.looping.Store(false)
	stop, err := r.loop(ctx, prompt)
	r.note(func(report *Report) { report.Stop = stop })
	return stop, err
}

func (r *Run) loop(ctx context.Context, prompt history.Message) (Stop, error) {
	if stop, err := r.begin(ctx, prompt); stop != "" || err != nil {
		return stop, err
	}
	cuts := 0
	for range r.maxCalls {
		if _, err := r.readInbox(ctx, false); err != nil {
			return "", err
		}
		answer, finish, err := r.step(ctx)
		if err != nil {
			return "", err
		}
		switch calls := answer.Calls(); {
		case finish == FinishRefusal:
			return StopRefusal, r.thread.log.Stage(history.Event{Retract: r.id})
		case finish == FinishLength:
			cuts++
			if err = r.skipCalls(calls, cutShortNote); len(calls) == 0 || cuts > maxCutCalls {
				return StopMaxTokens, err
			}
		case len(calls) > 0:
			err = r.runCalls(ctx, calls)
		default:
			if more, err := r.readInbox(ctx, true); !more || err != nil {
				return StopEndTurn, err
			}
		}
		if err != nil {
			return "", err
		}
	}
	return StopMaxCalls, nil
}

// begin inserts the prompt and readies the system prompt and tools. It returns a Stop if a hook blocked the prompt.
func (r *Run) begin(ctx context.Context, prompt history.Message) (Stop, error) {
	if err := cmp.Or(cancellation(ctx), cancellation(r.ctx)); err != nil {
		return "", err
	}
	prompt.Role, prompt.ID = history.RoleUser, cmp.Or(prompt.ID, uuid.NewString())
	verdict, err := r.beforePrompt(ctx, prompt)
	if err != nil {
		return "", err
	}
	if verdict.Block != "" {
		prompt.Aside = true
		err := r.insert(ctx, prompt)
		r.warn(ctx, "A hook blocked this prompt: %s", verdict.Block)
		return StopBlocked, err
	}
	prompt.Blocks = slices.Concat(r.inboxBlocks(ctx, false), prompt.Blocks, r.contextBlocks(verdict))
	if err := r.insert(ctx, prompt); err != nil {
		return "", err
	}
	if r.system, err = r.engine.systemPrompt(); err != nil {
		return "", err
	}
	return "", r.takeTools(ctx)
}

func (r *Run) contextBlocks(verdict Verdict) []history.Block {
	var blocks []history.Block
	if verdict.Context != "" {
		blocks = append(blocks, hiddenText(r.engine.forModel(verdict.Context)))
	}
	if r.fork == nil && r.engine.Settings().Mode == ModePlan {
		blocks = append(blocks, hiddenText(planNote))
	}
	return blocks
}

// insert adds a user's message, to be stored with the receipt of the call that follows.
func (r *Run) insert(ctx context.Context, message history.Message) error {
	err := r.thread.log.Stage(history.Event{Run: r.id, Message: &message})
	r.show(ctx, Update{Message: &message})
	return err
}

// readInbox merges what is in the inbox into one message, and reports whether there was any.
func (r *Run) readInbox(ctx context.Context, final bool) (bool, error) {
	merged := history.Message{Role: history.RoleUser, Blocks: r.inboxBlocks(ctx, final)}
	if len(merged.Blocks) == 0 {
		return false, nil
	}
	merged.ID = uuid.NewString()
	return true, r.insert(ctx, merged)
}

// inboxBlocks empties the inbox. If final is set and it returns nothing, its last look found the inbox empty.
func (r *Run) inboxBlocks(ctx context.Context, final bool) (blocks []history.Block) {
	for r.thread == r.engine.main && len(blocks) == 0 {
		messages := r.engine.background.Drain(final)
		if len(messages) == 0 {
			break
		}
		for _, message := range messages {
			blocks = append(blocks, r.screened(ctx, message)...)
		}
	}
	return blocks
}

// screened puts what the user sent during a turn to the hooks, as any prompt is.
func (r *Run) screened(ctx context.Context, message history.Message) []history.Block {
	if !slices.ContainsFunc(message.Blocks, func(b history.Block) bool { return !b.Hidden }) {
		return message.Blocks
	}
	verdict, err := r.beforePrompt(ctx, message)
	switch {
	case err != nil:
		r.warn(ctx, "Your message was not sent, since %v", err)
		return nil
	case verdict.Block != "":
		r.warn(ctx, "A hook blocked your message: %s", verdict.Block)
		return nil
	}
	return slices.Concat(message.Blocks, r.contextBlocks(verdict))
}
