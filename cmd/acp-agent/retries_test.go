package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/config"
)

func TestOnlyTheDefaultRetriesWaitOutAnOverload(t *testing.T) {
	for retries, want := range map[string]time.Duration{"": 2 * time.Minute, "4": 0} {
		settings, err := config.Load(config.Input{Environ: []string{"OPENAI_API_KEY=k", "ACP_AGENT_MAX_RETRIES=" + retries}})
		require.NoError(t, err)
		agent, err := newAgent(settings, nil)
		require.NoError(t, err)
		assert.Equal(t, 4, agent.Limits.Retries)
		assert.Equal(t, want, agent.Limits.OverloadWait)
	}
}
