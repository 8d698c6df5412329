package api_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model/internal/api"
)

func TestOnlyACallThatTakesLongToWriteIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports []turn.CallProgress
		answer := api.NewAnswer(func(delta turn.Delta) { reports = append(reports, delta.Call) })
		for i, pieces := range []int{2, 5} {
			call := answer.Open(history.BlockCall)
			call.Name = fmt.Sprint("tool", i)
			for range pieces {
				answer.Write(call, "0123456789")
				time.Sleep(500 * time.Millisecond)
			}
		}
		assert.Equal(t, []turn.CallProgress{{Index: 1, Name: "tool1", Bytes: 30}, {Index: 1, Name: "tool1", Bytes: 50}}, reports)
	})
}
