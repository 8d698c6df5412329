package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn"
)

// maxDirs bounds the directories that a line is followed into. Each cd may fail, so each doubles them.
const maxDirs = 16

// commandCheck is the ruling on one command line, under way.
type commandCheck struct {
	*project
	*script
	line string
	dirs []string // where any of its commands may be running
}

func (p *project) checkCommand(line string, shell dialect) turn.Ruling {
	c := commandCheck{project: p, line: strings.Trim(line, " \t\n"), dirs: []string{p.root}}
	if shell == foreign {
		c.script = scanForeign(line)
	} else {
		c.script = parseScript(line)
	}
	c.followMoves()
	if ruling := c.objection(); ruling.Decision != turn.Undecided {
		return ruling
	}
	switch {
	case c.opaque || c.namesProtectedFile():
		return turn.Ruling{}
	case find(p.allow, kindRun, func(r *rule) bool { return r.pattern == c.line && (r.words == nil || shell == foreign) }) != nil:
		return turn.Ruling{Decision: turn.Allow}
	case shell == foreign:
		return propose(kindRun, c.line)
	}
	return c.allowParts()
}

func (c *commandCheck) followMoves() {
	for _, move := range c.moves {
		for _, dir := range c.places(move) {
			if len(c.dirs) == maxDirs {
				c.opaque = true
				return
			}
			if !slices.Contains(c.dirs, dir) {
				c.dirs = append(c.dirs, dir)
			}
		}
	}
}

// places returns each file that a name may stand for. The system reads
// "link/.." as the parent of the link's target, and cd as the link's own.
func (c *commandCheck) places(name string) []string {
	name = expandHome(name)
	var files []string
	for _, dir := range c.dirs {
		files = append(files, resolve(dir, name))
		if strings.Contains(name, "..") {
			files = append(files, resolve(dir, filepath.Clean(name)))
		}
	}
	return files
}

// objection returns a ruling to deny or to ask, if any part of the line earns one.
func (c *commandCheck) objection() turn.Ruling {
	by := find(c.deny, kindRun, func(r *rule) bool { return r.pattern == c.line || slices.ContainsFunc(c.wrapped, r.denies) })
	if by == nil {
		by = c.argumentDeniedBy()
	}
	if by != nil {
		return denied(by)
	}
	var objection turn.Ruling
	for _, each := range c.redirects {
		for _, file := range c.places(each.file) {
			switch ruling := c.checkFile(each.kind, file); ruling.Decision {
			case turn.Deny:
				return ruling
			case turn.MustAsk:
				objection = ruling
			default:
			}
		}
	}
	if c.blind && objection.Decision == turn.Undecided && find(c.deny, kindRun, func(*rule) bool { return true }) != nil {
		return mustAsk("What this command runs can't be checked against your deny rules.")
	}
	return objection
}

// argumentDeniedBy returns a rule against reading a file that exists and is named as an argument.
func (c *commandCheck) argumentDeniedBy() *rule {
	if find(c.deny, kindRead, func(*rule) bool { return true }) == nil {
		return nil
	}
	seen := map[string]bool{}
	for _, words := range c.wrapped {
		if oneOf(program(words), "echo printf") {
			continue
		}
		for _, argument := range words[1:] {
			if seen[argument.text] {
				continue
			}
			seen[argument.text] = true
			for _, file := range c.argumentFiles(argument) {
				if by := c.fileDeniedBy(kindRead, file); by != nil && exists(file) {
					return by
				}
			}
		}
	}
	return nil
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// argumentFiles returns the files that an argument names, if it or its value is taken as a path.
func (c *commandCheck) argumentFiles(argument word) []string {
	files := c.places(argument.text)
	if _, value, ok := strings.Cut(argument.text, "="); ok {
		files = append(files, c.places(value)...)
	} else if i := strings.IndexAny(argument.text, "./"); i > 0 && argument.flag() {
		files = append(files, c.places(argument.text[i:])...)
	}
	return files
}

func (c *commandCheck) namesProtectedFile() bool {
	return slices.ContainsFunc(c.commands, func(each command) bool {
		return slices.ContainsFunc(each.words[1:], func(w word) bool { return slices.ContainsFunc(c.argumentFiles(w), c.protects) })
	})
}

// guards marks the arguments that no wildcard covers.
func (c *commandCheck) guards(words []word) []bool {
	strays := func(file string) bool {
		return file != os.DevNull && !paths.Within(file, c.root) || paths.ControlsGit(file) && filepath.Base(file) != ".git"
	}
	guarded := make([]bool, len(words))
	for i := 1; i < len(words); i++ {
		guarded[i] = riskyArgument(words, i) || slices.ContainsFunc(c.argumentFiles(words[i]), strays)
	}
	return guarded
}

// allowParts allows the line if rules cover each command and redirect, and else proposes what is missing.
func (c *commandCheck) allowParts() turn.Ruling {
	leaves := slices.ContainsFunc(c.dirs, func(dir string) bool { return !paths.Within(dir, c.root) })
	if leaves || slices.ContainsFunc(c.redirects, c.uncovered) {
		return c.proposeLine()
	}
	var proposal []string
	for _, each := range c.commands {
		guarded := c.guards(each.words)
		prefix := harmlessPrefix(each.words)
		harmless := prefix > 0 && !slices.Contains(guarded, true)
		// An exact rule was given for what the command does by itself: "sh" is not "curl … | sh".
		exactHolds := harmless || !each.steered
		if find(c.allow, kindRun, func(r *rule) bool { return (exactHolds || r.hasWildcard()) && r.allows(each.words, guarded) }) != nil {
			continue
		}
		if !exactHolds {
			return c.proposeLine()
		}
		pattern := joinQuoted(each.words)
		if harmless {
			pattern = joinQuoted(each.words[:prefix]) + " *"
		}
		if text := (rule{kind: kindRun, pattern: pattern}).String(); !slices.Contains(proposal, text) {
			proposal = append(proposal, text)
		}
	}
	if proposal == nil && len(c.commands) > 0 {
		return turn.Ruling{Decision: turn.Allow}
	}
	return turn.Ruling{Proposal: proposal}
}

func (c *commandCheck) uncovered(each redirect) bool {
	return !each.nested && slices.ContainsFunc(c.places(each.file), func(file string) bool {
		return (each.kind == kindWrite || !paths.Within(file, c.root)) && c.checkFile(each.kind, file).Decision != turn.Allow
	})
}

// proposeLine proposes the whole line, unless it would read back as a pattern of words.
func (c *commandCheck) proposeLine() turn.Ruling {
	if simpleWords(c.line) != nil || c.line != strings.TrimSpace(c.line) {
		return turn.Ruling{}
	}
	return propose(kindRun, c.line)
}
