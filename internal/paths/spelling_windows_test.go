package paths_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/acpagent/acp-agent/internal/paths"
)

func shortPath(t *testing.T, path string) string {
	short := make([]uint16, windows.MAX_PATH)
	_, err := windows.GetShortPathName(windows.StringToUTF16Ptr(path), &short[0], windows.MAX_PATH)
	require.NoError(t, err)
	return windows.UTF16ToString(short)
}

func TestEverySpellingOfAFileResolvesToOne(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	file := filepath.Join(dir, ".git", "Config")
	require.NoError(t, os.Mkdir(filepath.Dir(file), 0o700))
	require.NoError(t, os.WriteFile(file, nil, 0o600))

	for _, spelling := range []string{
		".git/Config", `.GIT\config`, `.git.\Config . `, strings.ToLower(file),
		shortPath(t, file), `\\?\` + file, `\\.\` + file, `\??\` + file, "//?/" + file,
	} {
		got, err := paths.Resolve(dir, spelling)
		require.NoError(t, err)
		assert.Equal(t, file, got, spelling)
	}
	got, err := paths.Resolve(dir, `.GIT\New.\File `)
	require.NoError(t, err)
	assert.Equal(t, dir+`\.git\New\File`, got)
}

func TestANameThatNoFileCanHaveIsRefused(t *testing.T) {
	for _, path := range []string{".env::$DATA", `.git::$INDEX_ALLOCATION\config`, "C:a", "*.go", `.. \a`} {
		_, err := paths.Resolve(t.TempDir(), path)
		assert.ErrorContains(t, err, "can't be the name of a file on Windows", path)
	}
}
