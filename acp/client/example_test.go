package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/acpagent/acp-agent/acp/client"
)

// Stream one prompt from an agent, and allow what it asks for.
func Example() {
	ctx := context.Background()
	cmd := agentCommand("agent") // any agent will do, such as exec.Command("acp-agent")
	conn, err := client.Launch(ctx, cmd, client.Options{
		Update: func(u client.Update) {
			if u.Kind == client.KindMessage {
				fmt.Print(u.Text)
			}
		},
		Permission: func(_ context.Context, p client.Permission) (string, error) {
			fmt.Println("Allowing", p.Title)
			return p.Option(client.AllowOnce), nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	session, err := conn.NewSession(ctx, client.Setup{Cwd: os.TempDir()})
	if err == nil {
		_, err = session.Prompt(ctx, client.Text("Tidy up"))
	}
	if err != nil {
		log.Print(err)
	}
	// Output:
	// Allowing tidy
	// All tidy.
}
