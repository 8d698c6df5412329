package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/text"
	"github.com/acpagent/acp-agent/turn"
)

const (
	defaultLines = 2000
	lineBytes    = 2000
	// footerBytes is kept free for the note that says how to get more.
	footerBytes = 256
)

// room returns how many bytes of lines fit in a result.
func room(env *turn.Env) int { return max(env.ResultBytes()-footerBytes, footerBytes) }

// pager shows a run of lines, and holds no more of them than it shows.
type pager struct {
	first, limit int
	room         int
	// listing is set for the names in a directory, which get no numbers.
	listing bool
}

func (p pager) page(ctx context.Context, content io.Reader) (turn.Result, error) {
	lines := bufio.NewReaderSize(contextReader{ctx, content}, 64<<10)
	var out strings.Builder
	number := 1
	for ; ; number++ {
		if _, err := lines.Peek(1); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return turn.Result{}, err
		}
		if number-p.first == p.limit {
			return p.result(out.String(), number, true), nil
		}
		line, err := p.next(lines, number)
		if err != nil {
			return turn.Result{}, err
		}
		if out.Len() > 0 && out.Len()+len(line) > p.room {
			return p.result(out.String(), number, true), nil
		}
		out.WriteString(line)
	}
	if number == 1 {
		return turn.Result{Text: "[The file is empty.]"}, nil
	}
	if number <= p.first {
		return turn.Result{}, fmt.Errorf("offset %d is past the end: the last line is %d", p.first, number-1)
	}
	return p.result(out.String(), number, false), nil
}

// next reads a line, and returns it as shown: not at all if it comes before the page.
func (p pager) next(lines *bufio.Reader, number int) (string, error) {
	piece, more, err := lines.ReadLine()
	var head []byte
	if number >= p.first {
		head = bytes.Clone(clip.Head(piece, max(min(lineBytes, p.room/4), 1)))
	}
	length := len(piece)
	for more && err == nil {
		piece, more, err = lines.ReadLine()
		length += len(piece)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if number < p.first {
		return "", nil
	}
	line := text.Show(head)
	if left := length - len(head); left > 0 {
		line += clipMask + fmt.Sprintf("%d more bytes in this line; grep or a command can show them]", left)
	}
	if !p.listing {
		line = strconv.Itoa(number) + "\t" + line
	}
	return line + "\n", nil
}

// result ends a page before the line with the number next.
func (p pager) result(lines string, next int, more bool) turn.Result {
	if more {
		lines += fmt.Sprintf("[There is more. Read on with offset=%d.]", next)
	}
	noun := "line"
	if p.listing {
		noun = "name"
	}
	return turn.Result{Text: lines, Display: "Read " + counted(next-p.first, noun) + "."}
}

// contextReader stops a long read when its context ends.
type contextReader struct {
	ctx    context.Context
	reader io.Reader
}

func (r contextReader) Read(buffer []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.reader.Read(buffer)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// oneLine quotes a file name that would pass for two.
func oneLine(name string) string {
	if strings.ContainsAny(name, "\r\n") {
		return strconv.Quote(name)
	}
	return name
}
