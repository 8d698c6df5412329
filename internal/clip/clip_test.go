package clip_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/internal/clip"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestNoCutSplitsACharacterOrPassesTheLimit(t *testing.T) {
	text := strings.Repeat("aé世🙂 ", 40)
	for limit := 60; limit < len(text); limit++ {
		for _, cut := range []string{clip.Head(text, limit), clip.Tail(text, limit), clip.Middle(text, limit, ""), clip.Line(text, limit)} {
			assert.True(t, utf8.ValidString(cut) && len(cut) <= limit, "%d: %q", limit, cut)
		}
	}
}

func TestCutsAreMarked(t *testing.T) {
	assert.Equal(t, "aaaa\n[… 92 bytes left out. Ask. …]\nbbbb", clip.Middle(strings.Repeat("a", 50)+strings.Repeat("b", 50), 60, "Ask."))
	assert.Equal(t, "one two", clip.Line(" one\n\ttwo\n", 10))
	assert.Equal(t, "one two…", clip.Line("one two three", 10))
	assert.Equal(t, "a…", clip.Line("a"+strings.Repeat(" ", 100)+"b", 10))
}

func TestAStreamCutAnywhereLosesOnlyTheSplitCharacter(t *testing.T) {
	text := []byte("a🙂b")
	for cut := 2; cut < 5; cut++ {
		assert.Equal(t, "a", string(clip.ToRune(text[:cut])))
		assert.Equal(t, "b", string(clip.FromRune(text[cut:])))
	}
	assert.Equal(t, text[:5], clip.ToRune(text[:5]))
	assert.Equal(t, text[1:], clip.FromRune(text[1:]))
}

func TestTextThatIsNotUTF8IsCutAtTheLimit(t *testing.T) {
	text := strings.Repeat("\xa0", 20)
	assert.Len(t, clip.Head(text, 10), 10)
	assert.Len(t, clip.Tail(text, 10), 10)
}
