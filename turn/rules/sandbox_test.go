package rules

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheSandboxGetsAbsolutePatternsAndExactPorts(t *testing.T) {
	cwd, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	set, err := New(Options{
		Allow: []string{
			"read(docs/*)", "write(src)", "fetch(localhost:5432)", "fetch(127.0.0.1:6379)", "fetch([::1]:9000)",
			"fetch(localhost:*)", "fetch(localhost)", "fetch(*:80)", "fetch(db.test:3306)", "tool(localhost:1)",
		},
		Deny: []string{"read(**/.env)", "write(migrations)", "fetch(localhost:6379)"},
	})
	require.NoError(t, err)

	got := set.Sandbox(cwd)
	assert.Contains(t, got.DenyRead, "**/.env")
	require.NotEmpty(t, got.DenyWrite)
	assert.Regexp(t, `(?i)/001/migrations$`, got.DenyWrite[0])
	assert.Equal(t, []string{filepath.ToSlash(cwd) + "/docs/*"}, got.AllowRead)
	assert.Equal(t, []uint16{5432, 9000}, got.LocalPorts)
}
