package acp_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/acpagent/acp-agent/acp"
	"github.com/acpagent/acp-agent/acptest"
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
