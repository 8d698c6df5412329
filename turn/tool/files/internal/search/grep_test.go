package search

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func compile(t testing.TB, expression string) *Pattern {
	t.Helper()
	pattern, err := Compile(expression)
	require.NoError(t, err)
	return pattern
}

func TestLinesAreFoundInEveryKindOfTextFile(t *testing.T) {
	for name, c := range map[string]struct {
		content, expression string
		want                []Line
	}{
		"BOM and CRLF":   {"\uFEFFhit\r\nmiss\r\nhit", "^hit$", []Line{{1, "hit"}, {3, "hit"}}},
		"UTF-16":         {"\xff\xfe\n\x00\xe9\x00\r\x00\n\x00", "é$", []Line{{2, "é"}}},
		"Latin-1":        {"caf\xe9\n", "caf", []Line{{1, "café"}}},
		"binary":         {"hit\n\x00\x00\x00", "hit", nil},
		"many chunks":    {strings.Repeat("filler\n", 50_000) + "hit\n", "hit", []Line{{50_001, "hit"}}},
		"blank lines":    {"a\n\nb\n", "^$", []Line{{2, ""}}},
		"a long line":    {strings.Repeat("é", 100_000) + "hit" + strings.Repeat("y", 500), "hit", []Line{{1, "…" + strings.Repeat("é", 50) + "hit" + strings.Repeat("y", 197) + "…"}}},
		"a line too big": {strings.Repeat("x", 2*maxLineBytes+5) + "\nhit", "hit", []Line{{2, "hit"}}},
	} {
		dir := plant(t, map[string]string{"file": c.content})
		var got []Line
		for hit := range Grep(t.Context(), Tree{Dir: dir, Top: dir}.Files, compile(t, c.expression), Limits{10, 10}) {
			require.NoError(t, hit.Err)
			got = hit.Lines
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestHitsComeInOrderAndStopOnRequest(t *testing.T) {
	files := map[string]string{}
	for i := range 400 {
		files[fmt.Sprintf("%d/%03d", i%7, i)] = "hit\nhit\nhit\n"
	}
	dir := plant(t, files)
	tree, pattern := Tree{Dir: dir, Top: dir}, compile(t, "hit")
	var paths []string
	for hit := range Grep(t.Context(), tree.Files, pattern, Limits{2, 10}) {
		paths = append(paths, hit.Path)
		require.Len(t, hit.Lines, 2)
		require.Equal(t, 3, hit.Count)
	}
	assert.Len(t, paths, 400)
	assert.True(t, slices.IsSorted(paths))

	for range Grep(t.Context(), tree.Files, pattern, Limits{2, 10}) {
		break // TestMain sees to it that no goroutine stays
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Empty(t, slices.Collect(Grep(ctx, tree.Files, pattern, Limits{2, 10})))
}

func TestAPatternOfTooManyStepsIsRefused(t *testing.T) {
	_, err := Compile(strings.Repeat(`\w{1000}`, 101))
	assert.ErrorContains(t, err, "over the limit of 100000 steps")
}

func TestASlowMatchOfOneLineEndsWithItsContext(t *testing.T) {
	pattern, err := Compile(`b|` + strings.Repeat(`\d{1000}`, 20))
	require.NoError(t, err)
	line := []byte(strings.Repeat("é", 5000) + "b")
	ctx, cancel := context.WithCancel(t.Context())
	assert.True(t, pattern.matches(ctx, line))
	assert.Equal(t, len(line)-1, pattern.find(ctx, line))
	cancel()
	assert.False(t, pattern.matches(ctx, line))
	assert.Zero(t, pattern.find(ctx, line))
}

// agreesWithRegexp checks that the filters lose no line.
func agreesWithRegexp(t *testing.T, pattern *Pattern, data []byte) {
	t.Helper()
	var want, got []int
	offset := 0
	for line := range bytes.Lines(data) {
		if pattern.regexp.Match(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))) {
			want = append(want, offset)
		}
		offset += len(line)
	}
	for start := range newMatcher(pattern).lines(t.Context(), data) {
		got = append(got, start)
	}
	require.Equal(t, want, got, "%s in %q", pattern.regexp, data)
}

func TestTheFiltersAgreeWithRegexpOnRandomPatterns(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	join := func(n int, parts ...string) (joined string) {
		for range n {
			joined += parts[random.IntN(len(parts))]
		}
		return joined
	}
	for range 600 {
		expression := join(1, "", "(?i)", "(?s)") +
			join(1+random.IntN(4), "a", "ab", "ks", "é", "b+", "a?", "(ab|ks)", "(ba){2}", "|", "^", "$", `\b`, `\B`, `\s`, `\w*`, ".", "[^a]", `\n`, `\x{FFFD}`)
		data := join(random.IntN(150), "a", "a", "b", "b", "A", "B", "k", "s", "S", " ", "\n", "\r\n", "\r", "é", "É", "\u212A", "\u017F", "\xff")
		agreesWithRegexp(t, compile(t, expression), []byte(data))
	}
}

func TestAPatternWithTooManyStatesStillMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var data []byte
	for range 20_000 {
		data = append(data, "aaaaaaaaaabbbbbbbbbb\n"[random.IntN(21)])
	}
	agreesWithRegexp(t, compile(t, "[ac][ab]{12}$"), data)
}

func FuzzMatcher(f *testing.F) {
	f.Add(`(?i)\bkey(s|ed)?$`, []byte("a KEY\r\n\u212Aeys\nkeyboard"))
	f.Add(`^[a-c]{2}|x+y`, []byte("ab\nxxy\n\n"))
	f.Fuzz(func(t *testing.T, expression string, data []byte) {
		if pattern, err := Compile(expression); err == nil {
			agreesWithRegexp(t, pattern, data)
		}
	})
}

func goSource(b *testing.B) Tree {
	b.Helper()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(b, err)
	dir := filepath.Join(strings.TrimSpace(string(root)), "src")
	return Tree{Dir: dir, Top: dir}
}

// BenchmarkGrep finds every match in the Go source tree, where the tool would stop at its limit.
func BenchmarkGrep(b *testing.B) {
	tree := goSource(b)
	for _, c := range [][2]string{
		{"literal/few", "ErrShortWrite"},
		{"literal/many", "return nil"},
		{"folded/few", "(?i)deadlineexceeded"},
		{"folded/many", "(?i)error"},
		{"regexp/few", `func \(\w+ \*Server\) \w+\(`},
		{"regexp/many", `func \w+\(.*\) error`},
		{"alternatives", "TODO|FIXME|XXX"},
		{"no-literal", `[A-Z]{12}[0-9]{3}`},
	} {
		b.Run(c[0], func(b *testing.B) {
			lines := 0
			for b.Loop() {
				lines = 0
				for hit := range Grep(b.Context(), tree.Files, compile(b, c[1]), Limits{math.MaxInt, math.MaxInt}) {
					lines += len(hit.Lines)
				}
			}
			b.ReportMetric(float64(lines), "lines")
		})
	}
}

func BenchmarkFiles(b *testing.B) {
	tree := goSource(b)
	tree.Keep = func(path string) bool { return strings.HasSuffix(path, "_test.go") }
	for b.Loop() {
		require.NotEmpty(b, names(b.Context(), tree))
	}
}
