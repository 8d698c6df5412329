package rules

import (
	"slices"
	"strings"
)

// This file is what the package knows about particular programs.
const (
	shells = "sh bash dash zsh ksh ash fish"
	// wrappers run a command that is given in their arguments.
	wrappers = `env sudo doas su runuser pkexec xargs parallel nice ionice chrt taskset nohup setsid stdbuf unbuffer
		time timeout watch flock chroot unshare nsenter strace ltrace command builtin exec eval busybox caffeinate
		npx bunx uvx cmd powershell pwsh start call wsl`
	// harmlessPrograms do no lasting harm with any arguments that a wildcard covers.
	harmlessPrograms = `ls cat head tail wc pwd echo true cd mkdir grep rg find diff stat du which
		basename dirname sort cut tr nl pytest`
)

func isShell(name string) bool { return oneOf(name, shells) }

// program is the name of the program that words run, however its path is spelt.
func program(words []word) string { return programName(words[0].text) }

func programName(path string) string {
	return strings.TrimSuffix(strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:]), ".exe")
}

// unwrap returns words and each command that they may run. Any argument of a
// wrapper counts as the start of one, which spares knowing every wrapper's flags.
func unwrap(words []word) [][]word {
	if len(words) == 0 {
		return nil
	}
	runs := [][]word{words}
	name := program(words)
	wraps := oneOf(name, wrappers) && (name != "command" || len(words) < 2 || !oneOf(words[1].text, "-v -V"))
	for i := 1; i < len(words); i++ {
		if wraps {
			runs = append(runs, words[i:])
		}
		wraps = wraps || oneOf(name, "find fd") && oneOf(words[i].text, "-exec -execdir -ok -okdir -x -X --exec --exec-batch")
	}
	return runs
}

// nestedScripts returns the strings that one of runs, all suffixes of the first, hands to a shell.
func nestedScripts(runs [][]word) []string {
	var scripts []string
	for _, run := range runs {
		name, arguments := program(run), run[1:]
		switch {
		case name == "eval":
			texts := make([]string, len(arguments))
			for i, argument := range arguments {
				texts[i] = argument.text
			}
			return append(scripts, strings.Join(texts, " "))
		case name == "watch" && len(arguments) > 0 && scripts == nil:
			scripts = append(scripts, arguments[len(arguments)-1].text)
		case name == "trap" && len(arguments) > 0:
			return append(scripts, arguments[0].text)
		case isShell(name), oneOf(name, "su runuser flock"):
			if script, ok := operandAfter(arguments, "-c --command"); ok {
				return append(scripts, script)
			}
		case name == "env" && len(arguments) > 1 && oneOf(arguments[0].text, "-S --split-string") && scripts == nil:
			scripts = append(scripts, arguments[1].text)
		}
	}
	return scripts
}

// operandAfter returns the first argument that follows one of flags and is not itself a flag.
func operandAfter(arguments []word, flags string) (string, bool) {
	seen := false
	for _, argument := range arguments {
		if seen && !argument.flag() {
			return argument.text, true
		}
		seen = seen || setsFlag(argument.text, flags)
	}
	return "", false
}

// harmlessPrefix returns how many leading words name a harmless command, or zero.
func harmlessPrefix(words []word) int {
	var subcommands string
	switch name := words[0].text; name {
	case "git":
		subcommands = "status diff log show blame grep shortlog describe ls-files rev-parse add commit"
	case "go":
		subcommands = "build test vet fmt list doc version"
	case "cargo":
		subcommands = "build check test clippy tree"
	default:
		if oneOf(name, harmlessPrograms) {
			return 1
		}
	}
	if len(words) > 1 && oneOf(words[1].text, subcommands) {
		return 2
	}
	return 0
}

// riskyArgument reports whether words[i] makes its program run another, destroy something or write elsewhere.
func riskyArgument(words []word, i int) bool {
	text := words[i].text
	switch name := program(words); name {
	case "go", "gofmt":
		flag, _, _ := strings.Cut(strings.TrimLeft(text, "-"), "=")
		flag = strings.TrimPrefix(flag, "test.")
		return words[i].flag() && (strings.HasSuffix(flag, "profile") || strings.HasSuffix(flag, "flags") ||
			strings.HasSuffix(flag, "dir") || strings.HasSuffix(flag, "file") || strings.HasPrefix(flag, "debug-") ||
			oneOf(flag, "exec toolexec vettool fixtool compiler overlay trace http C o w u"))
	case "find":
		return oneOf(text, "-exec -execdir -ok -okdir -delete -fprint -fprint0 -fprintf -fls -files0-from")
	case "git":
		return riskyForGit(words, i)
	case "cargo":
		return strings.HasPrefix(text, "+") || setsFlag(text, riskyFlags(name))
	case "pytest":
		return strings.HasPrefix(text, "@") || setsFlag(text, riskyFlags(name))
	default:
		return setsFlag(text, riskyFlags(name))
	}
}

func riskyForGit(words []word, i int) bool {
	subcommand := 1 + slices.IndexFunc(words[1:], func(w word) bool { return !w.flag() })
	text := words[i].text
	switch {
	case subcommand == 0 || i < subcommand:
		return !oneOf(text, "--no-pager -P --version")
	case i == subcommand:
		return oneOf(text, "config difftool mergetool filter-branch bisect submodule for-each-repo send-email instaweb")
	}
	return setsFlag(text, riskyFlags("git")) || setsFlag(text, riskyFlags("git "+words[subcommand].text))
}

func riskyFlags(name string) string {
	switch name {
	case "git":
		return "--output --output-directory --ext-diff --exec --upload-pack --receive-pack --template --config --unsafe-paths"
	case "git grep":
		return "-O --open-files-in-pager"
	case "git commit":
		return "--amend"
	case "git rebase":
		return "-x"
	case "git clone":
		return "-c -u"
	case "git archive", "git format-patch":
		return "-o"
	case "cargo":
		return "-Z -C --config --target-dir --artifact-dir --out-dir --manifest-path --lockfile-path --fix --logfile"
	case "rg":
		return "-z --search-zip --pre --hostname-bin"
	case "fd":
		return "-x -X --exec --exec-batch"
	case "sort":
		return "-o -T --output --temporary-directory --compress-program --files0-from"
	case "pytest":
		return `-p -c -o -W --override-ini --config-file --basetemp --rootdir --junitxml --junit-xml --log-file
			--debug --pastebin --pyargs --pdbcls --tx --cov-report --html --report-log`
	case "npm", "pnpm", "yarn":
		return "--script-shell --node-options --prefix --userconfig --globalconfig"
	case "make":
		return "-f -C -E --file --makefile --directory --eval"
	case "tar":
		return "-I -F --use-compress-program --to-command --checkpoint-action --info-script --rsh-command"
	case "rsync":
		return "-e --rsh --rsync-path"
	case "curl":
		return "-o -O -K --output --remote-name --config"
	case "printf", "test", "[":
		return "-v"
	}
	return ""
}

// setsFlag reports whether text sets one of flags: a short one in a cluster, or a long one, abbreviated or not.
func setsFlag(text, flags string) bool {
	name, _, _ := strings.Cut(text, "=")
	if len(name) < 2 || name[0] != '-' || name == "--" {
		return false
	}
	for flag := range strings.FieldsSeq(flags) {
		if name[1] == '-' && strings.HasPrefix(flag, name) || name[1] != '-' && len(flag) == 2 && strings.Contains(name, flag[1:]) {
			return true
		}
	}
	return false
}
