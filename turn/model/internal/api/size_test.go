package api

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func TestAnAnswersPartsCountTogether(t *testing.T) {
	answer := NewAnswer(nil)
	answer.Write(answer.Open(history.BlockReasoning), strings.Repeat("x", maxAnswerBytes))
	require.NoError(t, answer.CheckSize())
	answer.Write(answer.Open(history.BlockText), "x")
	assert.ErrorContains(t, answer.CheckSize(), "the model's answer is over 64 MiB")
}
