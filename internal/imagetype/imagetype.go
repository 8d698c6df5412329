// Package imagetype tells the images that models take from other data.
package imagetype

import "net/http"

// Of returns the media type of a PNG, JPEG, GIF or WebP image, from its first 512 bytes.
// Callers go by this and never by a label, since providers refuse an image whose label is wrong.
func Of(data []byte) (mediaType string, ok bool) {
	switch mediaType := http.DetectContentType(data); mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return mediaType, true
	default:
		return "", false
	}
}
