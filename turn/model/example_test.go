package model_test

import (
	"fmt"

	"github.com/acpagent/acp-agent/turn/model"
	"github.com/acpagent/acp-agent/turn/model/chat"
)

// A client is the Model of a turn.Agent. Making one opens no connection.
func Example() {
	local := chat.New(model.Config{Provider: "ollama", Name: "qwen3", ContextWindow: 32_000})
	fmt.Println(local.Info().ID())
	// Output: ollama/qwen3
}

func ExampleLookup() {
	provider, known := model.Lookup("groq")
	fmt.Println(known, provider.Format, provider.KeyVariables)
	// Output: true chat [GROQ_API_KEY]
}
