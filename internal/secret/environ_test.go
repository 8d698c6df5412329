package secret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/internal/secret"
	"github.com/acpagent/acp-agent/turn/model"
)

func TestEnvironLeavesOutSettingsAndKeys(t *testing.T) {
	names := []string{"ACP_AGENT_MODE"}
	for _, provider := range model.Providers() {
		names = append(names, provider.KeyVariables...)
	}
	for _, name := range names {
		t.Setenv(name, "x")
		assert.NotContains(t, secret.New().Environ(), name+"=x")
	}
}

func TestEnvironLeavesOutValuesWithASecret(t *testing.T) {
	t.Setenv("HEADER", "Bearer sk-0123456789abcdef")
	t.Setenv("SHORT", "bin")
	t.Setenv("TOOLS", "/usr/bin")
	t.Setenv("EMPTY", "")
	environ := secret.New("sk-0123456789abcdef", "bin", "").Environ()
	assert.NotContains(t, environ, "HEADER=Bearer sk-0123456789abcdef")
	assert.NotContains(t, environ, "SHORT=bin")
	assert.Subset(t, environ, []string{"TOOLS=/usr/bin", "EMPTY="}, "a placeholder key takes nothing else with it")
}
