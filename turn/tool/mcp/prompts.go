package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/markdown"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// maxPromptBytes is what the model is given of a prompt.
	maxPromptBytes = 100 << 10
	// maxPromptArguments is how many of a prompt's arguments can be given.
	maxPromptArguments = 32
)

// prompt is one of a server's prompts, as the slash command /SERVER:PROMPT.
type prompt struct {
	server     *server
	name       string // as the server knows it
	command    string
	parameters []*sdk.PromptArgument
}

func (s *server) commandsFor(listed []*sdk.Prompt) []turn.Command {
	var commands []turn.Command
	for _, each := range listed {
		parameters := withoutNil(each.Arguments)
		p := prompt{
			server:     s,
			name:       each.Name,
			command:    strings.Join(strings.Fields(s.config.Name+":"+each.Name), "-"),
			parameters: parameters[:min(len(parameters), maxPromptArguments)],
		}
		description := s.secrets.redact(cmp.Or(each.Description, each.Title, each.Name))
		commands = append(commands, turn.Command{Name: p.command, Description: description, Hint: p.hint(), Run: p.run})
	}
	return commands
}

// hint names the parameters in order, with the optional ones in brackets.
func (p prompt) hint() string {
	names := make([]string, len(p.parameters))
	for i, parameter := range p.parameters {
		names[i] = parameter.Name
		if !parameter.Required {
			names[i] = "[" + parameter.Name + "]"
		}
	}
	return strings.Join(names, " ")
}

func (p prompt) run(ctx context.Context, text string) (turn.Reply, error) {
	arguments := p.bind(text)
	for _, parameter := range p.parameters {
		if _, given := arguments[parameter.Name]; parameter.Required && !given {
			return turn.Reply{}, fmt.Errorf("the prompt needs its %s, as in %s", parameter.Name, markdown.Code("/"+p.command+" "+p.hint()))
		}
	}
	var reply *sdk.GetPromptResult
	err := p.server.call(ctx, p.server.workspace.Ask, func(ctx context.Context, session *sdk.ClientSession, meta sdk.Meta) (err error) {
		reply, err = session.GetPrompt(ctx, &sdk.GetPromptParams{Meta: meta, Name: p.name, Arguments: arguments})
		return err
	})
	if err != nil {
		return turn.Reply{}, fmt.Errorf("the MCP server %q: %w", p.server.config.Name, err)
	}
	rendered := p.server.secrets.redact(render(ctx, reply))
	if strings.TrimSpace(rendered) == "" {
		return turn.Reply{}, errors.New("the server's prompt is empty")
	}
	return turn.Reply{Prompt: clip.Middle(rendered, maxPromptBytes, "")}, nil
}

// render joins a prompt's messages into the one text that a command can give the model.
func render(ctx context.Context, reply *sdk.GetPromptResult) string {
	messages := withoutNil(reply.Messages)
	isDialogue := slices.ContainsFunc(messages, func(m *sdk.PromptMessage) bool { return m.Role != "user" })
	c := contents{textOnly: true}
	for _, message := range messages {
		if isDialogue {
			c.texts = append(c.texts, fmt.Sprintf("[%s]", message.Role))
		}
		c.add(ctx, message.Content)
	}
	return strings.Join(c.texts, "\n\n")
}

// bind gives the parameters their values: by name where a word is NAME=VALUE, and else in order.
// The last takes all that is left, as it was typed, so that it needs no quotes.
func (p prompt) bind(text string) map[string]string {
	arguments := map[string]string{}
	var open []string
	for _, parameter := range p.parameters {
		open = append(open, parameter.Name)
	}
	var unnamed []string // each with the space that followed it
	for _, word := range words(text) {
		name, value, named := strings.Cut(word, "=")
		if i := slices.Index(open, name); named && i >= 0 {
			arguments[name] = unquote(value)
			open = slices.Delete(open, i, i+1)
		} else {
			unnamed = append(unnamed, word)
		}
	}
	for i, name := range open[:min(len(open), len(unnamed))] {
		arguments[name] = unquote(unnamed[i])
		if i == len(open)-1 {
			arguments[name] = unquote(strings.Join(unnamed[i:], ""))
		}
	}
	return arguments
}

// words splits text at the space outside double quotes. Each word keeps the space that follows it.
func words(text string) []string {
	text = strings.TrimSpace(text)
	var all []string
	var quoted, afterSpace bool
	start := 0
	for i, r := range text {
		if afterSpace && !unicode.IsSpace(r) {
			all = append(all, text[start:i])
			start = i
		}
		if r == '"' {
			quoted = !quoted
		}
		afterSpace = !quoted && unicode.IsSpace(r)
	}
	if start < len(text) {
		all = append(all, text[start:])
	}
	return all
}

// unquote trims a value, and takes off the quotes if one pair encloses all of it.
func unquote(value string) string {
	value = strings.TrimSpace(value)
	if strings.Count(value, `"`) == 2 && value[0] == '"' && value[len(value)-1] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}
