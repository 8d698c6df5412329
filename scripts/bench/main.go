// Command bench measures acp-agent beside other ACP agents. The model answers at once, so only the agents are timed.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
)

const usage = `usage: bench [-binary PATH] [-runs N] [NAME=COMMAND ...]

Prints a Markdown table of medians. Each agent is started once to warm it up, and then once for each run.

COMMAND starts another agent on stdio. It is split as a shell would split it, and may begin with
variables. {url} stands for the origin of the model, which speaks the OpenAI, Anthropic and Gemini
formats. An agent gets PATH, a new HOME, and no other variable of yours. For example:

  bench 'other=OPENAI_API_KEY=none OPENAI_BASE_URL={url}/v1 other-agent --acp'

`

func main() {
	binary := flag.String("binary", "bin/acp-agent", "the acp-agent to measure")
	runs := flag.Int("runs", 5, "the number of runs for each agent")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(os.Stdout, *binary, *runs, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run prints the rows that it could measure, even if some agent failed.
func run(out io.Writer, binary string, runs int, others []string) error {
	if runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	ours, err := newAgent("acp-agent", []string{
		"ACP_AGENT_API_KEY=not-a-key", binary,
		"--provider", "openai-compatible", "--base-url", urlPlaceholder + "/v1", "--model", "scripted", "--retain-history",
	})
	if err != nil {
		return err
	}
	agents := []agent{ours}
	for _, text := range others {
		other, err := parseAgent(text)
		if err != nil {
			return err
		}
		agents = append(agents, other)
	}

	var rows []row
	var failures []error
	for i, agent := range agents {
		fmt.Fprintf(os.Stderr, "measuring %s\n", agent.name)
		figures, err := measure(agent, runs)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %s", agent.name, strings.TrimSpace(err.Error())))
			continue
		}
		rows = append(rows, row{name: agent.name, ours: i == 0, figures: figures})
	}
	if len(rows) > 0 {
		_, err = io.WriteString(out, table(rows, runs))
	}
	return errors.Join(append(failures, err)...)
}
