package mend

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxTextCalls bounds the calls that one reply may write as text.
const maxTextCalls = 64

// ErrUnclear is the error for a call in a reply's text that may be meant, or only shown.
var ErrUnclear = errors.New("it is not clear whether that is a call or an example")

// Call is a call that was written as text.
type Call struct {
	Name, Arguments string
	// Source is the part of the reply that names the tool and its arguments.
	Source string
}

// Calls finds the calls that a reply writes as text, and returns them with the prose before them.
//
// They count only if they begin a line and nothing follows them, or if the reply is just one JSON value that names one
// of tools. A call in a code block, a code span or a quotation is no call. For any other the error is [ErrUnclear].
// A call that can't be read, or that is in a form that only a server should see, gives an error that says why.
// Without calls, prose is the whole reply.
func Calls(reply string, tools []string) (prose string, calls []Call, err error) {
	if calls := bareCalls(reply, tools); calls != nil {
		return "", calls, nil
	}
	if bareCalls(unfenced(strings.TrimSpace(reply)), tools) != nil {
		return reply, nil, ErrUnclear
	}
	start, beginsLine := firstTag(reply)
	if start < 0 {
		return reply, nil, strayCall(reply, tools)
	}
	calls, rest, err := taggedCalls(reply[start:])
	switch {
	case err != nil && !beginsLine:
		return reply, nil, strayCall(reply, tools) // the prose only names the tag
	case err != nil:
		return reply, nil, err
	case !beginsLine || rest != "":
		return reply, nil, ErrUnclear
	}
	return reply[:start], calls, nil
}

// firstTag returns where the first tag of a call is that isn't quoted, or -1.
// One that begins a line wins over any before it that don't.
func firstTag(reply string) (start int, beginsLine bool) {
	var code fence
	start = -1
	offset := 0
	for line := range strings.Lines(reply) {
		if i := indexTag(line); i >= 0 && !code.open() && !isQuoting(line[:i]) {
			if strings.TrimSpace(line[:i]) == "" {
				return offset + i, true
			}
			if start < 0 {
				start = offset + i
			}
		}
		code.pass(line)
		offset += len(line)
	}
	return start, false
}

func indexTag(line string) int {
	call := strings.Index(line, callTag)
	function := strings.Index(line, functionTag)
	if call < 0 || function >= 0 && function < call {
		return function
	}
	return call
}

// taggedCalls reads the calls at the start of text, and returns what follows them.
func taggedCalls(text string) (calls []Call, rest string, err error) {
	for strings.HasPrefix(text, callTag) || strings.HasPrefix(text, functionTag) {
		if len(calls) == maxTextCalls {
			return nil, "", fmt.Errorf("it has more than %d calls", maxTextCalls)
		}
		call, after, err := taggedCall(text)
		if err != nil {
			return nil, "", err
		}
		calls = append(calls, call)
		text = strings.TrimSpace(after)
	}
	return calls, text, nil
}

// taggedCall reads one call. The last </tool_call> may be missing, since servers often stop on that token.
func taggedCall(text string) (call Call, rest string, err error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, callTag))
	if strings.HasPrefix(text, functionTag) {
		call, rest, err = functionCall(text)
	} else {
		end := objectEnd(text)
		call, err = jsonCall(text[:end])
		rest = text[end:]
	}
	call.Source = text[:len(text)-len(rest)]
	return call, strings.TrimPrefix(strings.TrimSpace(rest), "</tool_call>"), err
}

// objectEnd returns where the JSON object at the start of text ends, minding its strings, or else the length of text.
func objectEnd(text string) int {
	depth := 0
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && c == '{':
			depth++
		case !inString && c == '}':
			depth--
			if depth <= 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// jsonCall reads {"name": …, "arguments": …}. Any other member that could carry meaning makes it no call.
func jsonCall(text string) (Call, error) {
	object, err := Object(text)
	if err != nil {
		return Call{}, err
	}
	var written struct {
		Name       string          `json:"name"`
		Arguments  json.RawMessage `json:"arguments"`
		Parameters json.RawMessage `json:"parameters"`
		ID         json.RawMessage `json:"id"`
		Type       string          `json:"type"`
	}
	decoder := json.NewDecoder(strings.NewReader(object))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&written) != nil || written.Name == "" {
		return Call{}, errors.New(`a call has the members "name" and "arguments", and no others`)
	}
	return Call{Name: written.Name, Arguments: cmp.Or(string(written.Arguments), string(written.Parameters), "{}"), Source: text}, nil
}

// functionCall reads <function=NAME>, then a JSON object or <parameter=NAME> elements, and </function>.
func functionCall(text string) (Call, string, error) {
	name, body, _ := strings.Cut(strings.TrimPrefix(text, functionTag), ">")
	call := Call{Name: strings.Trim(name, `"' `)}
	body = strings.TrimSpace(body)
	if strings.HasPrefix(body, "{") {
		end := objectEnd(body)
		call.Arguments = body[:end]
		body = strings.TrimSpace(body[end:])
	} else {
		call.Arguments, body = parameters(body)
	}
	rest, closed := strings.CutPrefix(body, "</function>")
	if !closed || call.Name == "" {
		return Call{}, "", errors.New("its <function=…> has no name, stops halfway, or holds more than parameters")
	}
	return call, rest, nil
}

// parameters reads the whole elements at the start of text. Every value is a string, until the tool's schema says otherwise.
func parameters(text string) (object, rest string) {
	var members []member
	for {
		element, ok := strings.CutPrefix(text, "<parameter=")
		if !ok {
			break
		}
		name, element, _ := strings.Cut(element, ">")
		value, after, closed := strings.Cut(element, "</parameter>")
		if !closed || strings.Contains(value, "\n<parameter=") {
			break
		}
		// The form puts one line break on each side of a value. Any other white space is the value's own.
		value = strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")
		members = append(members, member{name: strings.Trim(name, `"' `), value: quote(value)})
		text = strings.TrimSpace(after)
	}
	return string(joinObject(members)), text
}

// bareCalls reads a reply that is only a call's JSON, or a list of such. It returns nil for any other.
func bareCalls(reply string, tools []string) []Call {
	reply = strings.TrimSpace(reply)
	for _, token := range []string{"[TOOL_CALLS]", "<|python_tag|>"} {
		reply = strings.TrimSpace(strings.TrimPrefix(reply, token))
	}
	var objects []json.RawMessage
	if strings.HasPrefix(reply, "{") {
		objects = []json.RawMessage{json.RawMessage(reply)}
	} else if !strings.HasPrefix(reply, "[") || json.Unmarshal([]byte(reply), &objects) != nil || len(objects) > maxTextCalls {
		return nil
	}
	var calls []Call
	for _, object := range objects {
		call, err := jsonCall(string(object))
		hasArguments := strings.Contains(call.Source, `"arguments"`) || strings.Contains(call.Source, `"parameters"`)
		if err != nil || !hasArguments || !slices.Contains(tools, Name(call.Name, tools)) {
			return nil
		}
		calls = append(calls, call)
	}
	return calls
}
