package console

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/acp/client"
)

// Permit shows all that a call would do, and returns the option that the user picks. Anything but a yes rejects.
func (v *View) Permit(ctx context.Context, question client.Permission, prompter *Prompter) (string, error) {
	v.asking.Lock()
	defer v.asking.Unlock()
	prompter.DropTypeAhead()
	if ctx.Err() != nil {
		return "", nil
	}
	defer v.hold(question)()

	choices := "[y]es, [N]o"
	always := slices.IndexFunc(question.Options, func(o client.PermissionOption) bool { return o.Kind == client.AllowAlways })
	if always >= 0 {
		choices += ", [a] " + Line(question.Options[always].Name)
	}
	for {
		reply, err := prompter.Ask(ctx, "  Allow? "+choices+": ")
		reply = strings.ToLower(reply)
		switch {
		case err != nil && !errors.Is(err, ErrNoAnswer):
			return "", err
		case reply == "y" || reply == "yes":
			return question.Option(client.AllowOnce), nil
		case (reply == "a" || reply == "always") && always >= 0:
			return question.Options[always].ID, nil
		case reply == "" || reply == "n" || reply == "no":
			return question.Option(client.RejectOnce), nil
		}
	}
}

// Decide shows all that a call would do and a note, and returns the option of that kind.
func (v *View) Decide(question client.Permission, kind, note string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.showQuestion(question)
	v.print(yellow, indent(note))
	return question.Option(kind)
}

// hold shows a question, and keeps updates from scrolling it away until release is called.
func (v *View) hold(question client.Permission) (release func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.showQuestion(question)
	v.holding = true
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, update := range v.held {
			v.apply(update)
		}
		v.holding = false
		v.held = nil
	}
}

func (v *View) showQuestion(question client.Permission) {
	call := question.ToolCall
	call.Title = question.Title
	v.showTitle(call)
	v.shown[call.ID] = detailed

	// The agent adds a command as a code block unless the title is the whole of it.
	command, reason := cutFence(call.Text)
	switch {
	case len(call.Diffs) > 0:
		v.showDiffs(call.Diffs)
	case command != "":
		v.print(plain, indent("$ "+command))
	case call.Kind != "execute" && len(call.Input) > 0:
		v.print(plain, indent(string(call.Input)))
	}
	if reason != "" {
		v.print(yellow, indent(reason))
	}
}
