// Package mend reads what a model wrote as what it plainly meant: a tool's name, its arguments,
// a call written as text, and thoughts in tags.
//
// Only what has one possible reading is mended. What is right already passes through byte for byte,
// and nothing that stops halfway is ever completed.
package mend

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/jsonshape"
)

// contextBytes is how much is quoted on each side of a fault.
const contextBytes = 80

// argumentsLimit is more than a model can write in one reply.
var argumentsLimit = jsonshape.Limit{Items: 100_000, Depth: 100}

func checkShape(text string) error {
	if err := argumentsLimit.Check([]byte(text)); err != nil {
		return fmt.Errorf("the call %w; make smaller ones", err)
	}
	return nil
}

// Object returns text as a JSON object. It undoes a code fence, a second encoding as a string, trailing
// commas and raw line breaks in strings. Its error gives the parser's reason and the text around the fault.
func Object(text string) (string, error) {
	if err := checkShape(text); err != nil {
		return "", err
	}
	if isObject(text) {
		return text, nil
	}
	text = tidy(text)
	var inner string
	if strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &inner) == nil {
		if err := checkShape(inner); err != nil {
			return "", err
		}
		text = tidy(inner)
	}
	if isObject(text) {
		return text, nil
	}
	return "", fault(text)
}

func isObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

func tidy(text string) string { return mendTokens(unfenced(strings.TrimSpace(text))) }

// unfenced returns what is inside, if text is one whole Markdown code block.
func unfenced(text string) string {
	rest, opens := strings.CutPrefix(text, "```")
	rest, closes := strings.CutSuffix(rest, "```")
	if !opens || !closes {
		return text
	}
	return strings.TrimSpace(strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyzJSON_"))
}

// mendTokens escapes control characters inside strings, and drops a comma that only a closing bracket follows.
func mendTokens(text string) string {
	var out strings.Builder
	inString := false
	escaped := false
	var previous byte // the last one outside a string that wasn't white space
	for i := range len(text) {
		c := text[i]
		switch {
		case escaped:
			escaped = false
		case inString && c < ' ':
			fmt.Fprintf(&out, `\u%04x`, c)
			continue
		case inString:
			escaped = c == '\\'
			inString = c != '"'
		case c == ',' && !strings.ContainsRune("{[,", rune(previous)) && closesNext(text[i+1:]):
			continue
		case c > ' ':
			inString = c == '"'
			previous = c
		}
		out.WriteByte(c)
	}
	return out.String()
}

func closesNext(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return strings.HasPrefix(text, "}") || strings.HasPrefix(text, "]")
}

// fault says why text is no object.
func fault(text string) error {
	const problem = "the arguments are not a valid JSON object"
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage)))
	if !ok {
		return fmt.Errorf("%s: %s", problem, clip.Head(text, 2*contextBytes))
	}
	if strings.Contains(syntax.Error(), "unexpected end") {
		return fmt.Errorf("%s: they stop halfway, after: %s\nNothing was run. Send the whole call again, or smaller ones", problem, clip.Tail(text, contextBytes))
	}
	at := min(max(int(syntax.Offset)-1, 0), len(text))
	return fmt.Errorf("%s: %w, here: %s⟨fault⟩%s", problem, syntax, clip.Tail(text[:at], contextBytes), clip.Head(text[at:], contextBytes))
}
