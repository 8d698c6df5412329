package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
)

//go:embed help
var helpTexts embed.FS

// command is a subcommand, or with no name the stdio server. Its help is help/NAME.txt, then that of its settings.
type command struct {
	name     string
	run      func(*app, context.Context) error
	options  []string
	settings []config.Group
	// takesWords is set if it has arguments other than flags.
	takesWords bool
	// lenient commands start even with a bad command line, since an editor launches them.
	lenient bool
	// server commands end with success on a signal.
	server bool
}

func commands() []command {
	agent := []config.Group{config.GroupModel, config.GroupLimits, config.GroupAgent, config.GroupHistory}
	return []command{
		{name: "", run: (*app).stdio, settings: agent, lenient: true, server: true},
		{name: "run", run: (*app).run, options: []string{"json", "resume", "cwd"}, settings: agent, takesWords: true},
		{name: "demo", run: (*app).demo},
		{name: "setup", run: (*app).setup, lenient: true},
		{name: "doctor", run: (*app).doctor, options: []string{"offline"}},
		{name: "sessions", run: (*app).sessions, options: []string{"json", "cwd", "format", "older-than", "dry-run"}, takesWords: true},
		{name: "runs", run: (*app).runs, options: []string{"json"}, takesWords: true},
		{name: "serve", run: (*app).serve, settings: append([]config.Group{config.GroupServing}, agent...), server: true},
		{name: "connect", run: (*app).connect, takesWords: true, server: true},
		{name: "version", run: (*app).version},
	}
}

// options are the flags that are no settings.
func options() []config.Option {
	return []config.Option{
		{Name: "help"}, {Name: "version"}, {Name: "json"}, {Name: "offline"}, {Name: "dry-run"},
		{Name: "resume", TakesValue: true}, {Name: "cwd", TakesValue: true},
		{Name: "format", TakesValue: true}, {Name: "older-than", TakesValue: true},
	}
}

func (a *app) dispatch(arguments []string) error {
	all := commands()
	var names []string
	for _, c := range all[1:] {
		names = append(names, c.name)
	}
	a.args, a.argsErr = config.ParseArgs(arguments, options(), names)
	if a.shift("help") {
		a.args.Flags["help"] = "true"
	}
	chosen := all[1+slices.IndexFunc(names, a.shift)]
	if chosen.name == "" && len(a.args.Words) > 0 {
		// Any other stray word is a flag's value gone wrong, which the editor should get to show.
		if hint := config.Suggest(a.args.Words[0], names); hint != "" || a.args.Words[0] == arguments[0] {
			return usageErrorf("unknown command%s\nSee `acp-agent --help`. To send a prompt, use `acp-agent run PROMPT`.", hint)
		}
	}
	switch {
	case a.args.On("help"):
		return a.print(chosen.help())
	case a.args.On("version"):
		return a.version(context.Background())
	}
	if a.argsErr = errors.Join(a.argsErr, chosen.check(a.args)); a.argsErr != nil && !chosen.lenient {
		return usageErrorf("%w\nSee `acp-agent %s --help`.", a.argsErr, chosen.name)
	}
	if chosen.server {
		survivePipes()
		return chosen.run(a, interruptible(0))
	}
	return chosen.run(a, interruptible(exitInterrupted))
}

// shift takes the first word away if it is that one.
func (a *app) shift(word string) bool {
	if len(a.args.Words) == 0 || a.args.Words[0] != word {
		return false
	}
	a.args.Words = a.args.Words[1:]
	return true
}

func (c command) check(args config.Args) error {
	var problems []error
	for _, option := range options() {
		if _, given := args.Flags[option.Name]; given && !slices.Contains(c.options, option.Name) {
			problems = append(problems, fmt.Errorf("`--%s` belongs to another command", option.Name))
		}
	}
	if len(args.Words) > 0 && !c.takesWords {
		problems = append(problems, errors.New("the command line has an argument that belongs to no flag"))
	}
	return errors.Join(problems...)
}

func (c command) help() string {
	name := c.name
	if name == "" {
		name = programName
	}
	text, _ := helpTexts.ReadFile("help/" + name + ".txt") // a test shows that each is there
	return string(text) + config.Help(c.settings...)
}

func (a *app) version(context.Context) error { return a.print(programName + " " + version + "\n") }
