package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

// A listed tool is paid for in every request, and providers refuse more than 128. So past a budget a server's tools
// are left unlisted. The model gets their names in a message, and a schema as the result of a search. Neither touches
// what came before, so the cached prefix holds.
const (
	listedBytes = 12 << 10
	listedTools = 40
	// indexBytes is shared by the servers whose tools are unlisted.
	indexBytes = 4 << 10

	// A search gives the best maxSchemas tools in full, and a line for each of the next.
	maxSchemas    = 5
	maxSummaries  = 25
	maxQueryWords = 32

	searchTool = "mcp_search"
	relayTool  = "mcp_call"
)

// serverTools are all the tools of one server.
type serverTools struct {
	server string
	tools  []turn.Tool
}

func (s serverTools) bytes() int {
	total := 0
	for _, tool := range s.tools {
		spec := tool.Spec()
		total += len(spec.Name) + len(spec.Description) + len(spec.Schema)
	}
	return total
}

// arrange returns every tool, and the index of those that are unlisted, which is empty if all fit.
func arrange(servers []serverTools) (tools []turn.Tool, index string) {
	fits := fitting(servers)
	var hidden []turn.Tool
	var indexed []serverTools
	for _, s := range servers {
		if fits[s.server] {
			tools = append(tools, s.tools...)
			continue
		}
		indexed = append(indexed, s)
		for _, tool := range s.tools {
			hidden = append(hidden, unlisted{tool})
		}
	}
	if len(hidden) == 0 {
		return tools, ""
	}
	return slices.Concat(tools, []turn.Tool{newSearchTool(hidden), relay{}}, hidden), describeIndex(indexed)
}

// fitting chooses the servers whose tools are listed: as many as the budget holds, each whole or not at all.
func fitting(servers []serverTools) map[string]bool {
	sizes := map[string]int{}
	for _, s := range servers {
		sizes[s.server] = s.bytes()
	}
	bySize := slices.SortedStableFunc(slices.Values(servers), func(a, b serverTools) int { return cmp.Compare(sizes[a.server], sizes[b.server]) })
	fits := map[string]bool{}
	var bytes, count int
	for _, s := range bySize {
		if bytes+sizes[s.server] <= listedBytes && count+len(s.tools) <= listedTools {
			fits[s.server] = true
			bytes += sizes[s.server]
			count += len(s.tools)
		}
	}
	return fits
}

func describeIndex(servers []serverTools) string {
	lines := []string{"These MCP tools are not in your list. Look up a tool's schema with " + searchTool + ", then use it through " + relayTool + "."}
	for _, s := range servers {
		prefix := toolPrefix(s.server)
		var names []string
		room := indexBytes / len(servers)
		for _, tool := range s.tools {
			name := strings.TrimPrefix(tool.Spec().Name, prefix)
			room -= len(name) + len(", ")
			if room < 0 {
				names = append(names, fmt.Sprintf("and %d more to search for", len(s.tools)-len(names)))
				break
			}
			names = append(names, name)
		}
		lines = append(lines, prefix+"NAME, for: "+strings.Join(names, ", "))
	}
	return strings.Join(lines, "\n")
}

// unlisted is a tool that can be called, but that no request names.
type unlisted struct{ turn.Tool }

func (unlisted) OfferedTo(turn.ModelInfo) bool { return false }

// relay lets a model call an unlisted tool through a listed one, since some providers let it name no other.
type relay struct{}

func (relay) Spec() turn.ToolSpec {
	return turn.ToolSpec{
		Name:        relayTool,
		Description: "Call an MCP tool that " + searchTool + " found.",
		Schema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},` +
			`"arguments":{"type":"object","additionalProperties":true}},"required":["name"]}`),
		Relays: true,
	}
}

func (relay) Prepare(context.Context, *turn.Env, json.RawMessage) (turn.Action, error) {
	return turn.Action{}, fmt.Errorf("no tool has that name; give it in full, as SERVER%sTOOL, or look for it with %s", separator, searchTool)
}

type searchInput struct {
	Query string `json:"query" jsonschema:"Tool names, or words for what you want to do"`
}

func newSearchTool(tools []turn.Tool) turn.Tool {
	spec := turn.ToolSpec{Name: searchTool, Description: "Get the schemas of MCP tools that are not in your list.", Concurrent: true}
	return turn.NewTool(spec, func(_ context.Context, env *turn.Env, input searchInput) (turn.Action, error) {
		return turn.Action{
			Title:  "Find MCP tools: " + input.Query,
			Kind:   history.ToolSearch,
			Access: turn.Access{Effect: turn.EffectNone},
			Run: func(context.Context) (turn.Result, error) {
				return turn.Result{Text: describeMatches(search(tools, input.Query), env.ResultBytes())}, nil
			},
		}, nil
	})
}

// search returns the tools that the query names. If it is no list of names, it returns those that have any of its words, best first.
func search(tools []turn.Tool, query string) []turn.ToolSpec {
	terms := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == '"' })
	terms = terms[:min(len(terms), maxQueryWords)]
	var named, found []turn.ToolSpec
	scores := map[string]int{}
	for _, tool := range tools {
		spec := tool.Spec()
		full := strings.ToLower(spec.Name)
		_, own, _ := strings.Cut(full, separator)
		if slices.Contains(terms, full) || slices.Contains(terms, own) {
			named = append(named, spec)
		}
		scores[spec.Name] = score(full, strings.ToLower(spec.Description), terms)
		if scores[spec.Name] > 0 {
			found = append(found, spec)
		}
	}
	if len(named) >= len(terms) {
		return named
	}
	slices.SortStableFunc(found, func(a, b turn.ToolSpec) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return found
}

// score counts a word in a tool's name three times as much as one in its description. A plural finds its singular.
func score(name, description string, terms []string) int {
	total := 0
	for _, term := range terms {
		for word := range strings.FieldsFuncSeq(term, func(r rune) bool { return r == '_' || r == '-' }) {
			stem := cmp.Or(strings.TrimSuffix(word, "s"), word)
			if strings.Contains(name, stem) {
				total += 3
			} else if strings.Contains(description, stem) {
				total++
			}
		}
	}
	return total
}

// describeMatches gives schemas while there is room for them whole, but always the first.
func describeMatches(matches []turn.ToolSpec, room int) string {
	if len(matches) == 0 {
		return "No tool matches. Try other words, or a server's name."
	}
	room -= maxSummaries * (maxNameBytes + summaryBytes)
	var parts, summaries []string
	for i, spec := range matches[:min(len(matches), maxSchemas+maxSummaries)] {
		whole := fmt.Sprintf("%s\n%s\nArguments: %s", spec.Name, spec.Description, spec.Schema)
		room -= len(whole)
		if i == 0 || i < maxSchemas && room >= 0 {
			parts = append(parts, whole)
		} else {
			summaries = append(summaries, spec.Name+": "+clip.Line(spec.Description, summaryBytes/2))
		}
	}
	if len(summaries) > 0 {
		heading := fmt.Sprintf("%d more match. Search for one by name to get its schema.\n", len(matches)-len(parts))
		parts = append(parts, heading+strings.Join(summaries, "\n"))
	}
	return strings.Join(parts, "\n\n")
}
