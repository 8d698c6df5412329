package config

import (
	"fmt"
	"strings"
)

// curlyQuotes are what a word processor makes of straight ones.
const curlyQuotes = "“”„‘’"

// syntaxAdvice stands in for the parser's message, which may quote a part of a value.
func syntaxAdvice(line string) string {
	line = strings.TrimSpace(line)
	switch {
	case strings.Contains(line, `\`):
		return "write text with backslashes in 'single quotes'"
	case strings.HasPrefix(line, "//"), strings.HasPrefix(line, ";"):
		return "a comment starts with #"
	case strings.ContainsAny(line, curlyQuotes):
		return `write "straight quotes" in place of the curly ones`
	case strings.HasPrefix(line, "["):
		return "a heading looks like [name], and every list above it needs its closing bracket"
	}
	return `expected key = "value", with every quote and bracket closed`
}

// mend puts in quotes a value that has none or a word processor's, and makes a comment of a pasted Markdown fence.
func mend(line string) (string, bool) {
	if strings.HasPrefix(strings.TrimSpace(line), "```") {
		return "# " + line, true
	}
	key, rest, _ := strings.Cut(line, "=")
	bare, comment, commented := strings.Cut(strings.TrimFunc(rest, isPadding), " #")
	bare = strings.TrimSpace(bare)
	if bare == "" || strings.ContainsAny(bare[:1], `[{#`) || strings.ContainsAny(bare, `"'`) {
		return "", false
	}
	mended := key + "= " + quote(strings.Trim(bare, curlyQuotes))
	if commented {
		mended += " #" + comment
	}
	return mended, true
}

// quote writes a TOML string.
func quote(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&quoted, `\u%04X`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

// quoteKey writes a TOML key, bare if it can be.
func quoteKey(key string) string {
	if key == "" || strings.Trim(strings.ToLower(key), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return quote(key)
	}
	return key
}
