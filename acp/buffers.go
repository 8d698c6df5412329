package acp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/acpagent/acp-agent/turn"
)

type fileParams struct {
	SessionID string  `json:"sessionId"`
	Path      string  `json:"path"`
	Content   *string `json:"content,omitempty"`
}

// Buffers implements [turn.User].
func (v *view) Buffers() turn.Buffers {
	var buffers turn.Buffers
	if v.conn.offers.readFiles {
		buffers.Read = v.readBuffer
	}
	if v.conn.offers.writeFiles {
		buffers.Write = v.writeBuffer
	}
	return buffers
}

func (v *view) readBuffer(ctx context.Context, path string) (string, error) {
	result, err := call[fileParams](ctx, v, "fs/read_text_file", encode(fileParams{SessionID: v.id, Path: path}))
	if err == nil && result.Content == nil {
		err = errors.New("the editor's answer has no content")
	}
	if err != nil {
		return "", fileError(path, err)
	}
	return *result.Content, nil
}

func (v *view) writeBuffer(ctx context.Context, path, text string) error {
	_, err := call[marker](ctx, v, "fs/write_text_file", encode(fileParams{SessionID: v.id, Path: path, Content: &text}))
	return fileError(path, err)
}

func fileError(path string, err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Code == codeNotFound {
		return fmt.Errorf("the editor doesn't have %s: %w", path, fs.ErrNotExist)
	}
	return err
}
