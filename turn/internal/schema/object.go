package schema

import (
	"bytes"
	"slices"

	"github.com/segmentio/encoding/json"
)

// object is a JSON object that keeps the order of its members, in which models tend to write arguments.
type object []member

type member struct {
	key   string
	value json.RawMessage
}

// parse returns nil for anything but an object. Of members with one key, the last counts.
func parse(raw json.RawMessage) object {
	var o object
	places := make(map[string]int)
	for pair := range slices.Chunk(split('{', raw), 2) {
		key := text(pair[0])
		if i, repeated := places[key]; repeated {
			o[i].value = pair[1]
			continue
		}
		places[key] = len(o)
		o = append(o, member{key, pair[1]})
	}
	return o
}

// split returns an array's elements, or an object's keys and values in turn, if raw has that opening.
// Raw must be valid and compact, so that exactly one byte of punctuation comes between two parts.
func split(opening byte, raw json.RawMessage) (parts []json.RawMessage) {
	if len(raw) <= len("{}") || raw[0] != opening {
		return nil
	}
	start := 1
	for tokens := json.NewTokenizer(raw); tokens.Next(); {
		if end := len(raw) - tokens.Remaining() - 1; tokens.Depth == 1 && (tokens.Delim == ',' || tokens.Delim == ':') {
			parts = append(parts, raw[start:end:end])
			start = end + 1
		}
	}
	return append(parts, slices.Clip(raw[start:len(raw)-1]))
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
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(json.AppendEscape(out, m.key, 0), ':')
		out = append(out, m.value...)
	}
	return append(out, '}')
}

// elements returns nil for anything but an array that has some.
func elements(raw json.RawMessage) []json.RawMessage { return split('[', raw) }

// list returns nil if there are no values.
func list(values ...json.RawMessage) json.RawMessage {
	if len(values) == 0 {
		return nil
	}
	out := []byte{'['}
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}

// text returns "" for anything but a string.
func text(raw json.RawMessage) string {
	if !bytes.HasPrefix(raw, []byte(`"`)) {
		return ""
	}
	return string(json.Unescape(raw))
}

func quote(value string) json.RawMessage { return json.AppendEscape(nil, value, 0) }

// compact returns nil if raw is not JSON, or is nested over 10,000 deep.
func compact(raw json.RawMessage) json.RawMessage {
	var out bytes.Buffer
	if json.Compact(&out, raw) != nil {
		return nil
	}
	return out.Bytes()
}
