package jsonio

import (
	standard "encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"
)

// shallowSize is the size of a text that is too short to nest deeply enough to exhaust the stack.
const shallowSize = 16 << 10

// Unmarshal decodes data, and keeps none of it. It refuses a text that is nested over 10,000 deep.
func Unmarshal[Value any](data []byte, value *Value) error {
	// The fast decoder recurses without a limit. The standard library has one.
	if len(data) > shallowSize && !standard.Valid(data) {
		return errors.New("it is not JSON, or is nested too deeply")
	}
	return json.Unmarshal(data, value)
}

// Is reports whether text is one JSON value that starts with opening, such as '{'.
func Is(opening byte, text string) bool {
	trimmed := strings.TrimSpace(text)
	return trimmed != "" && trimmed[0] == opening && utf8.ValidString(text) && standard.Valid([]byte(text))
}

// Loose is a value whose type differs between providers: a string as it is,
// null as the empty string, and anything else as its JSON text.
type Loose string

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(l))
	}
	*l = Loose(data)
	return nil
}
