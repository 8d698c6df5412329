package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console/styled"
	"github.com/acpagent/acp-agent/internal/markdown"
)

// proposalKind is the kind of a call that proposes a plan.
const proposalKind = "switch_mode"

// Asker is a [Screen] or a [Prompter].
type Asker interface {
	Ask(ctx context.Context, question string) (string, error)
}

// Permit shows all that a call would do, and returns the option that the user picks. Anything but a yes rejects,
// and words of the user's own are the reason, in a [*client.Rejection].
func (v *View) Permit(ctx context.Context, question client.Permission, asker Asker) (string, error) {
	v.asking.Lock()
	defer v.asking.Unlock()
	if ctx.Err() != nil {
		return "", nil
	}
	defer v.pause(func() { v.showQuestion(question) })()

	// options has the replies that pick one, in lower case.
	no := question.Option(client.RejectOnce)
	options := map[string]string{"": no, "n": no, "no": no}
	prompt := ""
	if IsProposal(question) {
		for i, option := range question.Options {
			prompt += fmt.Sprintf("  %d. %s\n", i+1, Line(option.Name))
			options[strconv.Itoa(i+1)] = option.ID
		}
		prompt += "  A number, Enter for no, or say what to change: "
	} else {
		prompt = "  Allow? [y]es, [N]o"
		options["y"], options["yes"] = question.Option(client.AllowOnce), question.Option(client.AllowOnce)
		if i := slices.IndexFunc(question.Options, func(o client.PermissionOption) bool { return o.Kind == client.AllowAlways }); i >= 0 {
			prompt += ", [a] " + Line(question.Options[i].Name)
			options["a"], options["always"] = question.Options[i].ID, question.Options[i].ID
		}
		prompt += ", or say why not: "
	}

	for {
		reply, err := asker.Ask(ctx, prompt)
		option, picked := options[strings.ToLower(reply)]
		switch {
		case err != nil && !errors.Is(err, ErrNoAnswer):
			return "", err
		case picked:
			return option, nil
		case len(reply) > 1 && !strings.EqualFold(reply, "yes") && !strings.EqualFold(reply, "always"):
			return "", &client.Rejection{Reason: reply}
		} // a slip of one key, or a yes that isn't on offer, is asked again
	}
}

// IsProposal reports whether the question asks to approve a plan.
func IsProposal(question client.Permission) bool { return question.ToolCall.Kind == proposalKind }

// Decide shows all that a call would do and a note, and returns the option of that kind.
func (v *View) Decide(question client.Permission, kind, note string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.showQuestion(question)
	v.printWords(styled.Yellow, indent(note))
	return question.Option(kind)
}

// pause shows a question, and keeps updates from scrolling it away until resume is called.
func (v *View) pause(show func()) (resume func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	show()
	v.paused = true
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, update := range v.backlog {
			v.apply(update)
		}
		v.paused = false
		v.backlog = nil
	}
}

func (v *View) showQuestion(question client.Permission) {
	call := question.ToolCall
	call.Title = question.Title
	v.showTitle(call)
	v.shown[call.ID] = detailed
	if IsProposal(question) {
		// A plan is what was asked for, so it is part of the answer.
		v.say(client.Update{MessageID: call.ID, Text: call.Text})
		v.endMessage()
		return
	}

	// The agent adds a command as a code block unless the title is the whole of it, and other calls' arguments too.
	code, reason := markdown.CutBlock(call.Text)
	switch {
	case len(call.Diffs) > 0:
		v.showDiffs(call, true)
	case code != "" && call.Kind == "execute":
		v.print(styled.Plain, indent("$ "+code))
	case code != "":
		v.print(styled.Plain, indent(code))
	case call.Kind != "execute" && len(call.Input) > 0:
		v.print(styled.Plain, indent(string(call.Input)))
	}
	if reason != "" {
		v.printWords(styled.Yellow, indent(reason))
	}
}
