package media

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/acpagent/acp-agent/history"
)

const (
	// pdfBytes leaves room in a request of 20 MB, and pdfPages is the fewest that a provider takes.
	pdfBytes = 10 << 20
	pdfPages = 100

	pdfAdvice = "; a command such as pdftotext can give its text"
)

// IsPDF reports whether a file that starts with head is a PDF.
func IsPDF(head []byte) bool { return bytes.HasPrefix(head, []byte("%PDF-")) }

func preparePDF(name string, data []byte) (history.Image, string, error) {
	switch {
	case len(data) > pdfBytes:
		return history.Image{}, "", fmt.Errorf("is a PDF of %d bytes, and the limit is %d MiB%s", len(data), pdfBytes>>20, pdfAdvice)
	case !bytes.Contains(data, []byte("%%EOF")):
		return history.Image{}, "", errors.New("is a PDF that is cut short")
	case isEncrypted(data):
		return history.Image{}, "", errors.New("is an encrypted PDF, which providers refuse" + pdfAdvice)
	}
	pdf := history.Image{MIME: "application/pdf", Data: data, Name: name, Pages: countPages(data)}
	switch {
	case pdf.Pages > pdfPages:
		return history.Image{}, "", fmt.Errorf("is a PDF of %d pages, and the limit is %d%s", pdf.Pages, pdfPages, pdfAdvice)
	case pdf.Pages == 0:
		return pdf, "a PDF", nil
	case pdf.Pages == 1:
		return pdf, "a PDF of one page", nil
	}
	return pdf, fmt.Sprintf("a PDF of %d pages", pdf.Pages), nil
}

// isEncrypted looks for the trailer's reference to the settings of encryption.
func isEncrypted(data []byte) bool {
	_, found := numberAfter(data, "/Encrypt")
	return found
}

// countPages returns the count at the root of the tree of pages, or zero if it finds none.
// That is in the file itself or, from PDF 1.5 on, in one of its compressed streams of objects.
func countPages(data []byte) int {
	const maxStreams = 1000
	pages := highestCount(data)
	room := int64(MaxBytes)
	rest := data
	for range maxStreams {
		_, rest, _ = bytes.Cut(rest, []byte("/ObjStm"))
		_, rest, _ = bytes.Cut(rest, []byte("stream"))
		if len(rest) == 0 || room == 0 {
			break
		}
		stream, _, _ := bytes.Cut(rest, []byte("endstream"))
		rest = rest[len(stream):]
		if inflated, err := zlib.NewReader(bytes.NewReader(bytes.TrimLeft(stream, "\r\n"))); err == nil {
			objects, _ := io.ReadAll(io.LimitReader(inflated, room)) // a damaged stream gives what it has
			room -= int64(len(objects))
			pages = max(pages, highestCount(objects))
		}
	}
	return pages
}

// highestCount goes through the dictionaries that have both kids and a count, as only the nodes of the tree of pages do.
func highestCount(objects []byte) int {
	highest := 0
	for dictionary := range bytes.SplitSeq(objects, []byte(">>")) {
		if bytes.Contains(dictionary, []byte("/Kids")) {
			count, _ := numberAfter(dictionary, "/Count")
			highest = max(highest, count)
		}
	}
	return highest
}

// numberAfter returns the first number that follows key.
func numberAfter(data []byte, key string) (int, bool) {
	for {
		_, after, found := bytes.Cut(data, []byte(key))
		if !found {
			return 0, false
		}
		data = bytes.TrimLeft(after, " \t\r\n")
		digits := data[:len(data)-len(bytes.TrimLeft(data, "0123456789"))]
		if n, err := strconv.Atoi(string(digits)); err == nil {
			return n, true
		}
	}
}
