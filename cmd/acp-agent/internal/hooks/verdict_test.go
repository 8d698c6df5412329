package hooks

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/history"
)

func FuzzOnlySuccessLetsACallThrough(f *testing.F) {
	f.Add(`{"context":"x"}`, "", 0)
	f.Add("", " ", exitBlock)
	f.Fuzz(func(t *testing.T, stdout, stderr string, code int) {
		verdict, err := output{stdout, stderr, history.Exit{Code: code}}.verdict()
		assert.True(t, code == 0 || err != nil || verdict.Block != "")
	})
}
