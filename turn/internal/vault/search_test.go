package vault

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestASearchGoesDeepOnlyForATextThatNamesAFile(t *testing.T) {
	const deep, above, brought = "k3Jd82hsKq0Zp4Lm9Xc1", "a7Bc8De9Fg0Hi1Jk2Lm3", "n4Op5Qr6St7Uv8Wx9Yz0"
	top := t.TempDir()
	files := map[string]string{".git/HEAD": "", ".env": above, "app/z/z/prod.env": deep, "app/node_modules/a/.env": brought}
	for i := range nearDirs {
		files[fmt.Sprintf("app/%d/a", i)] = ""
	}
	for name, key := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(top, name), []byte("API_KEY="+key), 0o600))
	}
	var v Vault
	roots := []string{filepath.Join(top, "app")}
	v.SearchNear(t.Context(), roots)
	v.Search(t.Context(), roots, "turn", "process.env.HOME os.environ", "")
	assert.Equal(t, "[secret] "+deep, v.Redact(above+" "+deep))
	v.Search(t.Context(), roots, "turn", "", "z/z/prod.env:1:API_KEY=")
	assert.Equal(t, "[secret] "+brought, v.Redact(deep+" "+brought))
	assert.False(t, v.Keys().In(deep), "commands still get it")
}

func TestASearchThatWasCancelledDoesNotCountAsMade(t *testing.T) {
	const key = "k3Jd82hsKq0Zp4Lm9Xc1"
	roots := []string{t.TempDir()}
	require.NoError(t, os.Mkdir(filepath.Join(roots[0], "api"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(roots[0], "api", ".env"), []byte("API_KEY="+key), 0o600))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()

	var v Vault
	v.SearchIn(cancelled, roots[0], "", nil, roots)
	v.SearchNear(cancelled, roots)
	require.False(t, v.Set().In(key))
	v.SearchNear(t.Context(), roots)
	assert.True(t, v.Set().In(key))
}

func TestAFileOutsideTheRootsIsKnownOnceItIsNamed(t *testing.T) {
	const key = "k3Jd82hsKq0Zp4Lm9Xc1"
	top := t.TempDir()
	roots := []string{filepath.Join(top, "web")}
	require.NoError(t, os.Mkdir(filepath.Join(top, "api"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(top, "api", ".env"), []byte("API_KEY="+key), 0o600))
	for _, call := range [][2]string{
		{`{"path":"../api/.env"}`}, {"cd ../api && cat .env"}, {"grep -r KEY ..", "../api/.env:API_KEY="}, {filepath.Join(top, "api", ".env")},
	} {
		var v Vault
		v.Search(t.Context(), roots, "turn", call[0], call[1])
		assert.Equal(t, "[secret]", v.Redact(key), call)
	}
}

func TestAKeyThatOnlyGitStillHasIsBlanked(t *testing.T) {
	const key = "k3Jd82hsKq0Zp4Lm9Xc1"
	diff := func(name string) string {
		return "diff --git a/" + name + " b/" + name + "\ndeleted file mode 100644\n@@ -1 +0,0 @@\n \n-API_KEY=" + key + "\n"
	}
	for call, blanked := range map[[2]string]bool{
		{"git log -p", diff("api/.env")}:                      true,
		{"git show HEAD~:.env", "API_KEY=" + key}:             true,
		{"git grep KEY v1", "v1:.npmrc:_authToken=" + key}:    true,
		{"git log -p | grep KEY", "-API_KEY=" + key}:          true,
		{"git log -p | grep KEY", "+API_KEY = '" + key + "'"}: false,
		{"git log -p", diff(".env.example")}:                  false,
		{"git log -p", diff("testdata/.env")}:                 false,
		{"git log -p .env a.py", diff("a.py")}:                false,
	} {
		var v Vault
		v.Search(t.Context(), []string{t.TempDir()}, "turn", call[0], call[1])
		assert.Equal(t, blanked, v.Set().In(key), call)
	}
}

func FuzzNamedFiles(f *testing.F) {
	f.Add("git show HEAD:.env ~/a ../b", "diff --git a/.env b/.env\n+A=b\nv1:.npmrc:a")
	f.Fuzz(func(t *testing.T, arguments, result string) {
		assert.LessOrEqual(t, len(dirsNamed("/", arguments+result)), maxNamedDirs)
		for name := range printedByGit(arguments, result) {
			assert.True(t, isUsers(name))
		}
	})
}
