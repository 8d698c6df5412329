package rules

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/acpagent/acp-agent/internal/shellparse"
)

const maxScriptDepth = 6

// script is what a command line would do, as far as its text shows.
type script struct {
	commands []command
	// wrapped are the commands that those may run in turn. Only deny rules look at them.
	wrapped   [][]word
	redirects []redirect
	// moves are the directories that it changes to.
	moves []string
	// opaque is set if anything in it is not understood, so that no rule may allow it.
	opaque bool
	// blind is set if it runs a program that can't be told from its text.
	blind bool
}

// command is a program and its arguments.
type command struct {
	words []word
	// steered is set if its input or directory comes from the rest of the line,
	// so that its words alone don't say what it does.
	steered bool
}

type redirect struct {
	kind kind
	file string
	// nested is set inside a string that a shell is given to run.
	nested bool
}

func parseShell(source string) (*syntax.File, error) {
	return shellparse.Parse(source, syntax.LangBash)
}

func parseScript(source string) *script {
	// Parsers and shells disagree on whether a carriage return or a NUL ends a word.
	s := &script{opaque: strings.ContainsFunc(source, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })}
	s.scan(source, 0)
	return s
}

// scan adds what source does. Above depth zero, source is a string that a shell is given to run.
func (s *script) scan(source string, depth int) {
	file, err := parseShell(source)
	if err != nil || depth > maxScriptDepth {
		s.opaque, s.blind = true, true
		return
	}
	scanner := scanner{script: s, source: source, depth: depth}
	syntax.Walk(file, scanner.visit)
}

type scanner struct {
	*script
	source string
	depth  int
	fed    []syntax.Node // statements whose input is a pipe or a file
}

func (s *scanner) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case nil, *syntax.File, *syntax.Subshell, *syntax.Block, *syntax.Redirect,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
	case *syntax.Stmt:
		s.statement(node)
	case *syntax.BinaryCmd:
		if node.Op == syntax.Pipe || node.Op == syntax.PipeAll {
			s.fed = append(s.fed, node.Y)
		}
	case *syntax.CallExpr:
		s.call(node)
	case *syntax.DeclClause:
		s.doubt(true)
		s.wrapped = append(s.wrapped, plainWords(strings.Fields(sourceOf(s.source, node))))
	default:
		s.doubt(true)
	}
	return true
}

// doubt marks the script opaque. What a nested script holds is a plain argument to the outer one.
func (s *scanner) doubt(when bool) { s.opaque = s.opaque || when && s.depth == 0 }

func (s *scanner) statement(node *syntax.Stmt) {
	s.doubt(node.Coprocess || node.Disown)
	for _, each := range node.Redirs {
		target := readWord(s.source, each.Word)
		s.doubt(!target.literal() || each.N != nil && !isDescriptor(each.N.Value))
		switch each.Op {
		case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
			s.doubt(true)
			s.document(node, each)
		case syntax.RdrIn, syntax.DplIn:
			s.fed = append(s.fed, node)
			s.redirect(kindRead, target.text, each.Op == syntax.DplIn)
		case syntax.RdrInOut:
			s.doubt(true)
			s.redirect(kindWrite, target.text, false)
		case syntax.RdrAll, syntax.AppAll:
			// To a plain sh, the words after "&> file" are another command.
			s.doubt(node.Cmd != nil && node.Cmd.End().After(each.Pos()))
			s.redirect(kindWrite, target.text, false)
		default:
			s.redirect(kindWrite, target.text, each.Op == syntax.DplOut)
		}
	}
}

func (s *scanner) redirect(of kind, file string, duplicates bool) {
	if duplicates && (file == "-" || isDescriptor(file)) || oneOf(file, "/dev/null /dev/stdout /dev/stderr") {
		return
	}
	s.doubt(strings.HasPrefix(file, "/dev/")) // bash opens sockets under this name
	s.redirects = append(s.redirects, redirect{of, file, s.depth > 0})
}

func isDescriptor(text string) bool { return len(text) == 1 && '0' <= text[0] && text[0] <= '9' }

// document scans a here-document or here-string if a shell is to read it.
func (s *scanner) document(node *syntax.Stmt, input *syntax.Redirect) {
	call, ok := node.Cmd.(*syntax.CallExpr)
	if !ok || !slices.ContainsFunc(unwrap(readWords(s.source, call.Args)), func(words []word) bool { return isShell(program(words)) }) {
		return
	}
	if input.Op == syntax.WordHdoc {
		s.scan(readWord(s.source, input.Word).text, s.depth+1)
	} else if input.Hdoc != nil {
		reader := wordReader{source: s.source}
		reader.read(input.Hdoc.Parts, true)
		s.scan(reader.part.String(), s.depth+1)
	}
}

func (s *scanner) call(node *syntax.CallExpr) {
	words := readWords(s.source, node.Args)
	if len(words) == 0 {
		return
	}
	s.doubt(slices.ContainsFunc(words, func(w word) bool { return !w.literal() }))
	s.blind = s.blind || computesProgram(words[0])
	runs := unwrap(words)
	if s.depth == 0 {
		fed := slices.ContainsFunc(s.fed, func(in syntax.Node) bool { return !in.Pos().After(node.Pos()) && !node.End().After(in.End()) })
		s.commands = append(s.commands, command{words: words, steered: fed || len(s.moves) > 0})
	}
	s.wrapped = append(s.wrapped, runs...)
	for _, run := range runs {
		if oneOf(program(run), "cd pushd popd") {
			last := run[len(run)-1]
			s.doubt(len(run) != 2 || last.flag() || program(run) != "cd")
			s.moves = append(s.moves, last.text)
		}
	}
	for _, nested := range nestedScripts(runs) {
		s.scan(nested, s.depth+1)
	}
}

// computesProgram reports whether the name of a program, and not just its directory, comes of an expansion.
func computesProgram(w word) bool {
	slash := strings.LastIndexByte(w.text, '/')
	return !w.literal() && (slash < 0 || strings.ContainsAny(w.text[slash:], "$`*?[]{}()\\"))
}

// scanForeign splits a line for cmd or PowerShell roughly, which is enough for deny rules to look at.
func scanForeign(source string) *script {
	s := &script{opaque: strings.ContainsAny(source, "%$!`*?")}
	unquoted := strings.NewReplacer(`"`, "", "'", "", "^", "").Replace(source)
	for part := range strings.FieldsFuncSeq(unquoted, func(r rune) bool { return strings.ContainsRune("&|;(){}\r\n", r) }) {
		s.wrapped = append(s.wrapped, unwrap(plainWords(strings.Fields(part)))...)
	}
	return s
}
