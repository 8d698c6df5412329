//go:build unix

package main_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCompletion(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for line, want := range map[string]string{
		"se":                     "setup sessions serve",
		"--retain-history ru":    "run runs",
		"help doc":               "doctor",
		"run --re":               "--resume --retain-history --review-every --review-delay --review-model --review-notices",
		"run --mode a":           "ask accept-edits auto",
		"run --mode=p":           "--mode=plan",
		"run --mode = p":         "plan",
		"--review-notices ":      "on off verbose",
		"setup --provider anth":  "anthropic",
		"doctor --eff":           "--effort",
		"sessions --json s":      "search show",
		"sessions --format ":     "markdown jsonl",
		"connect --tls":          "--tls-ca",
		"completion ":            "bash zsh fish",
		"version --":             "--help",
		"sessions show ":         "",
		"--config ":              "",
		"run -- --m":             "",
		"run --model run --json": "--json",
	} {
		arguments := append([]string{"completion", "words", "--"}, strings.Split(line, " ")...)
		got := strings.Fields(w.cli(0, arguments...).stdout)
		assert.ElementsMatch(t, strings.Fields(want), got, line)
	}
	assert.NotContains(t, w.cli(0, "completion", "words", "--", "serve", "--").stdout, "--token")
	assert.Contains(t, w.cli(2, "completion", "csh").stderr, "one of bash, zsh, fish")
}

func TestBashLoadsTheCompletionScript(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip(err)
	}
	script := newWorld(t).cli(0, "completion", "bash").stdout +
		`COMP_WORDS=("$0" run --mode = un); COMP_CWORD=4; _acp_agent "$0" un; echo "${COMPREPLY[@]}"`
	output, err := exec.Command("bash", "-c", script, binary).CombinedOutput()
	require.NoError(t, err)
	assert.Equal(t, "unrestricted\n", string(output))
}
