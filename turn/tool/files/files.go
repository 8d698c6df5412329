// Package files gives an agent the tools read_file, write_file, edit_file, grep
// and glob, and the instructions that a project keeps for agents.
//
// A write changes only the bytes that it means to: line endings, byte order
// marks, UTF-16, legacy encodings, modes and links survive. It can be undone,
// and it never replaces a change that the model has not seen. Where the editor
// offers its buffers, unsaved text is read from them and edits go through them.
package files

import (
	"context"
	"encoding/json"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/internal/arguments"
)

// Extension is a [turn.Extension] that adds the file tools to a session.
type Extension struct{}

// Open implements [turn.Extension].
func (Extension) Open(context.Context, turn.Workspace) (turn.Features, error) {
	l := newLedger()
	return turn.Features{Tools: []turn.Tool{
		tool[readInput]{readSpec(), l.prepareRead},
		tool[writeInput]{writeSpec(), l.prepareWrite},
		tool[editInput]{editSpec(), l.prepareEdit},
		tool[grepInput]{grepSpec(), prepareGrep},
		tool[globInput]{globSpec(), prepareGlob},
	}}, nil
}

// tool is a [turn.Tool] whose input is an In.
type tool[In any] struct {
	spec    turn.ToolSpec
	prepare func(ctx context.Context, env *turn.Env, input In) (turn.Action, error)
}

func (t tool[In]) Spec() turn.ToolSpec { return t.spec }

func (t tool[In]) Prepare(ctx context.Context, env *turn.Env, input json.RawMessage) (turn.Action, error) {
	decoded, err := arguments.Decode[In](input)
	if err != nil {
		return turn.Action{}, err
	}
	return t.prepare(ctx, env, decoded)
}
