//go:build unix

package readonly_test

import (
	"context"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/turn/tool/shell/internal/readonly"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newProject makes a project with a file that may not be read, beside a private directory that links lead to.
func newProject(t testing.TB) readonly.Project {
	t.Helper()
	t.Setenv("CDPATH", "")
	base, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for name, text := range map[string]string{
		"private/key": "canary\n", "project/.env": "canary\n", "project/a.txt": "a\n", "project/b.txt": "b\n",
		"project/src/main.go": "main\n", "project/odd/-R": "", "project/bin/cat": "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(base+"/"+name), 0o700))
		require.NoError(t, os.WriteFile(base+"/"+name, []byte(text), 0o600))
	}
	root := base + "/project"
	require.NoError(t, os.Symlink("../private", root+"/link"))
	require.NoError(t, os.Symlink("../../private/key", root+"/src/key.md"))
	return readonly.Project{Dir: root, Roots: []string{root}, Readable: func(path string) bool { return filepath.Base(path) != ".env" }}
}

// verdict names the most that holds of a line.
func verdict(ctx context.Context, project readonly.Project, source string) string {
	line := readonly.Parse(source, project)
	switch {
	case line == nil:
		return "more than looking"
	case !line.StaysInside():
		return "strays"
	case !line.NeedsNoSandbox(ctx, []string{"/usr/bin", "/bin"}):
		return "needs the sandbox"
	}
	return "harmless"
}

func TestLinesAreJudgedByTheirProgramsFlagsAndPaths(t *testing.T) {
	project := newProject(t)
	for want, lines := range map[string][]string{
		"harmless": {
			"ls", "ls -la src | head -5", "cat a.txt b.txt 2>/dev/null || echo none", "cd src && wc -l *.go", "wc -l < a.txt", "tail -n +2 a.txt",
			"grep -n '/api/users' a.txt 2>&1", `find . -name '*.go' -mtime -7 -not -path './x/*' | sort | uniq -c`, "sed -n '1,5p' a.txt",
			"cut -d/ -f1 a.txt | tr / _", "diff -u a.txt b.txt", "cat " + project.Dir + "/a.txt", "cat src/../a.txt", "(pwd; ls s*/*.go)", "tree -L 2",
		},
		"needs the sandbox": {
			"git status --short && git log --oneline -3", "git diff HEAD~1 -- src", "git -C src --no-pager show HEAD:a.txt", "git log -SOrder",
			"git branch -a", "git branch --contains main", "git tag -l 'v*'", "git stash list", "git remote -v", "rg -n --type go main", "grep -rn a .",
		},
		"strays": {
			"cat ../private/key", "cat link/key", "cat src/key.md", "cat src/*.md", "cat l*/*", "ls /", "ls ..", "ls .*", "cd link && ls", "cat < link/key",
			"cat .env", "cat .e*", "cd src && cat key.md", "diff src odd", "cat /proc/self/cwd/../private/key", "git show HEAD:.env",
			"git blame --contents=link/key a.txt", "git grep -nflink/key", "git -C link status", "git diff link/key a.txt",
		},
		"more than looking": {
			"", "rm a.txt", "./ls", "/bin/ls", "l*", "ls; touch c", "ls > c", "ls >> c", "ls >&c", "ls &> c", "ls $(touch c)", "ls `id`", "ls $X", "ls ~", "X=1 ls",
			"ls &", "ls # note", "ls\rrm a", "ls {a,b}", "cat <<E\na\nE", "cat <(ls)", "cat < /dev/tcp/localhost/1", "ls() { rm a; }", "for a in b; do ls; done",
			"sort -o c a.txt", "sort -uo c", "sort --out=c", "sort --compress-program=sh", "uniq a.txt c", "uniq - c", "uniq *.txt", "tail -f a.txt",
			"sed -i s/a/b/ a.txt", "sed -n 1wc a.txt", "sed -n 1p -i a.txt", "sed -n '1e id'", "find . -delete", `find . -exec ls {} \;`, "find -L .", "find . -fprint c",
			"grep -R a .", "grep -e -- -R .", "cd odd && grep a *", "grep -flink/key a.txt", "rg --pre sh a", "rg -L a", "ls -RL", "tree -Lo 1 c", "wc --files0-from=a.txt",
			"cd", "cd ..", "cd -", "git", "git commit", "git branch new", "git branch -d old", "git tag v1", "git stash", "git reflog expire", "git remote add a b",
			"git -c core.pager=sh log", "git log --output=c", "git log --outp c", "git grep -nOsh a", "git diff --ext-diff", "git config -l",
			"ls " + strings.Repeat("a ", 10_000),
		},
	} {
		for _, line := range lines {
			assert.Equal(t, want, verdict(t.Context(), project, line), "%.60q", line)
		}
	}
}

func TestASearchNeedsNoSandboxIfAllBelowItIsReadable(t *testing.T) {
	project := newProject(t)
	project.Dir += "/src"
	assert.Equal(t, "harmless", verdict(t.Context(), project, "grep -rn main"))
	assert.Equal(t, "needs the sandbox", verdict(t.Context(), project, "grep -rn main .."))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, "needs the sandbox", verdict(cancelled, project, "grep -rn main"))
}

func TestAProgramOfTheProjectsOwnNeedsTheSandbox(t *testing.T) {
	project := newProject(t)
	for _, entry := range []string{project.Dir + "/bin", "bin"} {
		assert.False(t, readonly.Parse("cat a.txt", project).NeedsNoSandbox(t.Context(), []string{entry, "/bin"}), entry)
		assert.True(t, readonly.Parse("ls", project).NeedsNoSandbox(t.Context(), []string{entry, "/bin"}), entry)
	}
}

func TestALineThatStartsOutsideTheRootsStrays(t *testing.T) {
	project := newProject(t)
	project.Dir = filepath.Dir(project.Dir)
	assert.Equal(t, "strays", verdict(t.Context(), project, "ls"))
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a directory counts by its name
		files[path] = string(data)
		return err
	}))
	return files
}

// The real programs are the oracle.
func TestPropertyAHarmlessLineChangesNothingAndShowsNothingPrivate(t *testing.T) {
	project := newProject(t)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(list string) string {
		items := strings.Fields(list)
		return items[random.IntN(len(items))]
	}
	var harmless []string
	for len(harmless) < 200 {
		line := pick("cat head grep grep sort uniq sed diff find cut nl")
		for range 1 + random.IntN(4) {
			line += " " + pick(`-r -R -o -n -i -e -f -- - '' 1p . .. a.txt b.txt c src odd link link/key .env * .* */* s*/k* odd/* < > |cat`)
		}
		line = "cd " + pick(". . src odd") + "; " + line
		if verdict(t.Context(), project, line) == "harmless" {
			harmless = append(harmless, line)
		}
	}
	base := filepath.Dir(project.Dir)
	before := contents(t, base)
	shell := exec.Command("sh", append([]string{"-c", `for line; do (eval "$line") < /dev/null; done; exit 0`, "sh"}, harmless...)...)
	shell.Dir = project.Dir
	output, err := shell.CombinedOutput()
	require.NoError(t, err)
	assert.Contains(t, string(output), "main.go\n")
	assert.NotContains(t, string(output), "canary")
	assert.Equal(t, before, contents(t, base))
}

func FuzzNothingCanBeAddedToALineThatLooks(f *testing.F) {
	f.Add("cd src && grep -n 'a b' *.go 2>&1 | head -3")
	f.Add("git -C src log -nfx -- a:b")
	project := newProject(f)
	f.Fuzz(func(t *testing.T, line string) {
		if verdict(t.Context(), project, line) == "more than looking" {
			return
		}
		for _, more := range []string{"touch c; " + line, line + " \n\ntouch c", line + " $(touch c)", line + " > c"} {
			require.Nil(t, readonly.Parse(more, project), "%q", more)
		}
	})
}
