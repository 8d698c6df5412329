package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/logqueue"
)

// commands lists the subcommands, in the order of the help. A new one is a function that returns its
// [cobra.Command], and a line here: its help, its completion and the errors for its flags follow from that.
func (a *app) commands() []*cobra.Command {
	run := a.runCommand()
	return []*cobra.Command{
		a.demoCommand(),
		a.setupCommand(),
		a.doctorCommand(),
		a.chatCommand(run),
		run,
		a.trustCommand(),
		a.attachCommand(),
		a.sessionsCommand(),
		a.runsCommand(),
		a.mcpCommand(),
		a.serveCommand(),
		a.connectCommand(),
		a.conformCommand(),
		a.mockCommand(),
		a.tapCommand(),
		a.completionCommand(),
		a.versionCommand(),
	}
}

// execute runs the command that the arguments name, or else the stdio server.
func (a *app) execute(arguments []string) error {
	if isDetached(arguments) {
		return a.workDetached(a.interruptible(exitInterrupted))
	}
	cobra.EnableCommandSorting = false
	cobra.MousetrapHelpText = "" // or every launch on Windows would first list the system's processes
	a.settingFlags = a.args.SettingFlags()

	root := &cobra.Command{
		Use: programName + " [flags]",
		Long: `A coding agent for editors that speak the Agent Client Protocol (ACP). Without a
command it serves ACP on stdio, which is what an editor launches. In a terminal
it is "acp-agent chat".

A setting has three spellings, which win in this order: the flag --retain-history,
the variable ACP_AGENT_RETAIN_HISTORY, and the key retain_history in the config
file. "acp-agent doctor" shows where that is, and "acp-agent COMMAND --help" says more.`,
		Args:              cobra.ArbitraryArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.RunE = func(_ *cobra.Command, words []string) error { return a.runRoot(root, arguments, words) }
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		a.args.Err = errors.Join(a.args.Err, config.Explain(err, cmd.Flags()))
		// Cobra takes the word after an unknown flag for its value, even if that word is a command.
		isCommand := func(word string) bool { return slices.Contains(commandNames(root), word) }
		if cmd != root || slices.ContainsFunc(arguments, isCommand) {
			return misuse(cmd, a.args.Err)
		}
		return a.runRoot(root, arguments, root.Flags().Args())
	})
	root.SetHelpFunc(printHelp)
	root.SetOut(a.stdout)
	a.addFlag(root, "version", "", "print the version")
	a.addFlag(root, "stdio", "", "serve ACP on stdio, even in a terminal")
	a.addSettings(root, agentSettings()...)
	if namesOnly(root.Flags(), arguments) { // as at an editor's launch, which need not wait for the other commands
		root.SetArgs(append([]string{}, arguments...)) // for nil, cobra would read os.Args
		return root.Execute()
	}
	root.AddCommand(a.commands()...)

	// Flags may stand before the command's name, where cobra can skip one only if the root knows whether it takes a
	// value. So every command inherits a hidden copy of every flag, which its own flag of that name replaces.
	// A setting that means nothing to a command is accepted, since an editor gives `setup` the server's flags.
	inherited := root.PersistentFlags()
	inherited.BoolP("help", "h", false, "print this help")
	a.settingFlags.VisitAll(func(flag *pflag.Flag) {
		hidden := *flag
		hidden.Hidden = true
		inherited.AddFlag(&hidden)
	})
	for queue := []*cobra.Command{root}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		queue[0].Flags().SortFlags = false
		queue[0].Flags().VisitAll(func(flag *pflag.Flag) {
			if inherited.Lookup(flag.Name) == nil {
				inherited.AddFlag(a.args.Refusing(flag, fmt.Errorf("`--%s` belongs to another command", flag.Name)))
			}
		})
	}

	root.SetArgs(markWords(arguments, inherited))
	return root.Execute()
}

// namesOnly reports whether the arguments are all long flags of this set, and their values.
func namesOnly(flags *pflag.FlagSet, arguments []string) bool {
	for i := 0; i < len(arguments); i++ {
		name, isLong := strings.CutPrefix(arguments[i], "--")
		name, _, hasValue := strings.Cut(name, "=")
		flag := flags.Lookup(name)
		if !isLong || flag == nil {
			return false
		}
		if flag.NoOptDefVal == "" && !hasValue {
			i++
		}
	}
	return true
}

// runRoot starts the stdio server even if the command line is wrong, so that the editor gets to show the fault.
// The exception is a word that was meant as a command: one that comes first, or is close to a command's name.
func (a *app) runRoot(root *cobra.Command, arguments, words []string) error {
	if len(words) > 0 {
		hint := config.Suggest(words[0], commandNames(root))
		if hint != "" || strings.TrimPrefix(words[0], wordMark) == arguments[0] {
			return usageErrorf("unknown command%s\nSee `acp-agent --help`. To send a prompt, use `acp-agent run PROMPT`.", hint)
		}
		a.args.Err = errors.Join(a.args.Err, errStrayWord)
	}
	if a.args.On("version") {
		return a.version(context.Background())
	}
	if len(words) == 0 && !a.args.On("stdio") && console.IsTerminal(a.stdin) && console.IsTerminal(a.stdout) {
		a.args = config.Args{} // the flags are read again, as those of chat
		return a.execute(append([]string{"chat"}, arguments...))
	}
	return a.stdio(a.startServing())
}

func commandNames(parent *cobra.Command) []string {
	var names []string
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return names
}

// wordMark stands before an argument that the flag parser must leave alone. No real argument can hold it.
const wordMark = "\x00"

// markWords marks the arguments that start with a dash and yet can be no flag, such as a prompt that starts with a
// bullet. [app.action] takes the marks off.
func markWords(arguments []string, flags *pflag.FlagSet) []string {
	marked := append([]string{}, arguments...) // for nil, cobra would read os.Args
	for i := 0; i < len(marked) && marked[i] != "--"; i++ {
		name := strings.TrimPrefix(strings.TrimPrefix(marked[i], "-"), "-")
		switch flag := flags.Lookup(name); {
		case name == marked[i] || name == "":
		case flag != nil && flag.NoOptDefVal == "":
			i++ // its value
		case name[0] > unicode.MaxASCII || !unicode.IsLetter(rune(name[0])):
			marked[i] = wordMark + marked[i]
		}
	}
	return marked
}

// action makes the RunE of a command that does its work and ends. A signal ends its context.
func (a *app) action(run func(context.Context) error) func(*cobra.Command, []string) error {
	return a.runner(func() error { return run(a.interruptible(exitInterrupted)) })
}

// service makes the RunE of a command that serves until it is stopped.
func (a *app) service(run func(context.Context) error) func(*cobra.Command, []string) error {
	return a.runner(func() error { return run(a.startServing()) })
}

func (a *app) runner(run func() error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, words []string) error {
		if a.args.Err != nil {
			return misuse(cmd, a.args.Err)
		}
		for _, word := range words {
			a.args.Words = append(a.args.Words, strings.TrimPrefix(word, wordMark))
		}
		defer a.closeScreen()
		return run()
	}
}

// startServing makes this process a server: it never waits for stderr, outlives a closed pipe, and ends with
// success on a signal, which ends the returned context.
func (a *app) startServing() context.Context {
	survivePipes()
	a.queue = logqueue.New(a.stderr)
	log.SetOutput(a.queue) // for the libraries that use the default logger
	return a.interruptible(0)
}

// addFlag gives a command a flag of its own, whose value arrives in a.args. Without a placeholder it is a switch.
// The choices are what Tab offers.
func (a *app) addFlag(cmd *cobra.Command, name, placeholder, help string, choices ...string) {
	cmd.Flags().AddFlag(a.args.Flag(name, placeholder, help))
	if len(choices) > 0 {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
}

// addSettings shows `--config` and the named settings in a command's help and completion.
func (a *app) addSettings(cmd *cobra.Command, names ...string) {
	for _, name := range append([]string{"config"}, names...) {
		cmd.Flags().AddFlag(a.settingFlags.Lookup(name))
		// Commands share these flags, so all but the first to register are refused.
		_ = cmd.RegisterFlagCompletionFunc(name, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			if choices := config.Choices(name); choices != nil {
				return choices, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		})
	}
}

// agentSettings names the settings of every command that runs the agent.
func agentSettings() []string {
	return config.FlagsOf(config.GroupModel, config.GroupLimits, config.GroupAgent, config.GroupHistory)
}

// The checks of a command's words, for its Args. Cobra's own would quote a word, which may be a misplaced key.

var errStrayWord = errors.New("the command line has an argument that belongs to no flag")

func noWords(cmd *cobra.Command, words []string) error {
	if len(words) > 0 {
		return misuse(cmd, errStrayWord)
	}
	return nil
}

// oneWord takes a description such as "session's id".
func oneWord(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, words []string) error {
		if len(words) != 1 || strings.TrimSpace(words[0]) == "" {
			return misuse(cmd, fmt.Errorf("%s takes one %s", shortPath(cmd), what))
		}
		return nil
	}
}

// someWords takes a description such as "the text to find".
func someWords(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, words []string) error {
		if strings.TrimSpace(strings.Join(words, "")) == "" {
			return misuse(cmd, fmt.Errorf("%s needs %s", shortPath(cmd), what))
		}
		return nil
	}
}

// onlySubcommands refuses the words that are left when none of them names a subcommand.
func onlySubcommands(cmd *cobra.Command, words []string) error {
	if len(words) > 0 {
		return needSubcommand(cmd, words)
	}
	return nil
}

// needSubcommand is the RunE of a command that does nothing by itself.
func needSubcommand(cmd *cobra.Command, words []string) error {
	names, hint := commandNames(cmd), ""
	if len(words) > 0 {
		hint = config.Suggest(words[0], names)
	}
	return misuse(cmd, fmt.Errorf("%s takes one of %s%s", shortPath(cmd), strings.Join(names, ", "), hint))
}

func shortPath(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), programName+" ")
}

// misuse is the error for a wrong command line.
func misuse(cmd *cobra.Command, err error) error {
	return usageErrorf("%w\nSee `%s --help`.", err, cmd.CommandPath())
}
