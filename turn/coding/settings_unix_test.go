//go:build unix

package coding_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/workspace"
)

func TestSettingsThatASandboxedCommandMakesAreSetAsideUnlessACheckoutBroughtThem(t *testing.T) {
	if err := workspace.SandboxAvailable(); err != nil {
		t.Skip("the sandbox is not available: ", err)
	}
	p := newProject(t)
	p.write(".mcp.json", "{}")
	p.write("own/settings.json", "{}")
	p.commit()
	p.open(nil, nil).turn("go", shell("git rm -q .mcp.json"))

	p.open(func(agent *turn.Agent) { agent.Mode = turn.ModeAuto }, nil)
	p.turn("go", shell("git reset -q --hard; echo made | tee .acp-agent.toml; ln -s own .claude"))
	assert.Contains(t, p.sent(), ".acp-agent.toml is protected")
	assert.NoFileExists(t, p.path(".acp-agent.toml"))
	assert.NoFileExists(t, p.path(".claude/settings.json"))
	assert.Equal(t, "made\n{}{}", p.read(".acp-agent.toml.proposed")+p.read(".mcp.json")+p.read("own/settings.json"))

	p.turn("/undo")
	assert.NoFileExists(t, p.path(".acp-agent.toml.proposed"))
}

func TestNewSettingsAreSetAsideHoweverTheyCameToBe(t *testing.T) {
	if err := workspace.SandboxAvailable(); err != nil {
		t.Skip("the sandbox is not available: ", err)
	}
	const write = "echo new | tee "
	for name, c := range map[string]struct{ before, command, gone, aside string }{
		"added":              {"", write + ".mcp.json; git add -A", ".mcp.json", ".mcp.json.proposed"},
		"proposed before":    {"mkdir .mcp.json.proposed", write + ".mcp.json", ".mcp.json", ".mcp.json.proposed-2"},
		"by the user's link": {"mkdir x; ln -s x .claude", write + ".claude/settings.json", ".claude/settings.json", "x/settings.json.proposed"},
		"by a new link": {
			"mkdir .claude", "mkdir x; " + write + "x/settings.json; rmdir .claude; ln -s x .claude",
			".claude/settings.json", ".claude.proposed/settings.json",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.write("a", "")
			p.commit()
			p.open(nil, nil).turn("go", shell("true; "+c.before))
			p.open(func(agent *turn.Agent) { agent.Mode = turn.ModeAuto }, nil)
			assert.Contains(t, p.turn("go", shell(c.command)), "appeared while a command ran unasked")
			assert.NoFileExists(t, p.path(c.gone))
			assert.Equal(t, "new\n", p.read(c.aside))
		})
	}
}

func TestSettingsThatAJobMakesAreSetAsideWhenItEnds(t *testing.T) {
	if err := workspace.SandboxAvailable(); err != nil {
		t.Skip("the sandbox is not available: ", err)
	}
	p := newProject(t).open(func(agent *turn.Agent) { agent.Mode = turn.ModeAuto }, nil)
	p.turn("go", acptest.Call("run_command", `{"command":"until [ -e go ]; do sleep 0.01; done; echo new | tee .mcp.json","background":true}`))
	p.write("go", "")
	require.Eventually(t, func() bool {
		_, err := os.Stat(p.path(".mcp.json.proposed"))
		return err == nil
	}, time.Minute, time.Millisecond)
	assert.NoFileExists(t, p.path(".mcp.json"))
}
