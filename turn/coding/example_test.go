package coding_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/coding"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/anthropic"
)

type ticket struct {
	Number int `json:"number" jsonschema:"the ticket's number"`
}

func ticketTool() turn.Tool {
	return turn.Func[ticket]{
		Name: "ticket", Description: "Read a ticket.", Effect: turn.EffectNone,
		Run: func(_ context.Context, _ *turn.Env, in ticket) (string, error) {
			return fmt.Sprintf("Ticket %d: the total ignores quantities.", in.Number), nil
		},
	}
}

// The binary's agent with one more tool, for an editor to launch.
func Example() {
	key := os.Getenv("ANTHROPIC_API_KEY")
	agent, err := coding.New(coding.Options{
		Model:   anthropic.New(model.Config{APIKey: key}),
		Secrets: []string{key},
		Tools:   []turn.Tool{ticketTool()},
		Allow:   []string{"run(go test *)"},
		DataDir: "/var/lib/ticket-agent",
	})
	if err != nil {
		log.Fatal(err)
	}
	server := &acp.Server{Agent: agent}
	if err := server.Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// Without an editor nobody can be asked, so the mode and the rules decide. The model here is scripted.
func ExampleNew() {
	project, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(project)
	scripted := acptest.NewModel(
		acptest.Call("ticket", `{"number":7}`),
		acptest.Call("write_file", `{"path":"NOTES.md","content":"Multiply by the quantity."}`),
		acptest.Say("I left a note."),
	)
	agent, err := coding.New(coding.Options{Model: scripted, Tools: []turn.Tool{ticketTool()}, Allow: []string{"write(*.md)"}})
	if err != nil {
		log.Panic(err)
	}

	ctx := context.Background()
	registry := session.NewRegistry(ctx, session.Options{Agent: func() (*turn.Agent, error) { return agent, nil }})
	defer registry.Close()
	s, err := registry.New(ctx, turn.Workspace{Cwd: project}, nil)
	if err != nil {
		log.Panic(err)
	}
	report, err := s.Prompt(ctx, "Look into ticket 7.")
	fmt.Println(report.Answer, err)
	note, err := os.ReadFile(filepath.Join(project, "NOTES.md"))
	fmt.Println(string(note), err)
	// Output:
	// I left a note. <nil>
	// Multiply by the quantity. <nil>
}
