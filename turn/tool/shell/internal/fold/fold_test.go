package fold_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/turn/tool/shell/internal/fold"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func numbered(format string, from, to int) (text string) {
	for n := from; n <= to; n++ {
		text += fmt.Sprintf(format+"\n", n)
	}
	return text
}

func mark(lines, offset int) string { return fmt.Sprintf("[%d at %d]\n", lines, offset) }

func TestARunKeepsItsEndsAndEveryLineOfAnotherKind(t *testing.T) {
	for text, want := range map[string]string{
		numbered("Progress: %d", 1, 50) + "WARN old\n" + numbered("Progress: %d", 51, 99) + "Done": "Progress: 1\n[48 at 12]\nProgress: 50\n" +
			"WARN old\nProgress: 51\n[47 at 663]\nProgress: 99\nDone",
		numbered("Collecting p%[1]d\n  Downloading p%[1]d.whl", 1, 9): "Collecting p1\n  Downloading p1.whl\n[15 at 35]\n  Downloading p9.whl\n",
		numbered("step %d is done", 1, 40):                            "step 1 is done\n[38 at 15]\nstep 40 is done\n",
	} {
		assert.Equal(t, want, fold.Runs(text, false, math.MaxInt, mark))
	}
}

func TestDataDiffsAndFailuresAreNotFolded(t *testing.T) {
	for name, text := range map[string]string{
		"a short run":  numbered("Progress: %d", 1, 9),
		"figures":      numbered("%d,2.5", 1, 99),
		"a diff":       "--- a\n+++ b\n@@ -1 +1 @@\n" + numbered(" Downloading %d", 1, 99),
		"failures":     numbered("FAILED test_a.py::test_b[%d]", 1, 99),
		"their detail": "--- FAIL: TestA\n" + numbered("Progress: %d", 1, 99),
		"warnings":     numbered("a.c:%d: warning: unused", 1, 99),
	} {
		assert.Equal(t, text, fold.Runs(text, false, math.MaxInt, mark), name)
	}
	cases := numbered("case %d gave 0", 1, 99)
	assert.Equal(t, "Compiling p1\n[18 at 13]\nCompiling p20\n"+cases, fold.Runs(numbered("Compiling p%d", 1, 20)+cases, true, math.MaxInt, mark))
}

func TestGoTestsAreFoldedOnlyIfAllPass(t *testing.T) {
	const first = "=== RUN   TestErrors/1\n"
	passes := numbered("=== RUN   TestErrors/%[1]d\n=== PAUSE TestErrors/%[1]d\n=== CONT  TestErrors/%[1]d\n    --- PASS: TestErrors/%[1]d (0.00s)", 1, 10)
	skip := "=== RUN   TestB\n    b_test.go:9: no database\n--- SKIP: TestB (0.00s)\nPASS\nok  \tp\t0.1s\n"
	assert.Equal(t, first+mark(39, len(first))+skip, fold.Runs(passes+skip, false, math.MaxInt, mark))

	assert.Equal(t, passes, fold.Runs(passes, true, math.MaxInt, mark))
	piped := passes + "exit status 1\nFAIL\tp\t0.1s\n"
	assert.Equal(t, piped, fold.Runs(piped, false, math.MaxInt, mark), "only these lines say which tests were running")
}

func TestACommandThatPrintsFilesIsKnown(t *testing.T) {
	for command, want := range map[string]bool{
		"cat build.log": true, "cd a && /bin/tail -n 500 x": true, "git show HEAD:x": true, "ls | xargs cat": true, "tr a b <x": true,
		`python -c "print(open('x').read())"`: true, "pnpm install 2>&1 | tail -200": false, "cargo build": false,
	} {
		assert.Equal(t, want, fold.ShowsFiles(command), command)
	}
}

// What each mark stands for can be put back from its offset.
func FuzzRuns(f *testing.F) {
	f.Add(numbered("Progress: %d", 1, 12) + "x\n" + numbered("Get:%d a", 1, 12) + "error")
	f.Fuzz(func(t *testing.T, text string) {
		require.Equal(t, text, fold.Runs(text, false, math.MaxInt, func(lines, offset int) string {
			return strings.Join(strings.SplitAfter(text[offset:], "\n")[:lines], "")
		}))
	})
}

func BenchmarkRuns(b *testing.B) {
	for name, line := range map[string]string{"numbers": "123456\n", "alike": "Test case 12 passed in 3 ms\n"} {
		b.Run(name, func(b *testing.B) {
			text := strings.Repeat(line, 1<<20/len(line))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				fold.Runs(text, false, 30<<10, func(int, int) string { return "…\n" })
			}
		})
	}
}
