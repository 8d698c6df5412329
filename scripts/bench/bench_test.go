package main

import (
	"math"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCommandTakesVariablesQuotesAndTheModelsURL(t *testing.T) {
	t.Setenv("PROGRAM", os.Args[0])
	other, err := parseAgent(`other=BASE={url}/v1 "$PROGRAM" --url={url} 'two words'`)
	require.NoError(t, err)

	cmd := other.command("http://127.0.0.1:1", "/home", "/project")

	assert.Equal(t, []string{"--url=http://127.0.0.1:1", "two words"}, cmd.Args[1:])
	assert.Equal(t, []string{"HOME=/home", "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "BASE=http://127.0.0.1:1/v1"}, cmd.Env)
}

func TestBadCommandsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"agent --acp":         "is not NAME=COMMAND",
		"a=KEY=1":             "names no program",
		"a=no-such-program-x": "no-such-program-x",
		"a='open":             "closing quote",
	} {
		_, err := parseAgent(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestMedianKeepsABadRunInSight(t *testing.T) {
	assert.InDelta(t, 2.5, median([]float64{9, 1, 3, 2}), 0)
	assert.InDelta(t, 3, median([]float64{math.Inf(1), 1, 3}), 0)
	assert.True(t, math.IsNaN(median([]float64{1, 2, math.NaN()})))
}

func TestTableComparesWithTheBestOtherAgentInEachColumn(t *testing.T) {
	text := table([]row{
		{"ours", true, figures{2, 2, 2, 2}},
		{"a", false, figures{10, 30, math.NaN(), math.Inf(1)}},
		{"b", false, figures{20, 1, 8, math.Inf(1)}},
	}, 3)

	assert.Contains(t, text, "| a | 10.0 ms | 30.0 ms | n/a | never |")
	assert.Contains(t, text, "| best other ÷ ours | 5.0× | 0.5× | 4.0× | n/a |")
}

func TestFamilyHoldsDescendantsUntilTheyEnd(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	child := exec.Command("sleep", "60")
	require.NoError(t, child.Start())
	whole := familyOf(os.Getpid())
	require.Len(t, whole, 2)
	assert.Positive(t, whole.megabytes())

	descendants := whole[1:]
	assert.True(t, descendants.alive())
	descendants.kill()
	require.EqualError(t, child.Wait(), "signal: killed")
	assert.False(t, descendants.alive())
}
