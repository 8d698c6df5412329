package cursor

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAlteredCursorIsRefused(t *testing.T) {
	text := Position{Updated: 1_700_000_000_000_000, ID: "session"}.String()
	for i := 1; i < len(text); i++ {
		_, ok := Parse(text[:i])
		require.False(t, ok, "cut at %d", i)
		_, ok = Parse(text[:i] + "_" + text[i+1:])
		require.Equal(t, text[i] == '_', ok, "changed at %d", i)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(int64(-1), "a\x00\xff")
	f.Add(int64(0), Position{ID: "a"}.String())
	f.Fuzz(func(t *testing.T, updated int64, text string) {
		Parse(text)
		want := Position{Updated: updated, ID: text}
		got, ok := Parse(want.String())
		require.True(t, ok)
		require.Equal(t, want, got)
	})
}
