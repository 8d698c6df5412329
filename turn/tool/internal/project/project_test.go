package project_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn/tool/internal/project"
)

func TestDirsEndAtTheRepositoryRootOrElseAtCwd(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	cwd := filepath.Join(root, "a", "b")
	require.NoError(t, os.MkdirAll(cwd, 0o700))
	require.Equal(t, []string{cwd}, project.Dirs(cwd))

	require.NoError(t, os.WriteFile(filepath.Join(root, ".git"), nil, 0o600))
	require.Equal(t, []string{cwd, filepath.Join(root, "a"), root}, project.Dirs(cwd))
	require.Equal(t, root, project.Root(cwd))
}

func TestProjectsOfOneNameHaveDifferentKeys(t *testing.T) {
	require.Regexp(t, `^app-[0-9a-f]{24}$`, project.Key("/work/app"))
	require.NotEqual(t, project.Key("/work/app"), project.Key("/play/app"))
}
