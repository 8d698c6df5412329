package skills

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/turn"
)

type input struct {
	Action      string `json:"action,omitempty" enum:"load,create,patch"`
	Name        string `json:"name"`
	File        string `json:"file,omitempty"`
	Offset      int    `json:"offset,omitempty"`
	Description string `json:"description,omitempty"`
	// Content is a pointer so that a patch can't delete text by leaving it out.
	Content *string `json:"content,omitempty"`
	OldText string  `json:"old_text,omitempty"`
}

func (s *session) tool() turn.Tool {
	return turn.NewTool(turn.ToolSpec{
		Name: "skill",
		Description: "load a skill, or a file of it. create one for a reusable procedure: description says when to use it, content is Markdown. " +
			"patch one you created: old_text becomes content.",
		Learns: true,
	}, s.prepare)
}

func (s *session) prepare(_ context.Context, env *turn.Env, in input) (turn.Action, error) {
	switch in.Action {
	case "create":
		return s.prepareCreate(env, in)
	case "patch":
		return s.preparePatch(env, in)
	}
	return s.prepareLoad(env, in)
}

func (s *session) find(name string) (*skill, error) {
	current := s.current()
	if found := current.byName[commandName(strings.TrimPrefix(name, "/"))]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("there is no skill named %.80q. The skills:\n%s", name, cmp.Or(current.list(), "(none)"))
}
