package schema

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/acpagent/acp-agent/turn/model/internal/jsonio"
)

// object is a JSON object that keeps the order of its members, in which models tend to write arguments.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parse returns nil for anything but an object.
func parse(raw json.RawMessage) object {
	var o object
	for pair := range slices.Chunk(split('{', raw), 2) {
		o = o.with(text(pair[0]), pair[1])
	}
	return o
}

// split returns an array's elements, or an object's keys and values in turn, if raw has that opening.
// Raw must be valid and compact. A decoder for each level would add a millisecond to the first request.
func split(opening byte, raw json.RawMessage) (parts []json.RawMessage) {
	if len(raw) <= len("{}") || raw[0] != opening {
		return nil
	}
	inside, start, depth, quoted := raw[1:len(raw)-1], 0, 0, false
	for i := 0; i < len(inside); i++ {
		switch c := inside[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		case depth == 0 && (c == ',' || c == ':'):
			parts, start = append(parts, inside[start:i]), i+1
		}
	}
	return append(parts, inside[start:])
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m member) bool { return m.key == key })
}

func (o object) get(key string) json.RawMessage {
	if i := o.index(key); i >= 0 {
		return o[i].value
	}
	return nil
}

func (o object) with(key string, value json.RawMessage) object {
	if i := o.index(key); i >= 0 {
		o[i].value = value
		return o
	}
	return append(o, member{key, value})
}

func (o object) without(keys ...string) object {
	return slices.DeleteFunc(o, func(m member) bool { return slices.Contains(keys, m.key) })
}

// merge adds those members of other that o lacks.
func (o object) merge(other object) object {
	for _, m := range other {
		if o.index(m.key) < 0 {
			o = append(o, m)
		}
	}
	return o
}

func (o object) encode() json.RawMessage {
	var w jsonio.Writer
	w.Object(func() {
		for _, m := range o {
			w.Key(m.key).Raw(string(m.value))
		}
	})
	return w.Bytes()
}

// elements returns nil for anything but an array that has some.
func elements(raw json.RawMessage) []json.RawMessage { return split('[', raw) }

// list returns nil if there are no values.
func list(values []json.RawMessage) json.RawMessage {
	if len(values) == 0 {
		return nil
	}
	var w jsonio.Writer
	w.Array(func() {
		for _, value := range values {
			w.Raw(string(value))
		}
	})
	return w.Bytes()
}

// text returns "" for anything but a string.
func text(raw json.RawMessage) string {
	if !bytes.HasPrefix(raw, []byte(`"`)) {
		return ""
	}
	if !bytes.ContainsRune(raw, '\\') {
		return string(raw[1 : len(raw)-1])
	}
	var value string
	_ = json.Unmarshal(raw, &value) // it is valid
	return value
}

func quote(value string) json.RawMessage {
	var w jsonio.Writer
	w.String(value)
	return w.Bytes()
}

// compact returns nil if raw is not JSON.
func compact(raw json.RawMessage) json.RawMessage {
	var out bytes.Buffer
	if json.Compact(&out, raw) != nil {
		return nil
	}
	return out.Bytes()
}
