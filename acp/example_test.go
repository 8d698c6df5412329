package acp_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net"
	"os"
	"strings"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/chat"
	"github.com/acpagent/acp-agent/turn/tool/files"
	"github.com/acpagent/acp-agent/turn/tool/shell"
)

// A coding agent on a local model, for an editor to launch.
func ExampleServer() {
	server := &acp.Server{Agent: &turn.Agent{
		Model:      chat.New(model.Config{Provider: "ollama", Name: "qwen3"}),
		Extensions: []turn.Extension{files.Extension{}, shell.Extension{}},
	}}
	if err := server.Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// A connection is any reader and writer. Requests that came before the end of input are answered.
func ExampleServer_Serve() {
	server := &acp.Server{Agent: &turn.Agent{Model: acptest.NewModel()}}
	input := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"session/new","params":{}}`)
	var output strings.Builder
	if err := server.Serve(context.Background(), input, &output); err != nil {
		log.Fatal(err)
	}
	fmt.Print(output.String())
	// Output: {"jsonrpc":"2.0","id":1,"error":{"code":-32600,"message":"send initialize first"}}
}

// An agent without a model, which streams and asks.
func ExamplePromptHandler() {
	handler := acp.PromptHandler{Name: "doorman", Prompt: func(ctx context.Context, t *acp.Turn) error {
		t.Say("You said: " + t.Message.Text() + "\n")
		call := history.Card{CallID: rand.Text(), Title: "Open the door"}
		allowed, err := t.Permit(ctx, call)
		call.Status = history.CallFailed
		if allowed {
			call.Status = history.CallCompleted
			t.Say("Come in.")
		}
		t.ShowCall(call)
		return err
	}}

	// An editor would launch this program, and handler would be served on os.Stdin and os.Stdout.
	near, far := net.Pipe()
	go func() { _ = acp.Serve(context.Background(), handler, far, far) }()
	if err := knock(context.Background(), near); err != nil {
		log.Fatal(err)
	}
	// Output:
	// You said: Knock, knock
	// Open the door? Yes.
	// Come in.
}

// knock plays the editor.
func knock(ctx context.Context, agent net.Conn) error {
	conn := client.New(agent, agent, client.Options{
		Update: func(u client.Update) { fmt.Print(u.Text) },
		Permission: func(_ context.Context, p client.Permission) (string, error) {
			fmt.Println(p.Title + "? Yes.")
			return p.Option(client.AllowOnce), nil
		},
	})
	defer conn.Close()
	if err := conn.Initialize(ctx); err != nil {
		return err
	}
	session, err := conn.NewSession(ctx, client.Setup{Cwd: os.TempDir()})
	if err == nil {
		_, err = session.Prompt(ctx, client.Text("Knock, knock"))
	}
	return err
}
