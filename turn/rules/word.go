package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// word is a shell word without its quotes.
type word struct {
	// text has any expansions as they were written.
	text string
	// parts is text, split at each unquoted star.
	parts []string
	// expands is set if the shell would replace something other than a star.
	expands bool
}

func (w word) literal() bool { return len(w.parts) == 1 && !w.expands }

// anyWords reports whether w is a lone star, which in a rule stands for any number of words.
func (w word) anyWords() bool { return w.text == "*" && len(w.parts) == 2 }

func (w word) flag() bool { return strings.HasPrefix(w.text, "-") }

// plainWords takes texts as words in which only a star means anything.
func plainWords(texts []string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		words[i] = word{text: text, parts: strings.Split(text, "*")}
	}
	return words
}

func readWords(source string, nodes []*syntax.Word) []word {
	words := make([]word, len(nodes))
	for i, node := range nodes {
		words[i] = readWord(source, node)
	}
	return words
}

func readWord(source string, node *syntax.Word) word {
	reader := wordReader{source: source}
	reader.read(node.Parts, false)
	parts := slices.Concat(reader.parts, []string{reader.part.String()})
	return word{text: strings.Join(parts, "*"), parts: parts, expands: reader.expands || hasExpansion(reader.bare.String())}
}

// hasExpansion looks for a glob, a tilde or a brace expansion in the unquoted text of a word.
func hasExpansion(bare string) bool {
	_, braced, _ := strings.Cut(bare, "{")
	_, bracketed, _ := strings.Cut(bare, "[")
	return strings.ContainsAny(bare, "?$") || strings.Contains(bracketed, "]") ||
		strings.HasPrefix(bare, "~") || strings.Contains(bare, "=~") || strings.Contains(bare, ":~") ||
		strings.Contains(braced, ",") || strings.Contains(braced, "..")
}

type wordReader struct {
	source  string
	parts   []string
	part    strings.Builder
	bare    strings.Builder // what was neither quoted nor escaped
	expands bool
}

func (r *wordReader) read(nodes []syntax.WordPart, quoted bool) {
	for _, node := range nodes {
		switch node := node.(type) {
		case *syntax.Lit:
			r.readLiteral(node.Value, quoted)
		case *syntax.SglQuoted:
			r.expands = r.expands || node.Dollar
			r.part.WriteString(node.Value)
		case *syntax.DblQuoted:
			r.expands = r.expands || node.Dollar
			r.read(node.Parts, true)
		default:
			r.expands = true
			r.part.WriteString(sourceOf(r.source, node))
		}
	}
}

func (r *wordReader) readLiteral(text string, quoted bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\\n", text[i+1]) >= 0):
			if i++; text[i] != '\n' {
				r.part.WriteByte(text[i])
			}
		case quoted:
			r.part.WriteByte(c)
		case c == '*':
			r.parts = append(r.parts, r.part.String())
			r.part.Reset()
		default:
			r.part.WriteByte(c)
			r.bare.WriteByte(c)
		}
	}
}

func sourceOf(source string, node syntax.Node) string {
	end := min(int(node.End().Offset()), len(source))
	return source[min(int(node.Pos().Offset()), end):end]
}

// joinQuoted writes literal words so that they read back as the same words.
func joinQuoted(words []word) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./=:,+@%"
	texts := make([]string, len(words))
	for i, w := range words {
		if texts[i] = w.text; w.text == "" || strings.Trim(w.text, plain) != "" {
			texts[i] = "'" + strings.ReplaceAll(w.text, "'", `'\''`) + "'"
		}
	}
	return strings.Join(texts, " ")
}

// oneOf reports whether text is in a list separated by spaces.
func oneOf(text, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == text {
			return true
		}
	}
	return false
}
