package diagnostics

import (
	"errors"
	"go/parser"
	"go/scanner"
	"go/token"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/acpagent/acp-agent/internal/shellparse"
)

// maxTOMLBytes is low because the decoder's search for repeated keys is quadratic.
const maxTOMLBytes = 64 << 10

// checker returns the syntax errors in a text. Every parser behind one bounds its own nesting.
type checker func(text string) []problem

// newSyntaxErrors returns the syntax errors that an edit brought into its file.
func newSyntaxErrors(e edit) []problem {
	check := checkerFor(e)
	if check == nil || e.deleted || e.unexamined {
		return nil
	}
	run := func(text string) []problem {
		found := check(text)
		for i := range found {
			found[i].path = e.path
		}
		locate(found, text)
		return found
	}
	after := run(e.after)
	if len(after) == 0 || e.created {
		return after
	}
	return without(after, run(e.before))
}

func checkerFor(e edit) checker {
	switch strings.ToLower(filepath.Ext(e.path)) {
	case ".go":
		return checkGo
	case ".json", ".jsonc":
		if allowsComments(e.path, e.before) {
			return checkJSONWithComments
		}
		return checkJSON
	case ".toml":
		if max(len(e.before), len(e.after)) <= maxTOMLBytes {
			return checkTOML
		}
	case ".yaml", ".yml":
		return checkYAML
	case ".sh", ".bash":
		if !strings.HasPrefix(e.after, "#!") || isShellScript(e.after) {
			return checkShell
		}
	case "":
		if isShellScript(e.after) {
			return checkShell
		}
	}
	return nil
}

// atOffset returns a problem at a byte of text.
func atOffset(text string, offset int, message string) problem {
	head := text[:min(max(offset, 0), len(text))]
	lineStart := strings.LastIndexByte(head, '\n') + 1
	return problem{line: 1 + strings.Count(head, "\n"), column: 1 + utf8.RuneCountInString(head[lineStart:]), message: message}
}

func checkGo(text string) []problem {
	_, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	list, _ := errors.AsType[scanner.ErrorList](err)
	var found []problem
	for _, e := range list[:min(len(list), maxShownPerFile)] {
		// By offset, since a //line directive falsifies the line.
		found = append(found, atOffset(text, e.Pos.Offset, e.Msg))
	}
	return found
}

func checkTOML(text string) []problem {
	// With no field to fill, the decoder checks the document and builds nothing.
	err := toml.Unmarshal([]byte(text), &struct{}{})
	if err == nil {
		return nil
	}
	found := problem{message: strings.TrimPrefix(err.Error(), "toml: ")}
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		found.line, found.column = located.Position()
	}
	return []problem{found}
}

func checkYAML(text string) []problem {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var err error
	for err == nil {
		err = decoder.Decode(new(yaml.Node)) // as nodes, aliases are not expanded
	}
	if errors.Is(err, io.EOF) || isTemplate(text) {
		return nil
	}
	found := problem{message: strings.TrimPrefix(err.Error(), "yaml: ")}
	place, message, _ := strings.Cut(found.message, ": ")
	if line, err := strconv.Atoi(strings.TrimPrefix(place, "line ")); err == nil {
		found = problem{line: line, message: message}
	}
	return []problem{found}
}

// isTemplate knows the files of Helm, Jinja and ERB, which become YAML only once they are filled in.
func isTemplate(text string) bool {
	for line := range strings.Lines(text) {
		line = strings.TrimLeft(line, " -")
		for _, mark := range []string{"{{", "{%", "<%"} {
			if strings.HasPrefix(line, mark) || strings.Contains(line, ": "+mark) {
				return true
			}
		}
	}
	return false
}

// checkShell reads every script as bash, which takes all that sh does.
func checkShell(text string) []problem {
	_, err := shellparse.Parse(text, syntax.LangBash)
	// Any other error is a limit of the parser's, and says nothing of the script.
	wrong, ok := errors.AsType[syntax.ParseError](err)
	if !ok {
		return nil
	}
	return []problem{{line: int(wrong.Pos.Line()), column: int(wrong.Pos.Col()), message: wrong.Text}}
}

// isShellScript reports whether the text starts with a #! line that names sh or bash.
func isShellScript(text string) bool {
	line, _, _ := strings.Cut(text, "\n")
	return strings.HasPrefix(line, "#!") && slices.ContainsFunc(strings.Fields(line[2:]), func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash"}, path.Base(word))
	})
}
