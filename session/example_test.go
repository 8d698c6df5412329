package session_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// A program with no editor gives an agent a tool of its own, and a prompt.
func ExampleSession_Prompt() {
	type place struct {
		City string `json:"city"`
	}
	weather := turn.Func[place]{
		Name: "weather", Description: "Today's weather in a city.", Effect: turn.EffectNone,
		Run: func(_ context.Context, _ *turn.Env, in place) (string, error) {
			fmt.Println("looking up", in.City)
			return "-3 °C", nil
		},
	}
	model := acptest.NewModel(acptest.Call("weather", `{"city":"Oslo"}`), acptest.Say("It is cold."))
	agent := &turn.Agent{Model: model, Tools: []turn.Tool{weather}}

	ctx := context.Background()
	registry := session.NewRegistry(ctx, session.Options{Agent: func() (*turn.Agent, error) { return agent, nil }})
	defer registry.Close()
	s, err := registry.New(ctx, turn.Workspace{Cwd: os.TempDir()}, nil)
	if err != nil {
		log.Panic(err)
	}
	report, err := s.Prompt(ctx, "What is the weather in Oslo?")
	fmt.Println(report.Answer, err)
	// Output:
	// looking up Oslo
	// It is cold. <nil>
}

// A scope puts a classifier's call and the loop on one record, under one budget.
func ExampleRegistry_Scope() {
	model := acptest.NewModel(acptest.Reply(acptest.Say("safe"), acptest.Usage(12, 1)), acptest.Reply(acptest.Say("Done."), acptest.Usage(300, 2)))
	agent := &turn.Agent{Model: model, Budget: turn.Budget{RunTokens: 10_000}}
	registry := session.NewRegistry(context.Background(), session.Options{Agent: func() (*turn.Agent, error) { return agent, nil }})
	defer registry.Close()

	prompt := history.UserMessage("Tidy the README.")
	report, err := registry.Scope(context.Background(), "", turn.Workspace{Cwd: os.TempDir()}, func(ctx context.Context, run *turn.Run) error {
		request := turn.Request{System: "Answer safe or unsafe.", Messages: []history.Message{prompt}}
		verdict, err := run.Caller("application.classifier").Complete(ctx, request)
		if err == nil && verdict.Text() == "safe" {
			_, err = run.Loop(ctx, prompt)
		}
		return err
	})
	fmt.Println(report.Record.Status, err)
	for _, receipt := range report.Record.Receipts {
		fmt.Println(receipt.Role, *receipt.InputTokens)
	}
	// Output:
	// completed <nil>
	// application.classifier 12
	// agent.main 300
}
