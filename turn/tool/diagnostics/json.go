package diagnostics

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

func checkJSON(text string) []problem { return jsonErrors(text, []byte(text)) }

func checkJSONWithComments(text string) []problem { return jsonErrors(text, blankExtensions(text)) }

// jsonErrors checks plain, in which each byte is where it is in text.
func jsonErrors(text string, plain []byte) []problem {
	if len(bytes.TrimSpace(plain)) == 0 {
		return nil // a placeholder
	}
	wrong, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(plain, new(json.RawMessage)))
	if !ok {
		return nil
	}
	return []problem{atOffset(text, int(wrong.Offset)-1, wrong.Error())}
}

// allowsComments reports whether a file is of a kind that usually takes comments and trailing commas, or already had them.
func allowsComments(path, before string) bool {
	name := strings.ToLower(filepath.Base(path))
	dir := filepath.Base(filepath.Dir(path))
	startsName := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	switch {
	case strings.HasSuffix(name, ".jsonc"),
		slices.Contains([]string{".vscode", ".zed", ".devcontainer"}, dir),
		slices.ContainsFunc([]string{
			"tsconfig", "jsconfig", "appsettings", "launchsettings.", "devcontainer.", ".devcontainer.", ".eslintrc.", ".oxlintrc.",
			".babelrc.", "deno.", "turbo.", "rush.", "api-extractor.", "typedoc.", "tslint.", "pyrightconfig.", "language-configuration.",
		}, startsName):
		return true
	}
	return before != "" && !json.Valid([]byte(before)) && json.Valid(blankExtensions(before))
}

// blankExtensions puts spaces in the place of comments and trailing commas, so that all else stays where it is.
func blankExtensions(text string) []byte {
	plain := []byte(text)
	comma := -1       // where a comma is that only space and comments have followed
	var previous byte // the last byte that was neither
	for i := 0; i < len(text); {
		if length := commentLength(text[i:]); length > 0 {
			copy(plain[i:], strings.Repeat(" ", length))
			i += length
			continue
		}
		c := text[i]
		if strings.IndexByte(" \t\r\n", c) >= 0 {
			i++
			continue
		}
		if comma >= 0 && (c == '}' || c == ']') {
			plain[comma] = ' '
		}
		comma = -1
		if c == ',' && previous != '{' && previous != '[' {
			comma = i
		}
		previous = c
		i += tokenLength(text[i:])
	}
	return plain
}

// commentLength returns the length of the comment that text starts with, or zero.
func commentLength(text string) int {
	if strings.HasPrefix(text, "//") {
		line, _, _ := strings.Cut(text, "\n")
		return len(line)
	}
	if rest, ok := strings.CutPrefix(text, "/*"); ok {
		if end := strings.Index(rest, "*/"); end >= 0 {
			return len("/*") + end + len("*/")
		}
	}
	return 0
}

// tokenLength returns how much to pass over: a string, a comment that never ends, or else one byte.
func tokenLength(text string) int {
	if strings.HasPrefix(text, "/*") {
		return len(text)
	}
	if text[0] != '"' {
		return 1
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}
