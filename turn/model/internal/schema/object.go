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
	if len(raw) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return nil
	}
	var o object
	for decoder.More() {
		token, err := decoder.Token()
		key, isKey := token.(string)
		var value json.RawMessage
		if err != nil || !isKey || decoder.Decode(&value) != nil {
			return nil
		}
		o = o.with(key, value)
	}
	return o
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
func elements(raw json.RawMessage) []json.RawMessage {
	var values []json.RawMessage
	if !bytes.HasPrefix(raw, []byte("[")) || json.Unmarshal(raw, &values) != nil || len(values) == 0 {
		return nil
	}
	return values
}

// list returns nil if there are no values.
func list(values []json.RawMessage) json.RawMessage {
	if len(values) == 0 {
		return nil
	}
	var w jsonio.Writer
	w.Array(func() {
		for _, value := range values {
			w.Raw(string(compact(value)))
		}
	})
	return w.Bytes()
}

// text returns "" for anything but a string.
func text(raw json.RawMessage) string {
	var value string
	if !bytes.HasPrefix(raw, []byte(`"`)) || json.Unmarshal(raw, &value) != nil {
		return ""
	}
	return value
}

func quote(value string) json.RawMessage {
	var w jsonio.Writer
	w.String(value)
	return w.Bytes()
}

func compact(raw json.RawMessage) json.RawMessage {
	var out bytes.Buffer
	if json.Compact(&out, raw) != nil {
		return raw
	}
	return out.Bytes()
}
