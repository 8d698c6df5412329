package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

type kind int

const (
	kindText kind = iota // any scalar: what it means is up to the setting
	kindList
	kindTable
)

// value is a flag's or a variable's text, or a node of the config file.
type value struct {
	kind kind
	text string
	// children are a list's items or a table's fields, in the file's order.
	children []*value

	name string
	line int
	// start and end enclose a key and its value in the document's text.
	start, end int
	// heading is a place in a table's own heading, and zero if it has none.
	heading int
}

func (v *value) asList() []*value {
	if v.kind == kindList {
		return v.children
	}
	return []*value{v}
}

func (v *value) field(name string) *value {
	if i := slices.IndexFunc(v.children, func(child *value) bool { return child.name == name }); i >= 0 {
		return v.children[i]
	}
	return nil
}

// lineError is a fault at one line of the config file.
type lineError struct {
	line    int
	message string
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

func (v *value) errorf(format string, args ...any) error {
	return &lineError{v.line, fmt.Sprintf(format, args...)}
}

// document is a parsed config file. It is built on the TOML syntax tree, not on a
// decoder, because messages need each key's line and setup needs its place.
type document struct {
	text string
	root *value
}

// parseDocument reads TOML, after mending the lines whose meaning is plain although they are not TOML.
func parseDocument(text string) (document, error) {
	const mostMended = 100
	for mended := 0; ; mended++ {
		b := builder{text: text, root: &value{kind: kindTable}}
		err := b.build()
		syntax, ok := errors.AsType[*unstable.ParserError](err)
		if !ok {
			return document{text, b.root}, err
		}
		// The highlight is a slice of the text, so its capacity tells its place.
		offset := min(max(cap(b.parser.Data())-cap(syntax.Highlight), 0), len(text))
		line := 1 + strings.Count(text[:offset], "\n")
		lines := strings.Split(text, "\n")
		if lines[line-1], ok = mend(lines[line-1]); !ok || mended == mostMended {
			return document{}, &lineError{line, "this is not valid TOML: " + syntaxAdvice(lines[line-1])}
		}
		text = strings.Join(lines, "\n")
	}
}

// syntaxAdvice stands in for the parser's message, which may quote a part of a value.
func syntaxAdvice(line string) string {
	switch line = strings.TrimSpace(line); {
	case strings.Contains(line, `\`):
		return "write text with backslashes in 'single quotes'"
	case strings.HasPrefix(line, "//"), strings.HasPrefix(line, ";"):
		return "a comment starts with #"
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
	bare, comment := strings.TrimFunc(rest, isPadding), ""
	if i := strings.Index(bare, " #"); i >= 0 {
		bare, comment = strings.TrimSpace(bare[:i]), bare[i:]
	}
	if bare == "" || strings.ContainsAny(bare[:1], `[{#`) || strings.ContainsAny(bare, `"'`) {
		return line, false
	}
	if strings.HasSuffix(line, "\r") {
		comment += "\r"
	}
	return key + "= " + quote(strings.Trim(bare, "“”„‘’")) + comment, true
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

type builder struct {
	parser unstable.Parser
	text   string
	root   *value
	// newlines counts those before offset. Keys come in order, so the text is counted once.
	offset, newlines int
}

func (b *builder) build() error {
	b.parser.Reset([]byte(b.text))
	current := b.root
	for b.parser.NextExpression() {
		var err error
		if expression := b.parser.Expression(); expression.Kind == unstable.KeyValue {
			err = b.assign(current, expression)
		} else {
			current, err = b.heading(expression)
		}
		if err != nil {
			return err
		}
	}
	return b.parser.Error()
}

// descend follows a dotted key from a table, and makes the tables that are missing. It reports whether the last one was.
func (b *builder) descend(at *value, keys unstable.Iterator) (_ *value, made bool, _ error) {
	for keys.Next() {
		key := keys.Node()
		b.newlines += strings.Count(b.text[b.offset:key.Raw.Offset], "\n")
		b.offset = int(key.Raw.Offset)
		if at.kind == kindList && len(at.children) > 0 {
			at = at.children[len(at.children)-1]
		}
		if at.kind != kindTable {
			return nil, false, b.twice(at)
		}
		next := at.field(string(key.Data))
		if made = next == nil; made {
			next = &value{kind: kindTable, name: string(key.Data), line: b.newlines + 1}
			at.children = append(at.children, next)
		}
		at = next
	}
	return at, made, nil
}

func (b *builder) twice(first *value) error {
	return &lineError{b.newlines + 1, fmt.Sprintf("%s is already set on line %d", shown(first.name), first.line)}
}

func (b *builder) heading(node *unstable.Node) (*value, error) {
	target, made, err := b.descend(b.root, node.Key())
	switch {
	case err != nil:
		return nil, err
	case node.Kind == unstable.Table && target.kind == kindTable:
		target.heading = b.offset
		return target, nil
	case node.Kind == unstable.Table || !made && target.kind != kindList:
		return nil, b.twice(target)
	}
	item := &value{kind: kindTable, name: target.name, line: b.newlines + 1}
	target.kind, target.children = kindList, append(target.children, item)
	return item, nil
}

func (b *builder) assign(table *value, pair *unstable.Node) error {
	target, made, err := b.descend(table, pair.Key())
	if err != nil {
		return err
	}
	if !made {
		return b.twice(target)
	}
	target.start, target.end = int(pair.Raw.Offset), int(pair.Raw.Offset+pair.Raw.Length)
	return b.fill(target, pair.Value())
}

func (b *builder) fill(target *value, node *unstable.Node) (err error) {
	switch children := node.Children(); node.Kind {
	case unstable.InlineTable:
		target.kind = kindTable
		for err == nil && children.Next() {
			err = b.assign(target, children.Node())
		}
	case unstable.Array:
		target.kind = kindList
		for err == nil && children.Next() {
			item := &value{name: target.name, line: target.line}
			target.children = append(target.children, item)
			err = b.fill(item, children.Node())
		}
	default:
		target.kind, target.text = kindText, string(node.Data)
	}
	return err
}
