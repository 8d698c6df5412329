package files_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

func TestAReadThatWasSummarizedNoLongerCounts(t *testing.T) {
	p := open(t, setup{})
	p.put("a", strings.Repeat("a line of the file\n", 500))
	p.read("a")
	p.ok("write_file", write("b", "mine\n"))
	p.model.Add(acptest.Say("Nothing to add."), acptest.Say("A summary."))
	p.session.Prompt("Anything else?")
	p.session.Prompt("/compact")

	assert.Contains(t, p.fails("write_file", write("a", "x")), "has since been summarized or pruned. Read it again")
	p.ok("edit_file", edit("b", "mine", "ours"))
	p.fails("write_file", write("b", "x"))
	p.read("a")
	p.ok("write_file", write("a", "x"))
}

func TestPruningTakesOnlyTheReadsThatItRemoves(t *testing.T) {
	p := open(t, setup{})
	p.model.SetInfo(turn.ModelInfo{Provider: "p", Name: "small", ContextWindow: 20_000})
	pruned := func() bool {
		requests := p.model.Requests()
		return requests[len(requests)-1].Messages[2].Blocks[0].Result.Text[0] == '['
	}
	latest := ""
	for i := 0; i == 0 || !pruned(); i++ {
		require.Less(t, i, 50, "nothing was pruned")
		latest = fmt.Sprint("file", i)
		p.put(latest, strings.Repeat("a line of the file\n", 200))
		p.read(latest)
		if i == 0 {
			p.ok("write_file", write("mine", "one\ntwo\n"))
			p.ok("edit_file", edit("mine", "one", "1"))
		}
	}
	p.ok("write_file", write("mine", "x")) // what the model wrote is in its calls, which stay
	p.ok("write_file", write(latest, "x"))
	assert.Contains(t, p.fails("write_file", write("file0", "x")), "summarized or pruned")
}
