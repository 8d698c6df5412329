//go:build unix

package main_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDoctorListsLanguageServers(t *testing.T) {
	t.Parallel()
	program, err := os.Executable()
	require.NoError(t, err)
	w := configured(t)
	w.configure("[lsp_servers.here]\ncommand = %q\nextensions = '.a'\n[lsp_servers.gone]\ncommand = 'no-such-server'\nextensions = '.b'", program)

	got := w.cli(0, "doctor", "--offline", "--language-servers", "on").stdout

	assert.Regexp(t, `(?s)ok +lsp +here is .*warn +lsp +gone: no-such-server is not installed.*\[lsp_servers.gone\].*gopls`, got)
	assert.Regexp(t, `skip +lsp +language_servers is off`, w.cli(0, "doctor", "--offline", "--language-servers", "off").stdout)
}
