// Package arguments reads the input of a built-in tool as models really write it.
package arguments

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/internal/toolinput"
)

// Decode reads input as a T, which is a struct with JSON tags. It takes a number or a boolean in quotes,
// and 2.0 for 2. It refuses a parameter that T lacks, since a call that ignored, say, a working
// directory would do something else than the model means.
func Decode[T any](input json.RawMessage) (value T, err error) {
	var members map[string]json.RawMessage
	if json.Unmarshal(input, &members) != nil {
		return toolinput.Decode[T](input) // which words the error
	}
	names, kinds := parameters(reflect.TypeFor[T]())
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if i := slices.Index(names, strings.ToLower(name)); i >= 0 {
			members[name] = coerce(members[name], kinds[i])
		} else if !isRemark(name) && !isUnset(members[name]) {
			return value, fmt.Errorf("there is no parameter %.40q; the parameters are %s", name, strings.Join(names, ", "))
		}
	}
	if input, err = json.Marshal(members); err != nil {
		return value, err
	}
	return toolinput.Decode[T](input)
}

func parameters(input reflect.Type) (names []string, kinds []reflect.Kind) {
	for field := range input.Fields() {
		of := field.Type
		if of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		names, kinds = append(names, field.Tag.Get("json")), append(kinds, of.Kind())
	}
	return names, kinds
}

// isRemark knows the names under which other agents' tools take a note that changes nothing.
func isRemark(name string) bool {
	return slices.Contains([]string{"description", "explanation", "instruction", "justification", "reason"}, name)
}

func isUnset(value json.RawMessage) bool {
	return slices.Contains([]string{"null", "false", `""`}, string(value))
}

// coerce returns value as it is unless it plainly spells one of the kind.
func coerce(value json.RawMessage, kind reflect.Kind) json.RawMessage {
	if !slices.Contains([]reflect.Kind{reflect.Bool, reflect.Int, reflect.Int64, reflect.Float64}, kind) {
		return value
	}
	word := strings.ToLower(strings.Trim(string(value), `" `))
	switch number, err := strconv.ParseFloat(word, 64); {
	case word == "", word == "null":
		return json.RawMessage("null")
	case kind == reflect.Bool && (word == "true" || word == "false"):
		return json.RawMessage(word)
	case kind != reflect.Bool && err == nil && json.Valid([]byte(word)):
		return strconv.AppendFloat(nil, number, 'f', -1, 64)
	}
	return value
}
