package shell_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/shell"
)

func TestToolsFitTheirShareOfTheFirstRequest(t *testing.T) {
	features, err := shell.Extension{}.Open(t.Context(), turn.Workspace{})
	require.NoError(t, err)
	defer features.Close()
	var specs []turn.ToolSpec
	for _, tool := range features.Tools {
		specs = append(specs, tool.Spec())
	}
	encoded, err := json.Marshal(specs)
	require.NoError(t, err)
	require.Len(t, specs, 2)
	assert.LessOrEqual(t, len(encoded), 1400)
	assert.Contains(t, string(encoded), "after 120 s")
}

func TestANegativeTimeoutIsRefused(t *testing.T) {
	_, err := shell.Extension{Timeout: -time.Second}.Open(t.Context(), turn.Workspace{})
	assert.ErrorContains(t, err, "Timeout")
}
