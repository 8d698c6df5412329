package acp_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/acptest"
)

func listOf(count int, item string) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func TestListsAndNestingHaveLimitsThatAreNamed(t *testing.T) {
	_, s := open(t, retaining(acptest.NewModel()), acptest.Options{})
	dir := fmt.Sprintf("%q", t.TempDir())
	const block = `{"type":"text","text":"a"}`
	for _, c := range []struct{ method, params, cause string }{
		{"session/prompt", `"prompt":` + listOf(10_001, block), "10001 blocks in the prompt; the limit is 10000"},
		{"_session/steering", `"prompt":` + listOf(10_001, block), "the limit is 10000"},
		{"session/prompt", `"_meta":` + strings.Repeat("[", 100) + strings.Repeat("]", 100), "nests more than 100 deep"},
		{"session/new", `"cwd":` + dir + `,"mcpServers":` + listOf(257, "{}"), "257 mcpServers; the limit is 256"},
		{"session/new", `"cwd":` + dir + `,"additionalDirectories":` + listOf(1001, dir), "the limit is 1000"},
		{"session/new", `"mcpServers":[{"args":` + listOf(100_000, `""`) + `}]`, "more than 100000 items"},
	} {
		failure := s.Request(c.method, "{"+c.params+"}").Failure()
		assert.Equal(t, -32602, failure.Code)
		assert.Contains(t, failure.Message, c.cause)
	}
	assert.Contains(t, s.Call("session/prompt", `{"prompt":`+listOf(10_000, block)+`}`), "end_turn")
	assert.Equal(t, "end_turn", s.Prompt(strings.Repeat(`[{,"`, 60_000)), "what is in a string doesn't count")
}

func TestAPromptOfManyEmptyBlocksIsRefusedBeforeItIsDecoded(t *testing.T) {
	editor, s := open(t, retaining(acptest.NewModel()), acptest.Options{})
	line := fmt.Sprintf(`{"jsonrpc":"2.0","id":"many","method":"session/prompt","params":{"sessionId":%q,"prompt":%s}}`, s.ID, listOf(500_000, "{}"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	response := editor.Exchange(line)
	runtime.ReadMemStats(&after)

	assert.Contains(t, response, "-32602")
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(15*len(line)), "decoding would take a hundred times its size")
}
