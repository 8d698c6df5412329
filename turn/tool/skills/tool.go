package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/internal/arguments"
)

type input struct {
	Action      string `json:"action"`
	Name        string `json:"name"`
	File        string `json:"file"`
	Offset      int    `json:"offset"`
	Description string `json:"description"`
	// Content is a pointer so that a patch can't delete text by leaving it out.
	Content *string `json:"content"`
	OldText string  `json:"old_text"`
}

// Spec implements [turn.Tool].
func (*session) Spec() turn.ToolSpec {
	return turn.ToolSpec{
		Name: "skill",
		Description: "load a skill, or a file of it. create one for a reusable procedure: description says when to use it, content is Markdown. " +
			"patch one you created: old_text becomes content.",
		Schema: json.RawMessage(`{"type":"object","properties":{"action":{"type":"string","enum":["load","create","patch"]},` +
			`"name":{"type":"string"},"file":{"type":"string"},"offset":{"type":"integer"},"description":{"type":"string"},` +
			`"content":{"type":"string"},"old_text":{"type":"string"}},"required":["action","name"]}`),
	}
}

// Prepare implements [turn.Tool].
func (s *session) Prepare(_ context.Context, env *turn.Env, raw json.RawMessage) (turn.Action, error) {
	in, err := arguments.Decode[input](raw)
	if err != nil {
		return turn.Action{}, err
	}
	switch cmp.Or(in.Action, "load") {
	case "load":
		return s.prepareLoad(env, in)
	case "create":
		return s.prepareCreate(env, in)
	case "patch":
		return s.preparePatch(env, in)
	}
	return turn.Action{}, fmt.Errorf("action is %.40q; use load, create or patch", in.Action)
}

func (s *session) find(name string) (*skill, error) {
	current := s.current()
	if found := current.byName[commandName(strings.TrimPrefix(name, "/"))]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("there is no skill named %.80q. The skills:\n%s", name, cmp.Or(current.list(), "(none)"))
}
