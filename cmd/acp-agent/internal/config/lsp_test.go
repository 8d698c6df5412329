package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/acpagent/acp-agent/turn/tool/diagnostics"
)

func TestLanguageServers(t *testing.T) {
	s := load(t, `language_servers = false
[lsp_servers.ruby]
command = "solargraph"
args = ["stdio"]
extensions = [".rb", "rake", "*.ru"]
options = '{"diagnostics": true}'`, "")

	assert.Equal(t, diagnostics.Off, s.LanguageServers)
	assert.Equal(t, []diagnostics.Server{{
		Name: "ruby", Command: "solargraph", Args: []string{"stdio"},
		Extensions: []string{".rb", ".rake", ".ru"}, Options: []byte(`{"diagnostics": true}`),
	}}, s.LSPServers)
	assert.Equal(t, diagnostics.On, load(t, "", "--language-servers on").LanguageServers)

	for file, want := range map[string]string{
		"language_servers = 'gopls'":                       "auto",
		"[lsp_servers.a]\ncommand = 'a'":                   "needs a command, and extensions",
		"[lsp_servers.a]\ncommand = 'a'\noptions = '[1]'":  "must be a JSON object",
		"[lsp_servers.a]\ncommand = 'a'\nextension = '.a'": "did you mean extensions?",
	} {
		_, err := newHome(t, file).load("")
		assert.ErrorContains(t, err, want)
	}
}
