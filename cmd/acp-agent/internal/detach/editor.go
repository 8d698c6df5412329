package detach

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/markdown"
	"github.com/acpagent/acp-agent/turn"
)

const outputBytes = 6 << 10

// attachment shows a run to an editor. It turns the run's updates and questions back
// into the terms of package turn, which the editor's connection then words in its own dialect.
type attachment struct {
	follower *Follower
	user     turn.User
	// showing ends when the attachment is closed.
	showing context.Context
	close   context.CancelFunc

	mu    sync.Mutex
	calls client.ToolCalls
	// prompt is the user's message that is being put together.
	prompt *history.Message
	// next is replaced when the user sends it.
	next *reply
}

// reply is a message that the user is yet to send. It has its text once sent is closed.
type reply struct {
	sent chan struct{}
	text string
}

func newReply() *reply { return &reply{sent: make(chan struct{})} }

// Attach is for [acp.Server.Attach].
func (r Runs) Attach(ctx context.Context, id string, user turn.User) (acp.Attachment, error) {
	if status, known := r.Status(id); !known || status.State == Ended {
		return nil, nil
	}
	a := &attachment{user: user, next: newReply()}
	a.showing, a.close = context.WithCancel(context.WithoutCancel(ctx))
	var err error
	a.follower, err = r.Follow(ctx, id, client.Options{Update: a.update, Permission: a.permit, Form: a.fill})
	if err != nil {
		a.close()
		return nil, err
	}
	a.update(client.Update{})
	return a, nil
}

func (a *attachment) update(u client.Update) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.prompt != nil && (u.Kind != client.KindUserMessage || u.MessageID != a.prompt.ID) {
		a.user.Show(a.showing, turn.Update{Message: a.prompt})
		a.prompt = nil
	}
	var shown turn.Update
	switch u.Kind {
	case client.KindUserMessage:
		a.prompt = cmp.Or(a.prompt, &history.Message{ID: u.MessageID, Role: history.RoleUser})
		a.prompt.Blocks = append(a.prompt.Blocks, history.Text(u.Text))
		return
	case client.KindMessage, client.KindThought:
		shown = turn.Update{MessageID: u.MessageID, Delta: turn.Delta{Text: u.Text, Reasoning: u.Kind == client.KindThought}}
	case client.KindToolCall:
		a.calls.Apply(u)
		if u.TerminalID != "" && u.ToolCall.Status == "" {
			return // the output is shown at the end, since each card would repeat all of it
		}
		call, _ := a.calls.Get(u.ToolCall.ID)
		shown.Card = new(cardOf(call))
	case client.KindPlan:
		shown.Plan = &history.Plan{}
		for _, step := range u.Plan {
			shown.Plan.Steps = append(shown.Plan.Steps, history.PlanStep(step))
		}
	case client.KindNotice:
		shown.Notice = &turn.Notice{Text: u.Text}
	case client.KindContext:
		shown.Context = &turn.ContextUsage{Used: u.Context.Used, Size: u.Context.Size}
	default:
		attempt, _ := AttemptIn(u)
		if attempt.Ending == "" {
			return
		}
		shown.Notice = &turn.Notice{Text: fmt.Sprintf("Attempt %d, on %s: %s.", attempt.Number, attempt.Model, attempt.Ending)}
	}
	a.user.Show(a.showing, shown)
}

// cardOf takes the output out of the code block that the run has put it in, since the editor's connection adds its own.
func cardOf(call client.ToolCall) history.Card {
	if code, rest := markdown.CutBlock(call.Text); code != "" && rest == "" {
		call.Text = code
	}
	card := history.Card{
		CallID: call.ID, Name: call.Name, Arguments: cmp.Or(string(call.Input), "{}"), Title: call.Title,
		Kind: history.ToolKind(call.Kind), Status: cmp.Or(history.CallStatus(call.Status), history.CallPending),
		Output: clip.Middle(call.Text, outputBytes, ""),
	}
	if card.Kind == history.ToolExecute && card.Status.Final() && len(call.Diffs) > 0 {
		card.Command = call.Title // or else the diffs would be shown in place of the output
	}
	for _, location := range call.Locations {
		card.Locations = append(card.Locations, history.Location(location))
	}
	for _, diff := range call.Diffs {
		card.Diffs = append(card.Diffs, history.Diff{Path: diff.Path, Old: diff.OldText, New: diff.NewText, Created: diff.Created})
	}
	return card
}

// permit asks again after the user's next message if they dismiss the question, as an editor does when they send one.
func (a *attachment) permit(ctx context.Context, question client.Permission) (string, error) {
	a.mu.Lock()
	call, known := a.calls.Get(question.ToolCall.ID)
	a.mu.Unlock()
	if !known {
		call = question.ToolCall
	}
	call.Title = cmp.Or(question.Title, call.Title)
	if len(question.ToolCall.Diffs) > 0 {
		call.Diffs = question.ToolCall.Diffs
	}
	request := turn.Permission{Card: cardOf(call), Proposal: console.IsProposal(question)}
	// A block has a command that the title doesn't show whole, or else the arguments, which the card has too.
	switch code, reason := markdown.CutBlock(question.ToolCall.Text); {
	case request.Proposal:
		request.Card.Output = cmp.Or(question.ToolCall.Text, request.Card.Output)
	case request.Card.Kind == history.ToolExecute:
		request.Card.Command, request.Reason = code, reason
	default:
		request.Reason = reason
	}
	if i := slices.IndexFunc(question.Options, func(o client.PermissionOption) bool { return len(o.Rules) > 0 }); i >= 0 {
		request.Rules = question.Options[i].Rules
	}
	for {
		next := a.nextMessage()
		consent, err := a.user.Permit(ctx, request)
		if rejection, ok := errors.AsType[*turn.Rejection](err); ok {
			return "", &client.Rejection{Reason: rejection.Reason}
		}
		switch {
		case err != nil:
			return "", err
		case consent == turn.AllowOnce:
			return question.Option(client.AllowOnce), nil
		case consent == turn.AllowAlways:
			return question.Option(client.AllowAlways), nil
		case consent == turn.AllowAndAcceptEdits:
			return string(turn.ModeAcceptEdits), nil
		case consent == turn.AllowAndAuto:
			return string(turn.ModeAuto), nil
		case consent == turn.Reject:
			return question.Option(client.RejectOnce), nil
		}
		select {
		case <-next.sent:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// fill takes the user's next message for the answer to the model's question, if the editor has no forms.
// Any other form is declined then, and the run reads the message as it goes on.
func (a *attachment) fill(ctx context.Context, form client.Form) (client.FormAnswer, error) {
	next := a.nextMessage()
	answer, err := a.user.Ask(ctx, turn.Question{Text: form.Message, Form: form.Schema})
	switch {
	case errors.Is(err, turn.ErrNoForms):
		choices, isQuestion := console.Question(form)
		text := strings.Join(append([]string{form.Message}, choices...), "\n- ")
		a.user.Show(ctx, turn.Update{Notice: &turn.Notice{Text: text + "\n\nThe run waits for your next message."}})
		select {
		case <-next.sent:
		case <-ctx.Done():
			return client.FormAnswer{}, context.Cause(ctx)
		}
		if isQuestion {
			return client.FormAnswer{Action: "accept", Content: map[string]string{"answer": next.text}}, nil
		}
	case err == nil:
		return client.FormAnswer{Action: "accept", Content: json.RawMessage(answer)}, nil
	case !errors.Is(err, turn.ErrDeclined):
		return client.FormAnswer{}, err
	}
	return client.FormAnswer{Action: "decline"}, nil
}

func (a *attachment) nextMessage() *reply {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.next
}

// Wait implements [acp.Attachment].
func (a *attachment) Wait(ctx context.Context) (string, error) {
	const greeting = "This run is detached, and goes on if you leave. A message steers it, and `/stop` ends it."
	a.user.Show(ctx, turn.Update{Notice: &turn.Notice{Text: greeting}})
	status, err := a.follower.Wait(ctx)
	if err != nil {
		return "", err
	}
	a.update(client.Update{})
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, call := range a.calls.List() {
		if card := cardOf(call); card.Status == history.CallPending || card.Status == history.CallRunning {
			card.Status = history.CallCancelled
			a.user.Show(ctx, turn.Update{Card: &card})
		}
	}
	verdict, next := status.Summary(), "`/diff` shows its work, and `/apply` merges that into the project."
	if ending := status.Ending; ending != nil {
		verdict = ending.Verdict
		if ending.Applied {
			next = "Its work is applied."
		} else if status.lost() {
			next = fmt.Sprintf("`/apply %.8s` merges its work into the project.", ending.SessionID)
		}
	}
	return fmt.Sprintf("The detached run has ended: %s. %s", verdict, next), nil
}

// Steer implements [acp.Attachment].
func (a *attachment) Steer(ctx context.Context, message history.Message) (bool, error) {
	var content []client.Content
	for _, block := range message.Blocks {
		switch resource := block.Resource; {
		case block.Image != nil:
			content = append(content, client.Image(block.Image.MIME, block.Image.Data))
		case resource != nil && resource.Content != nil:
			content = append(content, client.Attachment(resource.URI, *resource.Content))
		case resource != nil:
			content = append(content, client.Link(resource.URI))
		default:
			content = append(content, client.Text(block.Text))
		}
	}
	taken, err := a.follower.Session.Steer(ctx, content...)
	if errors.Is(err, client.ErrDisconnected) {
		return false, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.next.text = message.Text()
	close(a.next.sent)
	a.next = newReply()
	return taken, err
}

// Stop implements [acp.Attachment].
func (a *attachment) Stop(ctx context.Context) error { return a.follower.Session.Cancel(ctx) }

// Close implements [acp.Attachment].
func (a *attachment) Close() {
	a.close()
	a.follower.Close()
}
