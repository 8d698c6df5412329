// Package media readies images and PDFs for a model, within limits that every provider allows.
package media

import (
	"context"
	"errors"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/imagetype"
)

// MaxBytes is the size of the largest file that is looked at.
const MaxBytes = 32 << 20

// Is reports whether a file that starts with head is an image or a PDF.
func Is(head []byte) bool {
	_, isImage := imagetype.Of(head)
	return isImage || IsPDF(head)
}

// Prepare returns an image or a PDF as a model is sent it, and says what it is, as in "a PDF of 3 pages".
// It scales a large image down. Its error, too, completes a sentence that starts with the file's name.
func Prepare(ctx context.Context, name string, data []byte) (ready history.Image, description string, err error) {
	if len(data) > MaxBytes {
		return history.Image{}, "", fmt.Errorf("is over %d MiB; use a smaller copy", MaxBytes>>20)
	}
	if IsPDF(data) {
		return preparePDF(name, data)
	}
	mime, isImage := imagetype.Of(data)
	if !isImage {
		return history.Image{}, "", errors.New("is not a PNG, JPEG, GIF, WebP or PDF")
	}
	return prepareImage(ctx, history.Image{MIME: mime, Data: data})
}
