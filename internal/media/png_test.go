package media

import (
	"bytes"
	"image"
	"image/png"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func onePixel(t testing.TB) []byte {
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 1))))
	return file.Bytes()
}

func TestADamagedColourProfileDoesNotSpoilAPNG(t *testing.T) {
	const headerEnd = 33
	clean := onePixel(t)
	damaged := slices.Concat(clean[:headerEnd], []byte("\x00\x00\x00\x01iCCPxWRNG"), clean[headerEnd:])

	ready, _, err := Prepare(t.Context(), "a.png", damaged)

	require.NoError(t, err)
	require.Equal(t, clean, ready.Data)
}

func FuzzWithoutDamagedExtras(f *testing.F) {
	f.Add(onePixel(f))
	f.Fuzz(func(t *testing.T, file []byte) {
		mended := withoutDamagedExtras(file)
		require.True(t, bytes.Equal(mended, withoutDamagedExtras(mended)))
	})
}
