package gitdir_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/internal/gitdir"
)

func TestHead(t *testing.T) {
	const onMain = "ref: refs/heads/main\n"
	for name, test := range map[string]struct {
		files          map[string]string
		branch, commit string
	}{
		"no repository": {},
		"no commit":     {map[string]string{".git/HEAD": onMain}, "main", ""},
		"detached":      {map[string]string{".git/HEAD": "abc1\n"}, "", "abc1"},
		"loose":         {map[string]string{".git/HEAD": onMain, ".git/refs/heads/main": "abc2\n", ".git/packed-refs": "abc3 refs/heads/main\n"}, "main", "abc2"},
		"packed":        {map[string]string{".git/HEAD": onMain, ".git/packed-refs": "# sorted\nabc4 refs/heads/main2\nabc3 refs/heads/main\n"}, "main", "abc3"},
		"reftable":      {map[string]string{".git/HEAD": "ref: refs/heads/.invalid\n"}, "", ""},
		"escaping":      {map[string]string{".git/HEAD": "ref: refs/heads/../../../key\n", "key": "abc5"}, "", ""},
		"linked": {map[string]string{
			".git": "gitdir: repo/worktrees/w\n", "repo/worktrees/w/HEAD": onMain, "repo/worktrees/w/commondir": "../..\n", "repo/refs/heads/main": "abc6",
		}, "main", "abc6"},
	} {
		files := fstest.MapFS{}
		for path, content := range test.files {
			files[path] = &fstest.MapFile{Data: []byte(content)}
		}
		root := filepath.Join(t.TempDir(), "root")
		require.NoError(t, os.CopyFS(root, files))
		branch, commit := gitdir.Head(gitdir.Of(root))
		assert.Equal(t, [2]string{test.branch, test.commit}, [2]string{branch, commit}, name)
	}
}
