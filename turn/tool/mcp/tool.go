package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/internal/schema"
)

const (
	maxNameBytes        = 64
	maxServerNameBytes  = 32
	maxDescriptionBytes = 4 << 10
	separator           = "__"
)

// tool is one of a server's tools.
type tool struct {
	server *server
	name   string // as the server knows it
	spec   turn.ToolSpec
}

// adopt turns a server's list into tools sorted by name, and says why any is left out.
func (s *server) adopt(listed []*sdk.Tool) (tools []turn.Tool, problems []string) {
	taken := map[string]bool{}
	for _, each := range listed {
		spec, err := s.describe(each)
		if err == nil && taken[spec.Name] {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("%q (%v)", each.Name, err))
			continue
		}
		taken[spec.Name] = true
		tools = append(tools, &tool{server: s, name: each.Name, spec: spec})
	}
	slices.SortFunc(tools, func(a, b turn.Tool) int { return cmp.Compare(a.Spec().Name, b.Spec().Name) })
	return tools, problems
}

func (s *server) describe(listed *sdk.Tool) (turn.ToolSpec, error) {
	if listed.Name == "" {
		return turn.ToolSpec{}, errors.New("it has no name")
	}
	encoded, err := json.Marshal(listed.InputSchema)
	if err != nil {
		return turn.ToolSpec{}, err
	}
	input, err := inputSchema(s.redactor.Replace(string(encoded)))
	description := s.redactor.Replace(cmp.Or(strings.TrimSpace(listed.Description), listed.Title, listed.Name))
	return turn.ToolSpec{
		Name: toolName(s.config.Name, listed.Name), Description: clip.Head(description, maxDescriptionBytes), Schema: input,
	}, err
}

// toolName is SERVER__TOOL in the form that every provider accepts. It depends on nothing
// else, and its first separator ends the server's part, so that saved rules keep their meaning.
func toolName(server, tool string) string {
	prefix := strings.Join(strings.FieldsFunc(legal(server), func(r rune) bool { return r == '_' }), "_")
	if prefix == "" || prefix[0] < 'A' {
		prefix = "mcp" + prefix
	}
	prefix = alias(server, prefix, maxServerNameBytes) + separator
	return prefix + alias(tool, legal(tool), maxNameBytes-len(prefix))
}

// alias fits changed into limit bytes, and marks it with a digest of the original if the two differ.
func alias(original, changed string, limit int) string {
	if changed == original && len(changed) <= limit {
		return changed
	}
	sum := sha256.Sum256([]byte(original))
	mark := fmt.Sprintf("-%x", sum[:3])
	return clip.Head(changed, limit-len(mark)) + mark
}

func legal(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

func (t *tool) Spec() turn.ToolSpec { return t.spec }

func (t *tool) Prepare(_ context.Context, _ *turn.Env, input json.RawMessage) (turn.Action, error) {
	return turn.Action{
		Title:  t.server.config.Name + ": " + t.name,
		Kind:   history.ToolOther,
		Access: turn.Access{Effect: turn.EffectExternal, Target: t.spec.Name},
		Run: func(ctx context.Context) (turn.Result, error) {
			reply, err := t.server.call(ctx, t.name, input)
			if err != nil {
				return turn.Result{}, fmt.Errorf("the MCP server %q: %w", t.server.config.Name, err)
			}
			result := convertResult(reply)
			result.Text = t.server.redactor.Replace(result.Text)
			return result, nil
		},
	}, nil
}

const maxSchemaBytes = 64 << 10

// inputSchema reduces a server's schema to what providers take. That may accept more than the original, which the server still enforces.
func inputSchema(encoded string) (json.RawMessage, error) {
	if len(encoded) > maxSchemaBytes {
		return nil, fmt.Errorf("its schema is over %d KiB", maxSchemaBytes>>10)
	}
	return schema.Clean([]byte(encoded))
}
