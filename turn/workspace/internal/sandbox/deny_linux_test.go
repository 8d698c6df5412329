package sandbox_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn/workspace/internal/process"
	"github.com/acpagent/acp-agent/turn/workspace/internal/sandbox"
)

func TestCredentialStoresAreHidden(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{".ssh/id", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".cargo/credentials.toml", "dotfiles/kube/config", "key.json"} {
		write(t, p.home+"/"+name, "secret")
	}
	p.outside("ln -s dotfiles/kube ~/.kube")
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", p.home+"/key.json")
	for _, lookOnly := range []bool{false, true} {
		p.policy.LookOnly = lookOnly
		assert.Empty(t, p.inside("cat ~/.netrc; grep -rl secret ~ || true"))
	}
}

func TestAReadRuleOpensAStoreOrAPartOfIt(t *testing.T) {
	p := newProject(t)
	for _, name := range []string{".ssh/id", ".ssh/id.pub", ".ssh/known_hosts", ".aws/credentials", ".kube/a.md"} {
		write(t, p.home+"/"+name, name+"\n")
	}
	p.policy.AllowRead = []string{p.home + "/.aws/**", p.home + "/.ssh/known_hosts", p.home + "/.ssh/*.pub", p.home + "/**/*.md"}
	assert.Equal(t, ".aws/credentials\n.ssh/id.pub\n.ssh/known_hosts\n", p.inside("cd; cat .aws/* .ssh/*; ls .kube"))
	p.policy.DenyRead = []string{p.home + "/.ssh/known_hosts"}
	p.refuses("cat ~/.ssh/known_hosts", "echo >> ~/.ssh/id.pub")
}

func TestStoresStayHiddenInAHomeThatIsARoot(t *testing.T) {
	p := newProject(t)
	write(t, p.home+"/.ssh/config", "secret")
	p.policy.Roots = append(p.policy.Roots, p.home)
	p.policy.DenyWrite = []string{"**/config"}
	p.refuses("cat ~/.ssh/config", "touch ~/.ssh/authorized_keys", "mv ~/.ssh ~/moved")
}

func TestReadDenialsHoldHoweverAFileIsNamed(t *testing.T) {
	p := newProject(t)
	for _, path := range []string{p.root + "/.env", p.root + "/a/b/c/d/.env", p.root + "/keys/x", p.root + "/real", p.root + "/[id]/x.pem", p.home + "/other/.env"} {
		write(t, path, "secret")
	}
	p.outside("mkdir linked wide; ln -s ../real linked/.env; ln -s / wide/.env")
	p.policy.DenyRead = []string{"**/.env", "**/.env/**", p.root + "/keys/**", p.root + `/\[id\]/*.{pem,key}`}
	for _, lookOnly := range []bool{true, false} {
		p.policy.LookOnly = lookOnly
		assert.Empty(t, p.inside("grep -rsh secret . ~ || true"))
	}
	p.refuses("cat .env*", "ls keys", "ln .env alias", "echo >> .env", "mv a/b a/z", "mv .env moved")
}

func TestLockingADirectoryHidesNothingFromTheSearch(t *testing.T) {
	p := newProject(t)
	write(t, p.root+"/a/.env", "secret")
	p.policy.DenyRead = []string{"**/.env"}
	p.inside("chmod 100 a")
	t.Cleanup(func() { _ = os.Chmod(p.root+"/a", 0o755) })
	p.refuses("cat a/.env")
}

func TestWriteDenialsLeaveFilesReadable(t *testing.T) {
	p := newProject(t)
	write(t, p.root+"/migrations/1.sql", "one\n")
	write(t, p.root+"/a/go.sum", "two\n")
	p.policy.DenyWrite = []string{p.root + "/migrations", p.root + "/**/*.sum", p.root + "/missing"}
	assert.Equal(t, "one\ntwo\n", p.inside("touch a/other; cat migrations/1.sql a/go.sum"))
	assert.NoFileExists(t, p.root+"/missing")
	p.refuses("sed -i s/one/1/ migrations/1.sql", "touch migrations/2.sql", "sed -i s/two/2/ a/go.sum", "mv migrations old")
}

func TestWriteDenialsStopCreation(t *testing.T) {
	p := newRepository(t)
	p.policy.DenyWrite = []string{"**/.github", "**/*.lock", p.root + "/db/migrations"}
	p.inside("mkdir -p a node_modules/dep/.github /tmp/.github old/migrations; touch a/f; git add a; git commit -qm second")
	p.refuses("mkdir .github", "cd a; echo > ../x.lock", "ln -s a b; touch b/y.lock", "cp a/f z.lock", "ln a/f h.lock",
		"ln -s f a/s.lock", "mv a/f a/m.lock", "mv old db")
}

func TestACommitCannotRevertWhatACheckoutCouldNotUpdate(t *testing.T) {
	for name, change := range map[string]string{"changed": "echo newer > ci/a", "added": "echo new > ci/b", "removed": "rm ci/a"} {
		t.Run(name, func(t *testing.T) {
			p := newRepository(t)
			p.outside("mkdir ci; echo old > ci/a; echo old > app; git add .; git commit -qm second; git switch -qc topic; " + change +
				"; git add .; git commit -qm third; git switch -q -")
			p.outside("printf '#!/bin/sh\\necho own hook' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit")
			p.policy.DenyWrite = []string{p.root + "/ci"}
			output, ok := p.run("git checkout -q topic || :; echo fix > app; git add -A; git commit -n -qm fix")
			assert.False(t, ok)
			assert.Contains(t, output, "would revert ci/")
			assert.Equal(t, "own hook\n", p.inside("git commit -qm fix app"))
			assert.Equal(t, "app\n", p.outside("git show --name-only --format= topic"))
			assert.NotContains(t, p.outside("cat .git/config"), "sandbox")
		})
	}
}

func TestADenialAboveARootCoversIt(t *testing.T) {
	p := newProject(t)
	p.policy.DenyWrite = []string{"/**"}
	p.refuses("touch f")
	p.policy.DenyRead = []string{p.root + "/**"}
	assert.ErrorContains(t, p.policy.Check(), "denies reading the project")
}

func TestGitDoesNotTakeDeniedFilesForDeleted(t *testing.T) {
	p := newRepository(t)
	p.outside("mkdir keys; touch keys/a b; git add .; git commit -q -m second")
	p.policy.DenyRead = []string{p.root + "/keys"}
	p.inside("echo more > b; git commit -q -a -m third")
	assert.Equal(t, "b\nkeys/a\n", p.outside("git ls-tree -r --name-only HEAD"))
}

func TestGitCommitsNothingInPlaceOfADeniedFile(t *testing.T) {
	p := newRepository(t)
	p.outside("echo secret > .env; git add .; git commit -q -m second")
	p.policy.DenyRead = []string{"**/.env"}
	p.run("touch a; git add -A; git commit -q -a -m third")
	p.inside("touch b; git add b; git commit -q -m fourth")
	assert.Equal(t, "secret\n", p.outside("git show HEAD:.env"))
}

func TestTooManyMatchesRunNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes thousands of files")
	}
	p := newProject(t)
	for i := range 5001 {
		require.NoError(t, os.WriteFile(fmt.Sprintf("%s/%d.key", p.root, i), nil, 0o600))
	}
	p.policy.DenyRead = []string{p.root + "/*.key"}
	_, err := p.host.Start(process.Spec{Path: "true", Sandbox: &p.policy})
	assert.ErrorContains(t, err, "match 5001 paths")
}

func TestWhatWasBlockedIsNamed(t *testing.T) {
	p := newRepository(t)
	write(t, p.home+"/.ssh/id", "secret")
	write(t, p.root+"/.env", "secret")
	write(t, p.root+"/locked", "")
	hosts, err := os.CreateTemp("/tmp", "hosts")
	require.NoError(t, err)
	defer os.Remove(hosts.Name())
	hosts.Close()
	p.policy.DenyRead = []string{"**/.env"}
	for script, want := range map[string]string{
		`touch "$HOME/my notes" || true`:  "writing " + p.home + "/my notes",
		`/bin/sh -c 'echo > ~/a' | cat`:   "writing " + p.home + "/a",
		"cd; touch b":                     "a write: \"touch: cannot touch 'b': Read-only file system\"",
		"touch .git/hooks/pre-commit":     "writing " + p.root + "/.git/hooks/pre-commit",
		"rm .git/config":                  "replacing or removing " + p.root + "/.git/config",
		"touch .git/info/attributes":      "writing " + p.root + "/.git/info/attributes, which keeps denied files out of git's output; use .gitattributes",
		"cat .env":                        p.root + "/.env, which the user's rules deny",
		"cat ~/.ssh/id":                   p.home + "/.ssh/id: credential stores are hidden, unless the user has a read rule for one",
		"cat " + hosts.Name():             hosts.Name() + ": the host has it, but this /tmp is the session's own",
		"echo getaddrinfo EAI_AGAIN a.io": `a direct connection or name lookup: "getaddrinfo EAI_AGAIN a.io"`,
		`printf 'failed to create /opt/x\n\nCaused by:\n  Read-only file system\n'`: "writing /opt/x",
		"echo Failed to connect to 192.0.2.1 port 80":                               `a direct connection or name lookup: "Failed to connect to 192.0.2.1 port 80"`,

		`printf '  File "/usr/lib/shutil.py", line 3\nOSError: Read-only file system\n'`: `a write: "OSError: Read-only file system"`,
		"echo /usr/lib/a.py:12: Warning: Read-only file system":                          `a write: "/usr/lib/a.py:12: Warning: Read-only file system"`,

		"echo No usable sandbox!": "Chromium's own sandbox, which can't run inside this one; start it with --no-sandbox",

		"echo Failed to adjust OOM score: Read-only file system": "",
		"echo 1 test failed; cat missing /tmp/missing":           "",
		"echo Failed to connect to ::1 port 80":                  "",
		"echo Failed to connect to the database":                 "",
		"chmod 0 locked; cat locked":                             "",
	} {
		var texts []string
		for _, block := range p.blocked(script, p.root) {
			texts = append(texts, block.Text)
		}
		assert.Equal(t, want, strings.Join(texts, "\n"), script)
	}
}

func TestWhatTheUserDeniedIsFinal(t *testing.T) {
	p := newRepository(t)
	p.outside("mkdir sub kept; echo secret > .env; git add .env; git commit -q -m second")
	p.policy.DenyRead = []string{"**/.env"}
	p.policy.DenyWrite = []string{p.root + "/kept"}
	byGit := sandbox.Block{Text: p.root + "/.env, which the user's rules deny; give git the other paths, or leave it out with ':!PATH'", Final: true}
	for script, want := range map[string]sandbox.Block{
		"cat ../.env":        {Text: p.root + "/.env, which the user's rules deny", Final: true},
		"touch ../kept/a":    {Text: "writing " + p.root + "/kept/a, which the user's rules deny", Final: true},
		"git diff":           byGit,
		"git commit -am all": byGit,
		"git config a.b c":   {Text: "keeping a.b in git's config after this command; only settings that can run no program last"},
		"mkdir ../kept/new":  {Text: "writing " + p.root + "/kept/new, which the user's rules deny", Final: true},
	} {
		assert.Equal(t, []sandbox.Block{want}, p.blocked(script, p.root+"/sub"), script)
	}
	assert.Empty(t, p.inside("git diff -- ':!.env'"))
}

// blocked runs a script in dir, and explains its output.
func (p *project) blocked(script, dir string) []sandbox.Block {
	p.t.Helper()
	tree, reader := p.start("export LC_ALL=C; cd '" + dir + "'; " + script)
	output, err := io.ReadAll(reader)
	require.NoError(p.t, err)
	p.t.Logf("%s\n%s", script, output)
	<-tree.Gone()
	return tree.Plan().Explain(string(output), dir)
}

func FuzzExplain(f *testing.F) {
	f.Add("touch: cannot touch ‘/a b’: Read-only file system\n")
	f.Add("Error: EACCES: permission denied, open '\x00'")
	f.Fuzz(func(t *testing.T, output string) {
		assert.LessOrEqual(t, len(new(sandbox.Plan).Explain(output, "/")), 5)
	})
}

func TestACommitCannotRevertAFileOfSettings(t *testing.T) {
	p := newRepository(t)
	p.outside("echo old | tee .mcp.json > app; git add .; git commit -qm second; git switch -qc topic; " +
		"echo newer > .mcp.json; git add .; git commit -qm third; git switch -q -")
	for _, script := range []string{"git checkout -q topic || :; echo fix > app; git commit -qam fix", "git commit -qam fix"} {
		output, _ := p.run(script)
		assert.Contains(t, output, "would revert .mcp.json")
	}
	assert.Equal(t, "newer\n", p.outside("git show topic:.mcp.json"))
}

func TestADeniedFileCannotBeCheckedOutElsewhere(t *testing.T) {
	p := newRepository(t)
	p.outside("echo private > 'my rows.csv'; echo > .gitignore; git add .; git commit -qm rows; " +
		"git init -q other; cd other; echo public > sample.csv; git add .; git -c user.name=a -c user.email=a@example.com commit -qm sample")
	p.policy.DenyRead = []string{"**/*.csv"}
	for _, checkout := range []string{"git worktree add -q /tmp/copy", "git clone -q . /tmp/copy"} {
		output, _ := p.run(checkout + " || :; cat /tmp/copy/*.csv || :; rm -rf /tmp/copy")
		assert.Contains(t, output, "A rule denies reading my rows.csv")
		assert.NotContains(t, output, "private")
	}
	p.inside("git clone -q other /tmp/other; grep -q public /tmp/other/sample.csv")
}

func TestAGuardedFileThatIsReplacedUnderAJobStaysGuarded(t *testing.T) {
	p := newRepository(t)
	const token = "_authToken=k3Jd82hsKq0Zp4Lm9Xc1"
	p.outside("echo " + token + " | tee renamed moved ~/.npmrc ~/.netrc > kept; mkfifo saved")
	p.policy.DenyRead = []string{p.root + "/renamed", p.root + "/moved"}
	p.policy.DenyWrite = []string{p.root + "/kept"}
	_, output := p.start(`read _ < saved
		until ! grep -qs k3Jd renamed moved ~/.npmrc ~/.netrc && [ ! -w kept ] && [ ! -w .git/config ]; do sleep 0.01; done
		cat ~/.npmrc; git config user.name`)
	p.outside("for f in renamed kept ~/.npmrc ~/.netrc; do cp $f $f.new; mv $f.new $f; done; " +
		"mv moved moved~; cp moved~ moved; git config a.b c; echo > saved")
	all, err := io.ReadAll(output)
	require.NoError(t, err)
	assert.Equal(t, "_authToken=\nTest\n", string(all))
}

func TestADeniedFileBeyondTheSearchCannotBeOpened(t *testing.T) {
	p := newProject(t)
	write(t, p.home+"/a/b/.env", "secret")
	write(t, p.home+"/a/b/open", "open")
	for i := range 20_000 {
		require.NoError(t, os.Link(p.home+"/a/b/open", fmt.Sprint(p.home, "/a/", i)))
	}
	p.policy.DenyRead = []string{"**/.env"}
	for _, lookOnly := range []bool{true, false} {
		p.policy.LookOnly = lookOnly
		assert.Equal(t, "open", p.inside("grep -rsh secret ~/a/b || cat ~/a/b/open"))
	}
	want := sandbox.Block{Text: p.home + "/a/b/.env, which the user's rules deny", Final: true}
	assert.Equal(t, []sandbox.Block{want}, p.blocked("ln -s ~/a/b/.env alias; cat alias", p.root))
}

func TestGitPrintsNoCommittedLineOfADeniedFile(t *testing.T) {
	p := newRepository(t)
	p.outside("mkdir -p 'my data' a ~/.config/git; echo '*.txt mine' > ~/.config/git/attributes; echo open words > b.txt; " +
		"echo private words | tee 'my data/list' a/b.pem a/old.csv; git add .; git commit -qm second; git rm -q a/old.csv; git commit -qm third")
	p.policy.DenyRead = []string{p.root + "/my data/**", p.root + "/**/*.{pem,key}", "**/*.csv"}
	for _, lookOnly := range []bool{true, false} {
		p.policy.LookOnly = lookOnly
		assert.Equal(t, "+open words\nopen words\nb.txt: mine: set\n",
			p.inside("exec 2>/dev/null; git log -p | grep words; git grep -Ih words HEAD~; git check-attr mine b.txt"))
	}
}

func TestATrackedConfigWithACredentialStaysOutOfGitsWay(t *testing.T) {
	p := newRepository(t)
	const token = "_authToken=k3Jd82hsKq0Zp4Lm9Xc1\n"
	write(t, p.root+"/web/.npmrc", token)
	p.policy.Configs = []string{p.root + "/web/.npmrc"}
	p.outside("echo 1 > a; git add .; git commit -qm second")
	assert.Empty(t, p.inside("! grep k3Jd web/.npmrc; echo 2 > a; git stash -q; git stash pop -q; git add -A; git commit -qam third; git status -s"))
	assert.Equal(t, token, p.outside("git status -s; git show HEAD:web/.npmrc"))

	write(t, p.root+"/web/.npmrc", token+"fund=false\n")
	output, ok := p.run("echo 3 > a; git add -A; git commit -qm fourth")
	require.False(t, ok)
	_, remedy, _ := strings.Cut(output, "Leave it out: ")
	p.inside("cd web; " + remedy)
	assert.Equal(t, " M web/.npmrc\n3\n"+token, p.outside("git status -s; git show HEAD:a HEAD:web/.npmrc"))
}

func TestADeniedDirectoryIsNotCheckedOutElsewhere(t *testing.T) {
	p := newRepository(t)
	p.outside("mkdir -p customers/eu; echo private > customers/eu/list; git add .; git commit -qm customers")
	p.policy.DenyRead = []string{p.root + "/customers/**"}
	for _, checkout := range []string{"git worktree add -q /tmp/copy", "git clone -q . /tmp/copy", "git checkout-index -a --prefix=/tmp/copy/"} {
		out := p.inside("rm -rf /tmp/copy; " + checkout + " 2>&1 || :; grep -rs private /tmp/copy || :")
		assert.Contains(t, out, "A rule denies reading customers/eu/list", checkout)
		assert.NotContains(t, out, "private", checkout)
	}
}
