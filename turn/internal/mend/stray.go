package mend

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/acpagent/acp-agent/internal/clip"
)

// openingBytes is how much of a JSON value is read to tell whether it is a call.
const openingBytes = 200

// strayCall returns an error if a line that isn't quoted begins a call in a form that never runs.
// Taking such a reply for the answer would end the task in silence.
func strayCall(reply string, tools []string) error {
	var code fence
	offset := 0
	for line := range strings.Lines(reply) {
		start := len(line) - len(strings.TrimLeft(line, " \t"))
		if !code.open() && !isQuoting(line[:start]) {
			if err := strayCallAt(reply[offset+start:], tools); err != nil {
				return err
			}
		}
		code.pass(line)
		offset += len(line)
	}
	return nil
}

func strayCallAt(text string, tools []string) error {
	if opensJSONCall(clip.Head(text, openingBytes), tools) {
		text = text[strings.IndexByte(text, '{'):]
		_, err := jsonCall(text[:objectEnd(text)])
		return cmp.Or(err, ErrUnclear)
	}
	for _, token := range []string{
		"[TOOL_CALLS]", "<|python_tag|>", "<|tool_call", "<｜tool▁call", "<tool_calls>", "<tool_use>",
		"<function_calls>", "<invoke name=", "<minimax:tool_call>", "<seed:tool_call>",
	} {
		if strings.HasPrefix(text, token) {
			return fmt.Errorf("what follows %s is cut short, or in no form that is known here", token)
		}
	}
	return nil
}

// opensJSONCall reports whether text begins as {"name": TOOL, "arguments" does, alone or in a list.
func opensJSONCall(text string, tools []string) bool {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return false
	}
	if !strings.Contains(text, `"arguments"`) && !strings.Contains(text, `"parameters"`) {
		return false // which spares each line of a long JSON answer a decoder
	}
	decoder := json.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "[")))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return false
	}
	next := func() string {
		token, _ := decoder.Token() // what can't be read is no word
		word, _ := token.(string)
		return word
	}
	return next() == "name" && slices.Contains(tools, Name(next(), tools)) && slices.Contains([]string{"arguments", "parameters"}, next())
}

// Repeats reports whether text has any of the calls in it, white space and line numbers aside.
func Repeats(calls []Call, text string) bool {
	if !slices.ContainsFunc(calls, func(call Call) bool { return strings.Contains(text, call.Name) }) {
		return false
	}
	text = squeezed(text)
	return slices.ContainsFunc(calls, func(call Call) bool { return strings.Contains(text, squeezed(call.Source)) })
}

// squeezed drops white space, and the number and tab with which a file's lines are shown.
func squeezed(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeft(line, " 0123456789"); strings.HasPrefix(rest, "\t") {
			line = rest
		}
		for _, r := range line {
			if !unicode.IsSpace(r) {
				out.WriteRune(r)
			}
		}
	}
	return out.String()
}
