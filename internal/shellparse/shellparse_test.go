package shellparse_test

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"mvdan.cc/sh/v3/syntax"

	"github.com/acpagent/acp-agent/internal/shellparse"
)

func TestMain(m *testing.M) {
	debug.SetMaxStack(32 << 20)
	goleak.VerifyTestMain(m)
}

func TestDeepNestingOfEveryKindIsRefused(t *testing.T) {
	for _, form := range []struct{ start, repeated, end string }{
		{"echo $((", "(", ""}, {"", "( ", ""}, {"", "{ ", ""}, {"echo ", "$(", ""}, {"echo ", `"${a:-`, ""},
		{"", "if a; then ", ""}, {"[[ ", "! ", ""}, {"((", "-~", ""}, {"((", "a=", ""}, {"", "f() ", ""}, {"", "time ", ""},
		{"", "a && ", "a"}, {"", "a | ", "a"}, {"((", "1+", "1))"}, {"if a; then b; ", "elif a; then b; ", "fi"},
	} {
		source := form.start + strings.Repeat(form.repeated, 250_000/len(form.repeated)) + form.end
		_, err := shellparse.Parse(source, syntax.LangBash)
		assert.ErrorIs(t, err, shellparse.ErrLimit, form.repeated)
	}
}

func TestWhatPeopleWriteIsParsed(t *testing.T) {
	for _, source := range []string{
		strings.Repeat("a && ", 1000) + "a",
		strings.Repeat("echo $(", 200) + strings.Repeat(")", 200),
		strings.Repeat("a; ", 20_000),
		"cat <<'E'\n" + strings.Repeat("(", 250_000) + "\nE",
	} {
		_, err := shellparse.Parse(source, syntax.LangBash)
		assert.NoError(t, err, "%.20s", source)
	}
}

func TestASyntaxErrorIsToldFromALimit(t *testing.T) {
	_, err := shellparse.Parse("echo 'open", syntax.LangBash)
	require.ErrorAs(t, err, new(syntax.ParseError))
	assert.NotErrorIs(t, err, shellparse.ErrLimit)

	_, err = shellparse.Parse(strings.Repeat("a", shellparse.MaxBytes+1), syntax.LangBash)
	assert.ErrorIs(t, err, shellparse.ErrLimit)
}

func FuzzParseSurvivesRepetition(f *testing.F) {
	f.Add("echo $((", "(")
	f.Add("", "a <<E\n$(")
	f.Fuzz(func(t *testing.T, start, repeated string) {
		file, err := shellparse.Parse(start+strings.Repeat(repeated, 100_000/(1+len(repeated))), syntax.LangBash)
		require.NotEqual(t, file == nil, err == nil)
	})
}
