package files

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/media"
	"github.com/acpagent/acp-agent/turn"
)

// describeBinary shows an image or a PDF, and says what any other file is.
func describeBinary(ctx context.Context, name string, content io.Reader, size int64) (turn.Result, error) {
	buffered := bufio.NewReader(content)
	head, _ := buffered.Peek(16) // a shorter file gives what it has
	if !media.Is(head) {
		return turn.Result{Text: fmt.Sprintf("%s is a binary file of %d bytes, which starts with %+q. Use a command to inspect it.", name, size, head[:min(len(head), 12)])}, nil
	}
	data, err := io.ReadAll(io.LimitReader(buffered, media.MaxBytes+1))
	if err != nil {
		return turn.Result{}, err
	}
	ready, description, err := media.Prepare(ctx, filepath.Base(name), data)
	if err != nil {
		return turn.Result{}, fmt.Errorf("%s %w", name, err)
	}
	return turn.Result{Text: name + " is " + description + ".", Images: []history.Image{ready}}, nil
}
