//go:build unix

package workspace

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const gitIdentity = "export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com " +
	"GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com; set -e; "

// onHost runs a script as the user would.
func onHost(t testing.TB, dir, script string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", gitIdentity+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	return string(out)
}

// inProject runs a script through a project, and returns its output.
func inProject(t testing.TB, p *Project, confinement Confinement, script string) string {
	t.Helper()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	process, err := p.Start(t.Context(), Command{
		Path: "sh", Args: []string{"-c", gitIdentity + script}, Stdout: writer, Stderr: writer, Confinement: confinement,
	})
	writer.Close()
	require.NoError(t, err)
	out, err := io.ReadAll(reader)
	require.NoError(t, err)
	<-process.Gone()
	require.Zero(t, process.Exit().Code, string(out))
	return string(out)
}

func (p *project) copy() *Copy {
	c, err := p.Copy(p.t.Context())
	require.NoError(p.t, err)
	p.t.Cleanup(c.Close)
	return c
}

func needsMounts(t *testing.T) {
	if err := SandboxAvailable(); err != nil {
		t.Skip(err)
	}
}

// withoutSandbox gives options under which the sandbox refuses the project in dir.
func withoutSandbox(dir string) Options {
	return Options{Cwd: dir, Processes: ProcessOptions{Sandbox: Sandbox{ReadOnly: []string{dir}}}}
}

const everything = `find . -type f | sort | xargs cksum | cksum`

func TestACopyHasItsOwnGitInEveryLayout(t *testing.T) {
	const start = `git init -q -b main main; cd main; mkdir src; echo a > src/a; echo .env > .gitignore; git add -A; git commit -qm start; cd ..; `
	const submodule = `git init -q -b main outer; cd outer; git -c protocol.file.allow=always submodule -q add ../main sub; git commit -qm sub; `
	for name, layout := range map[string]struct{ setup, cwd, workTree string }{
		"plain":            {"", "main", "."},
		"subdirectory":     {"", "main/src", ".."},
		"linked work tree": {`git -C main worktree add -q -b linked ../linked`, "linked", "."},
		"linked, reftable": {`git -C main refs migrate --ref-format=reftable; git -C main worktree add -q -b linked ../linked
			git -C main commit -q --allow-empty -m later`, "linked", "."},
		"of a bare one":      {`git clone -q --bare main bare; git -C bare worktree add -q ../linked main`, "linked", "."},
		"separate directory": {`git clone -q --separate-git-dir home/data main apart`, "apart", "."},
		"in a submodule":     {submodule, "outer/sub", "."},
		"with a submodule":   {submodule, "outer", "sub"},
	} {
		for _, mounted := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, mounted %t", name, mounted), func(t *testing.T) {
				if strings.Contains(layout.setup, "reftable") && exec.Command("git", "init", "--ref-format=reftable", t.TempDir()).Run() != nil {
					t.Skip("this git has no reftables")
				}
				all := tempDir(t)
				t.Setenv("HOME", filepath.Join(all, "home")) // which a sandbox shows, even below /tmp
				onHost(t, all, "mkdir home; "+start+layout.setup)
				dir := filepath.Join(all, layout.cwd)
				onHost(t, dir, "cd "+layout.workTree+"; echo uncommitted > src/a; echo ignored > .env")
				before := onHost(t, all, everything)
				options, confinement := withoutSandbox(dir), Unconfined
				if mounted {
					needsMounts(t)
					options, confinement = Options{Cwd: dir}, Sandboxed
				}
				c := newProject(t, options).copy()

				out := inProject(t, c.Project, confinement, "cd "+layout.workTree+
					`; cat .env; git status --short; git commit -qam work; git branch new; git log --format=%s; git fsck`)
				assert.Equal(t, "ignored\n M src/a\nwork\nstart\n", out)
				assert.Equal(t, before, onHost(t, all, everything))
				assert.Equal(t, mounted, len(c.Differences()) == 0)
			})
		}
	}
}

func TestEveryProgramSeesACopyAtTheProjectsPath(t *testing.T) {
	needsMounts(t)
	p := newProject(t, Options{}, "dir/a", "original")
	c := p.copy()
	p.write("dir/a", "later")
	for _, confinement := range []Confinement{LookOnly, Sandboxed, Unconfined} {
		assert.Equal(t, p.dir+"\noriginal", inProject(t, c.Project, confinement, "pwd -P; cat "+p.path("dir/a")))
	}
	inProject(t, c.Project, Sandboxed, "mv dir moved; ln -s "+p.path("moved/a")+" link; test ! -e "+c.Roots()[0])
	inProject(t, c.Project, Unconfined, "echo -n changed > "+p.path("link"))

	path, err := c.Resolve(p.path("link"))
	require.NoError(t, err)
	assert.Equal(t, p.path("moved/a"), c.Name(path))
	assert.Equal(t, "moved/a", c.ShortName(path))
	assert.True(t, c.Holds(path) && !c.IsTemp(path))
	file, err := c.Read(t.Context(), path, Charset{})
	require.NoError(t, err)
	assert.Equal(t, "changed", file.Current.Text)
	assert.Equal(t, "later", p.read("dir/a"))
	assert.NoFileExists(t, p.path("link"))
}

func TestALargeRebuiltDirectoryIsOverlaidAlsoInACopyOfACopy(t *testing.T) {
	needsMounts(t)
	p := newProject(t, Options{}, ".gitignore", "node_modules\n")
	onHost(t, p.dir, `git init -q; git add -A; git commit -qm start; mkdir node_modules; cd node_modules; for n in $(seq 600); do echo $n > $n; done`)
	c := p.copy()
	if len(c.layout.Overlays) == 0 {
		t.Skip("the file system can't hold an overlay")
	}
	inProject(t, c.Project, Sandboxed, "echo changed > node_modules/1; rm node_modules/2; git commit -q --allow-empty -m more")
	path, err := c.Resolve("node_modules/3")
	require.NoError(t, err)
	require.NoError(t, c.Write(t.Context(), path, []byte("written\n")))

	second, err := c.Copy(t.Context())
	require.NoError(t, err)
	defer second.Close()
	const look = "cd node_modules; cat 1 3 4; test ! -e 2; git log --format=%s"
	assert.Equal(t, "changed\nwritten\n4\nmore\nstart\n", inProject(t, second.Project, Sandboxed, look+"; echo x > 1"))
	assert.Equal(t, "changed\nwritten\n4\nmore\nstart\n", inProject(t, c.Project, Unconfined, look))
	assert.Equal(t, "1\n2\n3\n", onHost(t, p.dir, "cd node_modules; cat 1 2 3"))
}

func TestProgramsOutsideTheSandboxShareACopysOverlaysWhereverThoseAreMoved(t *testing.T) {
	needsMounts(t)
	p := newProject(t, Options{}, ".gitignore", "node_modules\n")
	onHost(t, p.dir, `git init -q; for d in a b; do mkdir -p $d/node_modules; (cd $d/node_modules; seq 600 | xargs touch); done`)
	c := p.copy()
	if len(c.layout.Overlays) == 0 {
		t.Skip("the file system can't hold an overlay")
	}
	require.NoError(t, os.Rename(c.Locate(p.path("a")), c.Locate(p.path("moved"))))
	require.NoError(t, os.RemoveAll(c.Locate(p.path("b"))))
	inProject(t, c.Project, Unconfined, "echo outside > moved/node_modules/1; test ! -e b")
	inProject(t, c.Project, Sandboxed, "echo inside >> moved/node_modules/1")
	for _, confinement := range []Confinement{LookOnly, Sandboxed, Unconfined} {
		assert.Equal(t, "outside\ninside\n", inProject(t, c.Project, confinement, "cat moved/node_modules/1 moved/node_modules/600"))
	}
	assert.Empty(t, p.read("a/node_modules/1"))
}

func TestAnIdleCopyHasOneProcess(t *testing.T) {
	needsMounts(t)
	c := newProject(t, Options{}, "a", "a").copy()
	count := func() (n int) {
		lists, _ := filepath.Glob("/proc/self/task/*/children")
		for ; len(lists) > 0; lists = lists[1:] {
			children, _ := os.ReadFile(lists[0])
			for pid := range strings.FieldsSeq(string(children)) {
				more, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
				lists = append(lists, more...)
				n++
			}
		}
		return n
	}
	for range 2 {
		for _, confinement := range []Confinement{LookOnly, Sandboxed, Unconfined} {
			assert.Equal(t, "a", inProject(t, c.Project, confinement, "cat a"))
		}
		require.Eventually(t, func() bool { return count() == 1 }, time.Minute, 10*time.Millisecond)
	}
}

func TestTheSandboxGuardsACopyAsItDoesTheOriginal(t *testing.T) {
	needsMounts(t)
	rules := func() Rules { return Rules{DenyRead: []string{"**/.env"}} }
	p := newProject(t, Options{Processes: ProcessOptions{Rules: rules}}, ".env", "secret")
	onHost(t, p.dir, "git init -q")
	c := p.copy()
	require.NoError(t, c.Put(p.path("new/.env"), []byte("secret"), 0o644))
	out := inProject(t, c.Project, Sandboxed, `exec 2>/dev/null; cat .env new/.env || true; touch .git/hooks/x && echo hook; mv .git x && echo moved; true`)
	assert.Empty(t, out)
}

func TestGitInACopyShowsNoDeniedFile(t *testing.T) {
	needsMounts(t)
	rules := func() Rules { return Rules{DenyRead: []string{"**/rows.csv"}} }
	p := newProject(t, Options{Processes: ProcessOptions{Rules: rules}}, "rows.csv", "private", ".gitattributes", "*.csv diff=csv filter=any")
	onHost(t, p.dir, "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm rows")
	out := inProject(t, p.copy().Project, Sandboxed, "git log -p; git worktree add -q /tmp/x 2>&1 || true")
	assert.NotContains(t, out, "private")
	assert.Contains(t, out, "A rule denies reading rows.csv")
	assert.NoFileExists(t, p.path(".git/info/attributes"))
}

func TestAForgedGitFileBringsNothingHiddenIntoACopy(t *testing.T) {
	needsMounts(t)
	hidden := tempDir(t)
	onHost(t, hidden, "git init -q; echo secret > .git/note")
	p := newProject(t, Options{Processes: ProcessOptions{Sandbox: Sandbox{Hidden: []string{hidden}}}}, "sub/.git", "gitdir: "+hidden+"/.git\n")
	c := p.copy()
	assert.NoDirExists(t, c.Roots()[0]+"/sub/.git")
	assert.Equal(t, []string{"The copy lacks what can't be read: sub/.git."}, c.Differences())
	assert.Empty(t, c.layout.Loans)
}

func TestPutAndDeleteChangeOnlyTheCopyAndCloseRemovesIt(t *testing.T) {
	dir := tempDir(t)
	for _, options := range []Options{{Cwd: dir}, withoutSandbox(dir)} {
		p := newProject(t, options, "a", "a", "b", "b")
		outside := tempDir(t)
		onHost(t, p.dir, "ln -sfn "+outside+" out; ln -sfn "+p.path("a")+" own")
		c, err := p.Copy(t.Context())
		require.NoError(t, err)
		require.NoError(t, c.Put(p.path("a"), []byte("put"), 0o644))
		require.NoError(t, c.Put(p.path("deep/run"), []byte("#!/bin/sh\necho ran"), 0o755))
		require.NoError(t, c.Put(p.path("link"), []byte("a"), fs.ModeSymlink))
		require.NoError(t, c.Delete(p.path("b")))
		require.Error(t, c.Put(p.path("out/x"), nil, 0o644))
		require.ErrorContains(t, c.Delete(outside), "outside the copy")

		assert.Equal(t, "ran\nputput", inProject(t, c.Project, Unconfined, "deep/run; cat link own; test ! -e b"))
		assert.Equal(t, "ab", p.read("a")+p.read("b"))
		c.Close()
		assert.NoDirExists(t, c.layout.Dir)
	}
}

func TestAThrowawayCopyDoesNotOutliveAKill(t *testing.T) {
	if dir := os.Getenv("COPY_THEN_WAIT"); dir != "" {
		fmt.Println(newProject(t, Options{Cwd: dir}, "a", "a").copy().layout.Dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "COPY_THEN_WAIT="+tempDir(t))
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var dir string
	_, err = fmt.Fscanln(out, &dir)
	require.NoError(t, err)
	require.True(t, strings.Contains(dir, throwawayPrefix), dir)
	require.DirExists(t, dir)

	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
	assert.Eventually(t, func() bool { _, err := os.Lstat(dir); return err != nil }, time.Minute, 5*time.Millisecond)
}
