package rules

import "strings"

// This file is what the package knows about the arguments of particular programs.

// harmlessPrograms do no lasting harm with any arguments that a wildcard covers.
const harmlessPrograms = `ls cat head tail wc pwd echo true cd mkdir grep rg find diff stat du which
	basename dirname sort cut tr nl pytest`

// harmlessPrefix returns how many leading words name a harmless command, or zero.
func harmlessPrefix(words []word) int {
	var subcommands string
	switch name := words[0].Text; name {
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
	if len(words) > 1 && oneOf(words[1].Text, subcommands) {
		return 2
	}
	return 0
}

// riskyArguments marks the words that make their program run another,
// destroy something, write elsewhere, or follow links to wherever they lead.
func riskyArguments(words []word) []bool {
	name := program(words)
	if name == "git" {
		return riskyForGit(words)
	}
	risky := make([]bool, len(words))
	for i := 1; i < len(words); i++ {
		risky[i] = isRisky(name, words[i]) || setsFlag(words[i].Text, linkFlags(name))
	}
	return risky
}

func isRisky(name string, argument word) bool {
	text := argument.Text
	switch name {
	case "go", "gofmt":
		flag, _, _ := strings.Cut(strings.TrimLeft(text, "-"), "=")
		flag = strings.TrimPrefix(flag, "test.")
		return argument.Flag() && (strings.HasSuffix(flag, "profile") || strings.HasSuffix(flag, "flags") ||
			strings.HasSuffix(flag, "dir") || strings.HasSuffix(flag, "file") || strings.HasPrefix(flag, "debug-") ||
			oneOf(flag, "exec toolexec vettool fixtool compiler overlay trace http C o w u"))
	case "find":
		return oneOf(text, "-exec -execdir -ok -okdir -delete -fprint -fprint0 -fprintf -fls -files0-from -L -follow")
	case "cargo":
		return strings.HasPrefix(text, "+") || setsFlag(text, riskyFlags(name))
	case "pytest":
		return strings.HasPrefix(text, "@") || setsFlag(text, riskyFlags(name))
	default:
		return setsFlag(text, riskyFlags(name))
	}
}

func riskyForGit(words []word) []bool {
	risky := make([]bool, len(words))
	var flags string // the subcommand's, once that is known
	for i := 1; i < len(words); i++ {
		switch text := words[i].Text; {
		case flags != "":
			risky[i] = setsFlag(text, flags)
		case words[i].Flag():
			risky[i] = !oneOf(text, "--no-pager -P --version")
		default:
			risky[i] = oneOf(text, "config difftool mergetool filter-branch bisect submodule for-each-repo send-email instaweb")
			flags = riskyFlags("git") + " " + riskyFlags("git "+text)
		}
	}
	return risky
}

// linkFlags make a program follow the links that it comes upon, which may lead out of the project.
func linkFlags(name string) string {
	switch name {
	case "grep", "egrep", "fgrep":
		return "-R -S --dereference-recursive"
	case "rg", "fd":
		return "-L --follow"
	case "ag":
		return "-f --follow"
	case "ls", "du", "cp", "chmod", "chown", "chgrp":
		return "-L --dereference"
	case "tree":
		return "-l"
	case "tar":
		return "-h --dereference"
	case "rsync":
		return "-L -k -K --copy-links --copy-unsafe-links --copy-dirlinks --keep-dirlinks"
	case "zip", "scp":
		return "-r -R --recurse-paths"
	}
	return ""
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
	case "wc", "du":
		return "--files0-from"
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
