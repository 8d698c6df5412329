package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/logqueue"
)

//go:embed help
var helpTexts embed.FS

// command is a subcommand, or with no name the stdio server. Its help is help/NAME.txt, then that of its settings.
type command struct {
	name string
	run  func(*app, context.Context) error
	// options are those of [options] that it takes.
	options  []string
	settings []config.Group
	// moreSettings are flags of settings that matter to it, beside those groups.
	moreSettings []string
	// actions are what its first argument may be, if that is one of a few.
	actions []string
	// takesWords is set if it has arguments other than flags.
	takesWords bool
	// lenient commands start even with a bad command line, since an editor launches them.
	lenient bool
	// server commands end with success on a signal, and never wait for stderr.
	server bool
}

func commands() []command {
	agent := []config.Group{config.GroupModel, config.GroupLimits, config.GroupAgent, config.GroupHistory}
	storage := []string{"data-dir", "store"}
	return []command{
		{name: "", run: (*app).stdio, settings: agent, lenient: true, server: true},
		{name: "run", run: (*app).run, options: []string{"json", "stream-json", "resume", "continue", "cwd"}, settings: agent, takesWords: true},
		{name: "demo", run: (*app).demo, takesWords: true},
		{name: "setup", run: (*app).setup, moreSettings: []string{"provider", "base-url", "model"}, lenient: true},
		{name: "doctor", run: (*app).doctor, options: []string{"offline"}, moreSettings: config.FlagsOf(agent...)},
		{
			name: "sessions", run: (*app).sessions, options: []string{"json", "cwd", "format", "older-than", "dry-run"},
			moreSettings: storage, actions: sessionActionNames(), takesWords: true,
		},
		{name: "runs", run: (*app).runs, options: []string{"json"}, moreSettings: storage, takesWords: true},
		{name: "mcp", run: (*app).mcp, moreSettings: []string{"data-dir"}, actions: []string{"login", "logout"}, takesWords: true},
		{name: "serve", run: (*app).serve, settings: append([]config.Group{config.GroupServing}, agent...), server: true},
		{name: "connect", run: (*app).connect, moreSettings: []string{"tls-ca", "allow-plaintext"}, takesWords: true, server: true},
		{name: "completion", run: (*app).completion, actions: shells(), takesWords: true},
		{name: "version", run: (*app).version},
	}
}

// options are the flags that are no settings.
func options() []config.Option {
	return []config.Option{
		{Name: "help"}, {Name: "version"}, {Name: "json"}, {Name: "offline"}, {Name: "dry-run"},
		{Name: "continue"}, {Name: "stream-json"},
		{Name: "resume", TakesValue: true}, {Name: "cwd", TakesValue: true},
		{Name: "format", TakesValue: true}, {Name: "older-than", TakesValue: true},
	}
}

func commandNames() []string {
	var names []string
	for _, c := range commands()[1:] {
		names = append(names, c.name)
	}
	return names
}

func (a *app) dispatch(arguments []string) error {
	names := commandNames()
	a.args, a.argsErr = config.ParseArgs(arguments, options(), names)
	if a.shift("help") {
		a.args.Flags["help"] = "true"
	}
	chosen := a.shiftCommand()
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
	a.argsErr = errors.Join(a.argsErr, chosen.check(a.args))
	if a.argsErr != nil && !chosen.lenient {
		return usageErrorf("%w\nSee `acp-agent %s --help`.", a.argsErr, chosen.name)
	}
	if chosen.server {
		survivePipes()
		a.queue = logqueue.New(a.stderr)
		log.SetOutput(a.queue) // for the libraries that use the default logger
		return chosen.run(a, interruptible(0))
	}
	return chosen.run(a, interruptible(exitInterrupted))
}

// shiftCommand takes a command's name away from the words, and returns that command or else the stdio server.
func (a *app) shiftCommand() command {
	all := commands()
	for _, c := range all[1:] {
		if a.shift(c.name) {
			return c
		}
	}
	return all[0]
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
		_, given := args.Flags[option.Name]
		if given && !slices.Contains(c.options, option.Name) {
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
