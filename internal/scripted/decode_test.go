package scripted

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn"
)

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"system":[{"text":"s"}],"messages":[{"role":"user","content":[{"type":"tool_result","content":"r"}]}]}`))
	f.Add([]byte(`{"input":[{"type":"function_call"}],"contents":[{"parts":[{"functionResponse":{}}]}],"tools":[{}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, decode := range []func([]byte) turn.Request{decodeChat, decodeResponses, decodeAnthropic, decodeGemini} {
			for _, message := range decode(body).Messages {
				require.NotEmpty(t, message.Blocks)
			}
		}
	})
}
