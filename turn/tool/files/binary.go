package files

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// imageBytes is 5 MB in base64. It and imageSide are the strictest of the providers' limits.
	imageBytes = 3_750_000
	imageSide  = 8000
	// decodedPixels bounds the memory that checking an image takes.
	decodedPixels = 4 << 20
)

// imageFormat is a kind of image that models take.
type imageFormat struct {
	mime string
	// trailer is near the end of a whole file.
	trailer string
	config  func(io.Reader) (image.Config, error)
	decode  func(io.Reader) (image.Image, error) // may be nil
}

func imageFormatOf(head []byte) (imageFormat, bool) {
	switch {
	case bytes.HasPrefix(head, []byte("\x89PNG\r\n\x1a\n")):
		return imageFormat{"image/png", "IEND", png.DecodeConfig, png.Decode}, true
	case bytes.HasPrefix(head, []byte("\xff\xd8\xff")):
		return imageFormat{"image/jpeg", "\xff\xd9", jpeg.DecodeConfig, jpeg.Decode}, true
	case bytes.HasPrefix(head, []byte("GIF8")):
		return imageFormat{"image/gif", "\x00;", gif.DecodeConfig, gif.Decode}, true
	case bytes.HasPrefix(head, []byte("RIFF")) && bytes.HasSuffix(head, []byte("WEBP")):
		return imageFormat{mime: "image/webp", config: webpConfig}, true
	default:
		return imageFormat{}, false
	}
}

// describeBinary shows an image that a model can take, and says what any other file is.
func describeBinary(name string, content io.Reader, size int64) (turn.Result, error) {
	buffered := bufio.NewReader(content)
	head, _ := buffered.Peek(12) // a shorter file gives what it has
	format, isImage := imageFormatOf(head)
	if !isImage {
		return turn.Result{Text: fmt.Sprintf("%s is a binary file of %d bytes, which starts with %+q. Use a command to inspect it.", name, size, head)}, nil
	}
	if size > imageBytes {
		return turn.Result{}, fmt.Errorf("%s is an image of %d bytes, and the limit is %d; read a smaller copy", name, size, imageBytes)
	}
	data, err := io.ReadAll(io.LimitReader(buffered, imageBytes))
	if err != nil {
		return turn.Result{}, err
	}
	config, err := format.check(data)
	if err != nil {
		return turn.Result{}, fmt.Errorf("%s is a damaged image: %w", name, err)
	}
	if max(config.Width, config.Height) > imageSide {
		return turn.Result{}, fmt.Errorf("%s is %d×%d pixels, and the limit is %d a side; read a smaller copy", name, config.Width, config.Height, imageSide)
	}
	return turn.Result{
		Text:   fmt.Sprintf("%s is an image of %d×%d pixels.", name, config.Width, config.Height),
		Images: []history.Image{{MIME: format.mime, Data: data}},
	}, nil
}

// check decodes a small image whole. Of a large one it checks the header, and that it is not cut short.
func (f imageFormat) check(data []byte) (image.Config, error) {
	config, err := f.config(bytes.NewReader(data))
	switch {
	case err != nil:
	case config.Width <= 0 || config.Height <= 0:
		err = errors.New("it has no pixels")
	case f.decode != nil && config.Width <= decodedPixels/config.Height:
		_, err = f.decode(bytes.NewReader(data))
	case !bytes.Contains(data[len(data)/2:], []byte(f.trailer)):
		err = io.ErrUnexpectedEOF
	}
	return config, err
}

// webpConfig reads the size from the first chunk, in any of its three forms.
func webpConfig(r io.Reader) (image.Config, error) {
	data, err := io.ReadAll(r)
	if err != nil || len(data) < 30 || int64(binary.LittleEndian.Uint32(data[4:]))+8 > int64(len(data)) {
		return image.Config{}, io.ErrUnexpectedEOF
	}
	bits := func(offset, shift, count int) int {
		return int(binary.LittleEndian.Uint32(data[offset:]) >> shift & (1<<count - 1))
	}
	switch string(data[12:16]) {
	case "VP8 ":
		return image.Config{Width: bits(26, 0, 14), Height: bits(26, 16, 14)}, nil
	case "VP8L":
		return image.Config{Width: bits(21, 0, 14) + 1, Height: bits(21, 14, 14) + 1}, nil
	case "VP8X":
		return image.Config{Width: bits(24, 0, 24) + 1, Height: bits(26, 8, 24) + 1}, nil
	default:
		return image.Config{}, errors.New("it has no WebP header")
	}
}
