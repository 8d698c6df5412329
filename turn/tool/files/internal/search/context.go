package search

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/acpagent/acp-agent/internal/text"
)

// Around returns, in order, the lines of a hit's file that are at most distance from its Lines and not among them.
// It reads the file again, which spares the search from remembering lines that it will mostly not need.
func Around(ctx context.Context, hit Hit, distance int) ([]Line, error) {
	file, err := open(hit.Target)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, _, _, err := text.Charset{}.Stream(file)
	if err != nil {
		return nil, err
	}
	lines := bufio.NewReader(content)
	var around []Line
	for number, matches := 1, hit.Lines; len(matches) > 0 && ctx.Err() == nil; number++ {
		head, length, err := text.ReadLine(lines, shownBytes)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		// The first of matches is dropped when the lines after it are done, or the next one takes over.
		if number > matches[0].Number && len(matches) > 1 && matches[1].Number-number <= distance {
			matches = matches[1:]
		}
		if number != matches[0].Number && number >= matches[0].Number-distance {
			around = append(around, Line{Number: number, Text: shortened(head, length)})
		}
		if number >= matches[0].Number+distance {
			matches = matches[1:]
		}
	}
	return around, context.Cause(ctx)
}

func shortened(head []byte, length int) string {
	if len(head) < length {
		return text.Show(head) + "…"
	}
	return text.Show(head)
}
