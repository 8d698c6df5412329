package main

import (
	"context"
	"embed"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
)

//go:embed completion
var completionScripts embed.FS

func shells() []string { return []string{"bash", "zsh", "fish"} }

// completion prints a shell's script. At each Tab, that runs `completion words -- WORD...` for the candidates.
func (a *app) completion(context.Context) error {
	if a.shift("words") {
		var lines strings.Builder
		for _, candidate := range complete(a.args.Words) {
			lines.WriteString(candidate + "\n")
		}
		return a.print(lines.String())
	}
	script, err := completionScripts.ReadFile("completion/" + strings.Join(a.args.Words, " ") + ".txt")
	if err != nil {
		return usageErrorf("completion takes one of %s", strings.Join(shells(), ", "))
	}
	return a.print(string(script))
}

// complete returns what the last of a command line's words may become.
func complete(words []string) []string {
	if len(words) == 0 || slices.Contains(words[:len(words)-1], "--") {
		return nil
	}
	current := words[len(words)-1]
	// Bash makes three words of --mode=plan.
	before := slices.DeleteFunc(slices.Clone(words[:len(words)-1]), func(word string) bool { return word == "=" })
	return slices.DeleteFunc(candidates(before, current), func(word string) bool { return !strings.HasPrefix(word, current) })
}

func candidates(before []string, current string) []string {
	if flag, _, inline := strings.Cut(current, "="); inline {
		return prefixed(flag+"=", choices(flag))
	}
	if len(before) > 0 && takesValue(before[len(before)-1]) {
		return choices(before[len(before)-1])
	}
	var typed app
	typed.args, _ = config.ParseArgs(before, options(), commandNames()) // an unfinished line has faults
	typed.shift("help")
	chosen := typed.shiftCommand()
	switch {
	case strings.HasPrefix(current, "-"):
		return prefixed("--", chosen.flags())
	case len(typed.args.Words) > 0:
		return nil
	case chosen.name == "":
		return commandNames()
	}
	return chosen.actions
}

func takesValue(word string) bool {
	name, isFlag := strings.CutPrefix(word, "--")
	return isFlag && slices.Contains(slices.Concat(options(), config.SettingFlags()), config.Option{Name: name, TakesValue: true})
}

func choices(flag string) []string {
	if flag == "--format" {
		return []string{"markdown", "jsonl"}
	}
	return config.Choices(flag)
}

func prefixed(prefix string, words []string) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = prefix + word
	}
	return all
}

// flags lists those that mean something to the command. Any other setting's is accepted, and has no effect.
func (c command) flags() []string {
	names := slices.Concat(c.options, c.moreSettings, []string{"help"})
	if len(c.settings)+len(c.moreSettings) == 0 {
		return names
	}
	return slices.Concat(names, []string{"config"}, config.FlagsOf(c.settings...))
}
