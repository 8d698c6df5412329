package main

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

const commands = 10

// timeCommands returns the time for each of some short commands in one turn, or NaN if the agent didn't run them all.
func (r *trial) timeCommands(session *acptest.Session) float64 {
	const prompt = "BENCH-COMMANDS"
	var ran atomic.Int64
	r.model.SetDefault(acptest.Func(func(request turn.Request) acptest.Step {
		if !answers(request, prompt) {
			return acptest.Say("ok")
		}
		results := resultsIn(request)
		ran.Store(int64(strings.Count(strings.Join(results, "\n"), "ran-ok")))
		i := slices.IndexFunc(request.Tools, isShell)
		if i < 0 || len(results) >= commands {
			return acptest.Say("ok")
		}
		return callOf(request.Tools[i], fmt.Sprintf("printf 'ran-%%s %d' ok", len(results)))
	}))
	took := timed(func() { session.Start(prompt).Wait() })
	if ran.Load() < commands {
		return math.NaN()
	}
	return took / commands
}

func resultsIn(request turn.Request) []string {
	var results []string
	for _, message := range request.Messages {
		for _, block := range message.Blocks {
			if block.Result != nil {
				results = append(results, block.Result.Text)
			}
		}
	}
	return results
}

func isShell(tool turn.ToolSpec) bool {
	return slices.Contains([]string{"run_command", "bash", "Bash", "exec_command", "run_shell_command"}, tool.Name)
}

func callOf(shell turn.ToolSpec, command string) acptest.Step {
	parameter := "command"
	if shell.Name == "exec_command" {
		parameter = "cmd"
	}
	quoted, _ := json.Marshal(command) // a string always encodes
	return acptest.Call(shell.Name, fmt.Sprintf(`{%q:%s}`, parameter, quoted))
}
