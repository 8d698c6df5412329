package search

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// plant writes files in a new directory, whose subdirectory home becomes the user's.
func plant(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("HOME", filepath.Join(dir, "home"))
	t.Setenv("USERPROFILE", filepath.Join(dir, "home"))
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", "")
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o666))
	}
	return dir
}

func names(ctx context.Context, tree Tree) (found []string) {
	for file := range tree.Files(ctx) {
		found = append(found, filepath.ToSlash(file.Path[len(tree.Dir)+1:]))
	}
	return found
}

func TestEverySourceOfIgnoreRulesCounts(t *testing.T) {
	top := plant(t, map[string]string{
		"home/.config/git/ignore": "*.global",
		".gitignore":              "*.go",
		"repo/.git/info/exclude":  "*.local",
		"repo/.gitignore":         "*.log\n/src/gen/\n!b.global",
		"repo/src/.gitignore":     "!keep.log\n!gen/x.go\n.gitignore",
		"repo/src/a.go":           "", "repo/src/a.global": "", "repo/src/b.global": "", "repo/src/a.local": "",
		"repo/src/a.log": "", "repo/src/keep.log": "", "repo/src/gen/x.go": "",
		"repo/src/module/.git":                "gitdir: ../../.git/modules/m\n",
		"repo/.git/modules/m/commondir":       "../n\n",
		"repo/.git/modules/n/info/exclude":    "*.own",
		"repo/src/module/not-the-parents.log": "", "repo/src/module/a.own": "",
	})
	want := []string{"a.go", "b.global", "keep.log", "module/not-the-parents.log"}
	assert.Equal(t, want, names(t.Context(), Tree{Dir: filepath.Join(top, "repo", "src"), Top: top}))
}

func TestWithoutARepositoryRulesCountFromTheTop(t *testing.T) {
	dir := plant(t, map[string]string{
		"home/.gitconfig": "[core]\nexcludesfile = ~/mine", "home/mine": "*.global",
		".gitignore": "*.go", "top/.gitignore": "*.log",
		"top/src/a.go": "", "top/src/a.log": "", "top/src/a.global": "",
	})
	assert.Equal(t, []string{"a.go"}, names(t.Context(), Tree{Dir: filepath.Join(dir, "top", "src"), Top: filepath.Join(dir, "top")}))
}

func gitIn(t *testing.T, dir string) func(args ...string) []string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	return func(args ...string) []string {
		command := exec.Command("git", args...)
		command.Dir = dir
		// A hook that runs the tests would otherwise point git at its own repository.
		command.Env = []string{"HOME=" + os.Getenv("HOME"), "GIT_CONFIG_NOSYSTEM=1"}
		out, err := command.Output()
		require.NoError(t, err)
		return strings.Fields(string(out))
	}
}

func TestTrackedFilesAreFoundInEveryFormOfIndex(t *testing.T) {
	long := "lib/" + strings.Repeat("n", 200)
	for name, c := range map[string]struct{ init, then []string }{
		"version 2": {then: []string{"status"}},
		"version 3": {then: []string{"update-index", "--skip-worktree", "lib/a"}},
		"version 4": {then: []string{"update-index", "--index-version", "4"}},
		"split":     {then: []string{"update-index", "--split-index"}},
		"SHA-256":   {init: []string{"--object-format=sha256"}, then: []string{"status"}},
	} {
		dir := plant(t, map[string]string{
			".gitignore": "*", "lib/.gitignore": "!other", "lib/a": "", long: "", "lib/other": "", "lib/z/b": "", "lib-x": "", "top": "",
		})
		git := gitIn(t, dir)
		git(append([]string{"init"}, c.init...)...)
		git("add", "--force", "lib/a", long, "lib/z/b", "top")
		git(c.then...)
		assert.Equal(t, []string{"lib/a", long, "lib/z/b", "top"}, names(t.Context(), Tree{Dir: dir, Top: dir}), name)
	}
}

func TestTrackedFilesAreFoundInAnIgnoredDirectoryThatIsNamed(t *testing.T) {
	dir := plant(t, map[string]string{".gitignore": "lib", "lib/.gitignore": "*", "lib/a": "", "lib/b": ""})
	git := gitIn(t, dir)
	git("init")
	git("add", "--force", "lib/a")
	assert.Equal(t, []string{"a"}, names(t.Context(), Tree{Dir: filepath.Join(dir, "lib"), Top: dir}))
}

func TestTheWalkAgreesWithGit(t *testing.T) {
	files := map[string]string{}
	for _, dir := range []string{"", "a/", "b/", "a/a/", "a/b/", "b/ab/", "a/b/a/"} {
		for _, name := range []string{"x", "x.o", "ax", "y.c"} {
			files[dir+name] = ""
		}
	}
	dir := plant(t, files)
	git := gitIn(t, dir)
	git("init")
	git("add", "x.o", "a/b/x", "a/b/a/y.c", "b/ab/ax")
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 30 {
		var all []string
		for _, where := range []string{".gitignore", "a/.gitignore", ".git/info/exclude"} {
			content := ""
			for range 3 {
				content += pick("", "", "!") + pick("", "", "/") + pick("", "", "a/", "*/", "**/", "a/**/", "b/") +
					pick("a", "b", "x", "*", "**", "*.o", "a*", "?", "[a-x]", "[!a]*") + pick("", "", "/") + "\n"
			}
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, where)), 0o777))
			require.NoError(t, os.WriteFile(filepath.Join(dir, where), []byte(content), 0o666))
			all = append(all, content)
		}
		require.ElementsMatch(t, git("ls-files", "--cached", "--others", "--exclude-standard"), names(t.Context(), Tree{Dir: dir, Top: dir}), "%q", all)
	}
}

func TestAWalkStopsAtItsDepthAndWhenCancelled(t *testing.T) {
	dir := plant(t, map[string]string{"a/x": "", "b/x": "", "b/c/x": ""})
	assert.Equal(t, []string{"a/x", "b/x"}, names(t.Context(), Tree{Dir: dir, Top: dir, Depth: 2}))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	count := 0
	for range (Tree{Dir: dir, Top: dir}).Files(ctx) {
		count++
		cancel()
	}
	assert.Equal(t, 1, count)
}
