package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// resourcesTool stands among a server's own tools, so that the rules and settings for those cover it.
	resourcesTool = "mcp_resources"
	summaryBytes  = 160
)

type resourcesInput struct {
	URI    string `json:"uri,omitempty"`
	Cursor string `json:"cursor,omitempty" jsonschema:"For the list's next page"`
}

func (s *server) newResourcesTool() turn.Tool {
	spec := turn.ToolSpec{
		Name:        toolName(s.config.Name, resourcesTool),
		Description: "Read one of this MCP server's resources, or without a uri list them.",
	}
	return turn.NewTool(spec, func(_ context.Context, env *turn.Env, input resourcesInput) (turn.Action, error) {
		if input.URI == "" {
			list := func(ctx context.Context) (turn.Result, error) { return s.listResources(ctx, env.Ask, input.Cursor) }
			return s.action("list resources", spec.Name, list), nil
		}
		read := func(ctx context.Context) (turn.Result, error) { return s.readResource(ctx, env.Ask, input.URI) }
		return s.action("read "+input.URI, spec.Name, read), nil
	})
}

func (s *server) readResource(ctx context.Context, ask asker, uri string) (turn.Result, error) {
	var reply *sdk.ReadResourceResult
	err := s.call(ctx, ask, func(ctx context.Context, session *sdk.ClientSession, meta sdk.Meta) (err error) {
		reply, err = session.ReadResource(ctx, &sdk.ReadResourceParams{Meta: meta, URI: uri})
		return err
	})
	if err != nil {
		return turn.Result{}, err
	}
	var c contents
	for _, resource := range withoutNil(reply.Contents) {
		c.addResource(ctx, resource)
	}
	return c.result(), nil
}

// listResources returns one page, since a server may have a resource for each row of a database. The first has the templates too.
func (s *server) listResources(ctx context.Context, ask asker, cursor string) (turn.Result, error) {
	var page *sdk.ListResourcesResult
	var templates []*sdk.ResourceTemplate
	err := s.call(ctx, ask, func(ctx context.Context, session *sdk.ClientSession, _ sdk.Meta) (err error) {
		page, err = session.ListResources(ctx, &sdk.ListResourcesParams{Cursor: cursor})
		if err == nil && cursor == "" {
			templates, err = listTemplates(ctx, session)
		}
		return err
	})
	if err != nil {
		return turn.Result{}, err
	}
	var lines []string
	for _, template := range templates {
		lines = append(lines, "Template "+s.describeResource(template.URITemplate, template.Name, template.Description))
	}
	for _, resource := range withoutNil(page.Resources) {
		lines = append(lines, s.describeResource(resource.URI, resource.Name, resource.Description))
	}
	if page.NextCursor != "" {
		lines = append(lines, fmt.Sprintf("There are more, with the cursor %q.", page.NextCursor))
	}
	return turn.Result{Text: cmp.Or(strings.Join(lines, "\n"), "It lists no resources.")}, nil
}

func listTemplates(ctx context.Context, session *sdk.ClientSession) ([]*sdk.ResourceTemplate, error) {
	templates, err := allPages(func(cursor string) ([]*sdk.ResourceTemplate, string, error) {
		page, err := session.ListResourceTemplates(ctx, &sdk.ListResourceTemplatesParams{Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		return page.ResourceTemplates, page.NextCursor, nil
	})
	if isUnknownMethod(err) {
		return nil, nil
	}
	return templates, err
}

func (s *server) describeResource(uri, name, description string) string {
	return uri + " " + clip.Line(s.secrets.redact(strings.TrimSuffix(name+": "+description, ": ")), summaryBytes)
}
