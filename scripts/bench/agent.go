package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"
)

const urlPlaceholder = "{url}"

// agent is how to start one of the measured programs.
type agent struct {
	name string
	env  []string
	path string
	args []string
}

// parseAgent reads NAME=COMMAND. It runs no shell, whose start would count against the agent.
func parseAgent(text string) (agent, error) {
	name, command, found := strings.Cut(text, "=")
	if !found || name == "" || strings.Contains(name, " ") {
		return agent{}, fmt.Errorf("%q is not NAME=COMMAND", text)
	}
	words, err := shell.Fields(command, nil)
	if err != nil {
		return agent{}, fmt.Errorf("the command of %s: %w", name, err)
	}
	return newAgent(name, words)
}

func newAgent(name string, words []string) (agent, error) {
	program := slices.IndexFunc(words, func(word string) bool {
		variable, _, found := strings.Cut(word, "=")
		return !found || !syntax.ValidName(variable)
	})
	if program < 0 {
		return agent{}, fmt.Errorf("the command of %s names no program", name)
	}
	path, err := exec.LookPath(words[program])
	if err == nil {
		path, err = filepath.Abs(path) // it starts in another directory
	}
	if err != nil {
		return agent{}, fmt.Errorf("the command of %s: %w", name, err)
	}
	return agent{name, words[:program], path, words[program+1:]}, nil
}

func (a agent) command(url, home, project string) *exec.Cmd {
	expand := func(words []string) (expanded []string) {
		for _, word := range words {
			expanded = append(expanded, strings.ReplaceAll(word, urlPlaceholder, url))
		}
		return expanded
	}
	cmd := exec.Command(a.path, expand(a.args)...)
	cmd.Dir = project
	cmd.Env = append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}, expand(a.env)...)
	return cmd
}
