package secret

import (
	"slices"
	"strings"
	"unicode"
)

// Describes reports whether a setting's name says that its value only describes a
// credential, as KEY_FILE and AUTH_MODE do. Blanking such a value would garble results.
func Describes(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	describing := []string{"id", "file", "path", "dir", "mode", "type", "name", "method", "user", "username"}
	return len(words) > 0 && slices.Contains(describing, words[len(words)-1])
}
