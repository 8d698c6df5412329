package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	saved "github.com/acpagent/acp-agent/internal/text"
)

// The limits of a config file, beside [saved.MaxSavedBytes].
const (
	maxKeys        = 5000
	maxDepth       = 32
	maxMendedLines = 100
)

// document is a parsed config file.
//
// It is built from go-toml's syntax tree, since a decoder loses what is needed here: a number's
// spelling (3.10 in args is not 3.1), the order of keys, their lines for messages, and their places for setup.
type document struct {
	text string
	root *value
}

// readText returns a config file's text, and how it was saved. The file need not be regular: /dev/null is a common choice.
func readText(path string) (string, saved.Format, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", saved.Format{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, saved.MaxSavedBytes+1))
	if len(data) > saved.MaxSavedBytes {
		return "", saved.Format{}, errors.New(path + " is larger than 1 MiB, so it can't be a config file")
	}
	text, format := saved.DecodeSaved(data)
	// TOML has no place for padding, nor for the no-break spaces of text that was copied from a web page.
	return strings.ReplaceAll(strings.TrimRight(text, "\x00\x1a"), "\u00a0", " "), format, err
}

// parseDocument reads TOML, after mending the lines whose meaning is plain although they are not TOML.
func parseDocument(text string) (document, error) {
	for mended := 0; ; mended++ {
		b := builder{text: text, root: &value{kind: kindTable}, line: 1}
		err := b.build()
		syntax, ok := errors.AsType[*unstable.ParserError](err)
		if !ok {
			return document{text, b.root}, err
		}
		line := b.parser.Shape(b.parser.Range(syntax.Highlight)).Start.Line
		lines := strings.Split(text, "\n")
		better, ok := mend(lines[line-1])
		if !ok || mended == maxMendedLines {
			return document{}, &lineError{line, "this is not valid TOML: " + syntaxAdvice(lines[line-1])}
		}
		lines[line-1] = better
		text = strings.Join(lines, "\n")
	}
}

// builder makes a tree of values in one pass over the text.
type builder struct {
	parser unstable.Parser
	text   string
	root   *value
	// offset and line are those of the latest key.
	offset, line int
	keys         int
}

func (b *builder) build() error {
	b.parser.Reset([]byte(b.text))
	table := b.root
	for b.parser.NextExpression() {
		var err error
		if expression := b.parser.Expression(); expression.Kind == unstable.KeyValue {
			err = b.assign(table, expression)
		} else {
			table, err = b.heading(expression)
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
		b.line += strings.Count(b.text[b.offset:key.Raw.Offset], "\n")
		b.offset = int(key.Raw.Offset)
		if at.kind == kindList && len(at.children) > 0 {
			at = at.children[len(at.children)-1]
		}
		if at.kind != kindTable {
			return nil, false, b.twice(at)
		}
		b.keys++
		next := at.field(string(key.Data))
		made = next == nil
		if made {
			next = at.add(kindTable, string(key.Data), b.line)
		}
		if err := b.checkLimits(next); err != nil {
			return nil, false, err
		}
		at = next
	}
	return at, made, nil
}

func (b *builder) checkLimits(latest *value) error {
	if b.keys > maxKeys {
		return &lineError{b.line, fmt.Sprintf("the file has more than %d keys", maxKeys)}
	}
	if latest.depth > maxDepth {
		return &lineError{b.line, fmt.Sprintf("tables and lists are nested more than %d deep", maxDepth)}
	}
	return nil
}

func (b *builder) twice(first *value) error {
	return &lineError{b.line, fmt.Sprintf("%s is already set on line %d", shown(first.name), first.line)}
}

// heading returns the table that [name] or [[name]] opens. Unlike in TOML, a table may be opened twice.
func (b *builder) heading(node *unstable.Node) (*value, error) {
	target, made, err := b.descend(b.root, node.Key())
	switch {
	case err != nil:
		return nil, err
	case node.Kind == unstable.Table && target.kind == kindTable:
		target.heading = b.offset
		return target, nil
	case node.Kind == unstable.ArrayTable && (made || target.kind == kindList):
		target.kind = kindList
		return target.add(kindTable, target.name, b.line), nil
	}
	return nil, b.twice(target)
}

func (b *builder) assign(table *value, pair *unstable.Node) error {
	target, made, err := b.descend(table, pair.Key())
	if err != nil {
		return err
	}
	if !made {
		return b.twice(target)
	}
	target.start = int(pair.Raw.Offset)
	target.end = target.start + int(pair.Raw.Length)
	return b.fill(target, pair.Value())
}

func (b *builder) fill(target *value, node *unstable.Node) error {
	err := b.checkLimits(target)
	children := node.Children()
	switch node.Kind {
	case unstable.InlineTable:
		target.kind = kindTable
		for err == nil && children.Next() {
			err = b.assign(target, children.Node())
		}
	case unstable.Array:
		target.kind = kindList
		for err == nil && children.Next() {
			err = b.fill(target.add(kindText, target.name, target.line), children.Node())
		}
	default:
		target.kind = kindText
		target.text = string(node.Data)
	}
	return err
}
