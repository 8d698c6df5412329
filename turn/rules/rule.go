package rules

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// kind is what a rule is about.
type kind string

const (
	kindRun     kind = "run"
	kindOutside kind = "outside"
	kindRead    kind = "read"
	kindWrite   kind = "write"
	kindEnv     kind = "env"
	kindFetch   kind = "fetch"
	kindTool    kind = "tool"
)

// rule is a parsed kind(pattern).
type rule struct {
	kind    kind
	pattern string
	deny    bool
	// words is a run or outside rule's pattern. Without any, the rule is for one whole command line.
	words []word
	// globs is a read or write rule's pattern, once a project has made it absolute.
	globs []string
	// written is the rule as the user wrote it, if this is one of its readings.
	written string
	// dir is where a relative path starts, if not in the working directory.
	dir string
}

func (r rule) String() string { return cmp.Or(r.written, string(r.kind)+"("+r.pattern+")") }

// isAbout reports whether the rule has a say on a kind of access. Whoever lets a command leave
// the sandbox lets it run, and whoever denies a command denies it outside too. Neither holds the other way round.
func (r *rule) isAbout(of kind) bool {
	if r.deny {
		return r.kind == of || r.kind == kindRun && of == kindOutside
	}
	return r.kind == of || r.kind == kindOutside && of == kindRun
}

// Split separates the rules in a text such as "run(a, b), read(c) # a comment".
// What is no rule stays with the one before it, which is then malformed.
func Split(text string) []string {
	const separators = ",; \t\r\n\u00a0"
	var rules []string
	var depth int
	var quote byte
	text = strings.TrimLeft(text, separators)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case (c == '\'' || c == '"') && kindOf(text).isCommand(): // a path may have a lone apostrophe
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth = max(depth-1, 0)
			rest := strings.TrimLeft(text[i+1:], separators)
			if depth > 0 {
				continue
			}
			if strings.HasPrefix(rest, "#") || strings.HasPrefix(rest, "// ") {
				_, rest, _ = strings.Cut(rest, "\n")
				rest = strings.TrimLeft(rest, separators)
			} else if rest != "" && kindOf(rest) == "" {
				continue
			}
			rules = append(rules, text[:i+1])
			text, i = rest, -1
		}
	}
	if text != "" {
		rules = append(rules, text)
	}
	return rules
}

// kindOf returns the word, known or not, with which text starts a rule, or "" if it starts none.
func kindOf(text string) kind {
	rest := strings.TrimLeftFunc(text, unicode.IsLetter)
	if !strings.HasPrefix(strings.TrimLeft(rest, " "), "(") {
		return ""
	}
	return kind(strings.ToLower(text[:len(text)-len(rest)]))
}

func (k kind) isCommand() bool { return k == kindRun || k == kindOutside }

func (k kind) isFile() bool { return k == kindRead || k == kindWrite }

// parseRules parses the one or more rules in a text.
func parseRules(text string, deny bool, shell dialect) ([]rule, error) {
	texts := Split(text)
	if texts == nil {
		texts = []string{text} // for its error
	}
	parsed := make([]rule, len(texts))
	for i, each := range texts {
		var err error
		if parsed[i], err = parseRule(each, deny, shell); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func parseRule(text string, deny bool, shell dialect) (rule, error) {
	name, rest, _ := strings.Cut(strings.TrimSpace(text), "(")
	pattern, closed := strings.CutSuffix(rest, ")")
	parsed := rule{kind: kind(strings.ToLower(strings.TrimSpace(name))), pattern: strings.TrimSpace(pattern), deny: deny}
	var err error
	switch {
	case !closed || parsed.pattern == "":
		err = errors.New("write it as kind(pattern), such as run(go test *)")
	case !printable(parsed.pattern):
		err = errors.New("it must be one line of printable text")
	case parsed.kind.isCommand():
		parsed.words, err = parseCommandPattern(parsed.pattern, deny, shell)
	case parsed.kind.isFile():
		err = validatePathPattern(parsed.pattern)
	case parsed.kind == kindFetch, parsed.kind == kindTool, parsed.kind == kindEnv:
		err = validateNamePattern(parsed.kind, parsed.pattern)
	default:
		err = fmt.Errorf("%q is not one of run, outside, read, write, env, fetch and tool%s", name, suggestKind(name))
	}
	if err != nil {
		return rule{}, fmt.Errorf("the rule %q is malformed: %w", text, err)
	}
	return parsed, nil
}

// printable reports whether text reads on a screen as what it is.
func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// matchParts reports whether text consists of parts in order, with anything between them.
func matchParts(parts []string, text string) bool {
	last := len(parts) - 1
	if last == 0 {
		return text == parts[0]
	}
	text, ok := strings.CutPrefix(text, parts[0])
	for i := 1; ok && i < last; i++ {
		_, text, ok = strings.Cut(text, parts[i])
	}
	return ok && strings.HasSuffix(text, parts[last])
}
