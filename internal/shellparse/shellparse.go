// Package shellparse parses shell source of any origin in bounded time and space.
//
// The parser that it wraps recurses without a limit, and in Go a stack overflow
// ends the process. So nothing else in this module calls that parser.
package shellparse

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// MaxBytes is the size of the largest source that is parsed.
	MaxBytes = 1 << 20
	// maxDepth bounds the syntax tree, for those who walk it. It admits a chain of
	// a thousand commands, or several hundred substitutions inside one another.
	maxDepth = 2500
	// maxFrames bounds the parser's own stack, before there is a tree to measure.
	maxFrames = 10_000
)

// ErrLimit is wrapped by the error for source that is too large or too deeply nested. It may still be valid.
var ErrLimit = errors.New("it is beyond the shell parser's limits")

var errTooDeep = fmt.Errorf("%w: it is nested too deeply", ErrLimit)

// Parse parses source, with its comments. An error is the parser's own, or wraps [ErrLimit].
func Parse(source string, variant syntax.LangVariant) (*syntax.File, error) {
	if len(source) > MaxBytes {
		return nil, fmt.Errorf("%w: it is over %d MiB", ErrLimit, MaxBytes>>20)
	}
	reader := &stackGuard{source: strings.NewReader(source)}
	file, err := syntax.NewParser(syntax.Variant(variant), syntax.KeepComments(true)).Parse(reader, "")
	switch {
	case reader.tripped:
		return nil, errTooDeep
	case err != nil:
		return nil, err
	case tooDeep(file):
		return nil, errTooDeep
	}
	return file, nil
}

// stackGuard fails a read that is made from too deep a stack. The parser reads a
// kilobyte at a time, from wherever it has got to, so it can't go much further.
type stackGuard struct {
	source  *strings.Reader
	tripped bool
}

func (g *stackGuard) Read(p []byte) (int, error) {
	var frame [1]uintptr
	isShort := g.source.Size() < 1<<10 // and so not worth a walk of the stack
	if !isShort && runtime.Callers(maxFrames, frame[:]) > 0 {
		g.tripped = true
		return 0, errTooDeep
	}
	return g.source.Read(p)
}

// tooDeep finds what the parser builds in a loop, such as a long chain of &&.
func tooDeep(file *syntax.File) bool {
	depth := 0
	exceeded := false
	syntax.Walk(file, func(node syntax.Node) bool {
		switch {
		case node == nil:
			depth--
		case exceeded || depth == maxDepth:
			exceeded = true
		default:
			depth++
		}
		return !exceeded
	})
	return exceeded
}
