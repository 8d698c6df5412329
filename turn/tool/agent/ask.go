package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

const maxQuestionBytes = 4000

// AskUser is the tool `ask_user`. It shows a form where the editor offers one,
// and otherwise has the model end its turn with the question.
type AskUser struct{}

type askInput struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices,omitempty"`
}

// Spec implements [turn.Tool].
func (AskUser) Spec() turn.ToolSpec { return askTool().Spec() }

// Prepare implements [turn.Tool].
func (AskUser) Prepare(ctx context.Context, env *turn.Env, input json.RawMessage) (turn.Action, error) {
	return askTool().Prepare(ctx, env, input)
}

func askTool() turn.Tool {
	const description = "Ask the user what only they can decide. Never ask for secrets."
	return turn.NewTool(turn.ToolSpec{Name: "ask_user", Description: description}, prepareAsk)
}

func prepareAsk(_ context.Context, env *turn.Env, in askInput) (turn.Action, error) {
	size := len(in.Question) + len(strings.Join(in.Choices, "\n"))
	if strings.TrimSpace(in.Question) == "" || size > maxQuestionBytes {
		return turn.Action{}, fmt.Errorf("give a question, of at most %d bytes with its choices", maxQuestionBytes)
	}
	run := func(ctx context.Context) (turn.Result, error) {
		answer, err := env.Ask(ctx, turn.Question{Text: in.Question, Choices: in.Choices})
		switch {
		case errors.Is(err, turn.ErrNoForms):
			return turn.Result{
				Text:    "This editor has no forms. End your turn with the question; the next message is the answer.",
				Display: strings.Join(append([]string{in.Question}, in.Choices...), "\n- "),
			}, nil
		case errors.Is(err, turn.ErrDeclined):
			return turn.Result{Text: "The user declined to answer."}, nil
		case err != nil:
			return turn.Result{}, err
		}
		text := fmt.Sprintf("Asked %q\nThe user answered: %s", clip.Line(in.Question, 300), answer)
		env.Keep(text)
		return turn.Result{Text: text, Display: answer}, nil
	}
	return turn.Action{Title: in.Question, Access: turn.Access{Effect: turn.EffectSession}, Run: run}, nil
}
