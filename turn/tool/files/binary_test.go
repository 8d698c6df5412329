package files

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzWebPConfig(f *testing.F) {
	f.Add([]byte("RIFF\x16\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00\x00\x00\x00\x00\x1d\x00\x00\x13\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if config, err := webpConfig(bytes.NewReader(data)); err == nil {
			require.GreaterOrEqual(t, min(config.Width, config.Height), 0)
			require.LessOrEqual(t, max(config.Width, config.Height), 1<<24)
		}
	})
}
