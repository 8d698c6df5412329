package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/turn"
)

// fixture is a project beside a protected directory and the directory of saved rules.
type fixture struct {
	*Set
	options   Options
	base, cwd string
}

func newFixture(t testing.TB, allow, deny []string) fixture {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	f := fixture{base: base, cwd: filepath.Join(base, "project")}
	require.NoError(t, os.MkdirAll(filepath.Join(f.cwd, ".git", "hooks"), 0o700))
	f.options = Options{Allow: allow, Deny: deny, Dir: filepath.Join(base, "data", "rules"), Protected: []string{filepath.Join(base, "config")}}
	f.Set, err = New(f.options)
	require.NoError(t, err)
	return f
}

func needsUnix(t testing.TB) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell's rules, links or modes")
	}
}

func (f fixture) on(effect turn.Effect, target string) turn.Ruling {
	return f.Check(f.cwd, turn.Access{Effect: effect, Target: target})
}

func (f fixture) run(line string) turn.Ruling { return f.on(turn.EffectExecute, line) }

func (f fixture) read(name string) turn.Ruling {
	return f.on(turn.EffectRead, filepath.Join(f.cwd, name))
}

func (f fixture) write(name string) turn.Ruling {
	return f.on(turn.EffectWrite, filepath.Join(f.cwd, name))
}

func TestNewNamesAMalformedRule(t *testing.T) {
	needsUnix(t)
	for text, cause := range map[string]string{
		"go test":              "kind(pattern)",
		"run()":                "kind(pattern)",
		"run(ls":               "kind(pattern)",
		"bash(ls)":             `"bash" is not one of`,
		"run(echo 'a)":         "one command",
		"run(curl * | sh)":     "no wildcard",
		"run(echo $HOME)":      "expansion",
		"run(PATH=bin make)":   "may change what runs",
		"run(CI=* make)":       "wildcard",
		"run(CI=1)":            "followed by a command",
		"run(ls\nrm x)":        "one line",
		"read([a)":             "unclosed",
		"fetch(https://a.dev)": "no scheme",
		"tool(a b)":            "one name",

		"read(" + strings.Repeat("{a,*}", 40) + ")": "at most 6 pairs of braces",
	} {
		_, err := New(Options{Allow: []string{"run(ls)", text}})
		assert.ErrorContains(t, err, fmt.Sprintf("%q", text))
		assert.ErrorContains(t, err, cause)
	}
}

func TestCheckingCreatesNothing(t *testing.T) {
	f := newFixture(t, nil, nil)
	f.run("ls")
	assert.NoDirExists(t, filepath.Join(f.base, "data"))
}

func TestFileRules(t *testing.T) {
	f := newFixture(t, []string{"write(src/**)", "write(*.md)", "read(../common/)"}, []string{"read(**/.env)", "write(src/gen)"})
	assert.Equal(t, turn.Allow, f.write("src/a/b.go").Decision)
	assert.Equal(t, turn.Allow, f.write("README.md").Decision)
	assert.Equal(t, turn.Allow, f.read("../common/a").Decision)
	for _, name := range []string{"docs/a.md", "src2/a.go", "../src/a.go", "../common/a"} {
		assert.Equal(t, turn.Undecided, f.write(name).Decision, name)
	}
	for _, name := range []string{".env", "a/b/.env", "../other/.env"} {
		assert.Equal(t, turn.Ruling{Decision: turn.Deny, Reason: "read(**/.env)"}, f.read(name), name)
	}
	assert.Equal(t, turn.Deny, f.write("src/.env").Decision, "what can't be read can't be edited")
	assert.Equal(t, turn.Deny, f.write("src/gen/a.go").Decision, "a denied directory covers its files")
	assert.Equal(t, turn.Undecided, f.read("src/gen/a.go").Decision)
}

func TestHomeRulesAndOddProjectNames(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"write(**)"}, []string{"read(~/.ssh/**)", "read(secret)"})
	t.Setenv("HOME", f.base)
	f.cwd = filepath.Join(f.base, "[a]*{b,c}")
	assert.Equal(t, turn.Deny, f.read("../.ssh/id").Decision)
	assert.Equal(t, turn.Deny, f.read("secret").Decision)
	assert.Equal(t, turn.Allow, f.write("x").Decision)
	assert.Equal(t, turn.Undecided, f.write("../ab/x").Decision)
}

func TestDenyFollowsALinkAndAllowDoesNot(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"write(out/**)"}, []string{"read(.env)"})
	require.NoError(t, os.Symlink("../vault/prod", filepath.Join(f.cwd, ".env")))
	require.NoError(t, os.Symlink("../elsewhere", filepath.Join(f.cwd, "out")))
	assert.Equal(t, turn.Deny, f.read("../vault/prod").Decision)
	assert.Equal(t, turn.Undecided, f.write("../elsewhere/a").Decision)
}

func TestFileProposalsAreTheProjectOrOneFile(t *testing.T) {
	f := newFixture(t, nil, nil)
	assert.Equal(t, []string{"write(**)"}, f.write("a.go").Proposal)
	require.NoError(t, f.Save(f.cwd, append(f.write("a.go").Proposal, f.write("../[ab].txt").Proposal...)))

	assert.Equal(t, turn.Allow, f.write("deep/.hidden").Decision)
	assert.Equal(t, turn.Allow, f.write("../[ab].txt").Decision)
	assert.Equal(t, turn.Undecided, f.write("../a.txt").Decision)
	for _, name := range []string{".git/hooks/pre-commit", ".git/config", "../config/config.toml", "../data/rules/x.rules"} {
		assert.Equal(t, turn.MustAsk, f.write(name).Decision, name)
		assert.Empty(t, f.write(name).Proposal, name)
	}
}

func TestHostAndToolRules(t *testing.T) {
	f := newFixture(t,
		[]string{"fetch(Go.dev)", "fetch(*.example.com)", "fetch(localhost:*)", "fetch([::1]:8080)", "tool(github__*)"},
		[]string{"fetch(bad.example.com)", "tool(*__delete_*)"})
	for host, want := range map[string]turn.Decision{
		"go.dev": turn.Allow, "a.b.example.com": turn.Allow, "localhost:3000": turn.Allow, "[::1]:8080": turn.Allow,
		"go.dev:8443": turn.Undecided, "go.dev.test": turn.Undecided, "example.com": turn.Undecided, "[::1]": turn.Undecided,
		"bad.example.com": turn.Deny, "bad.example.com.": turn.Deny, "bad.example.com:81": turn.Deny,
	} {
		assert.Equal(t, want, f.on(turn.EffectFetch, host).Decision, host)
	}
	assert.Equal(t, []string{"fetch(go.dev:8443)"}, f.on(turn.EffectFetch, "go.dev:8443").Proposal)
	assert.Equal(t, turn.Allow, f.on(turn.EffectExternal, "github__search").Decision)
	assert.Equal(t, turn.Deny, f.on(turn.EffectExternal, "github__delete_repo").Decision)
	assert.Equal(t, []string{"tool(jira__search)"}, f.on(turn.EffectExternal, "jira__search").Proposal)
	assert.Empty(t, f.on(turn.EffectExternal, "jira*").Proposal)
}

func TestSavedRulesArePrivateAndBelongToOneProject(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, nil, nil)
	running, err := New(f.options)
	require.NoError(t, err)
	access := turn.Access{Effect: turn.EffectExecute, Target: "make"}
	require.Equal(t, turn.Undecided, running.Check(f.cwd, access).Decision)

	require.NoError(t, f.Save(f.cwd, []string{"run(make)"}))
	require.NoError(t, f.Save(f.cwd, []string{"run(make)"}))
	require.ErrorContains(t, f.Save(f.cwd, []string{"run(ls)", "nonsense"}), "nonsense")

	assert.Equal(t, turn.Allow, running.Check(f.cwd, access).Decision)
	assert.Equal(t, turn.Undecided, running.Check(filepath.Join(f.base, "other", "project"), access).Decision)
	saved, err := os.ReadFile(f.fileFor(f.cwd))
	require.NoError(t, err)
	assert.Equal(t, []string{"allow run(make)", ""}, savedLines(saved)[1:])
	for file, mode := range map[string]os.FileMode{f.fileFor(f.cwd): 0o600, f.dir: 0o700} {
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm())
	}
}

func TestAgentsThatSaveAtOnceLoseNothing(t *testing.T) {
	f := newFixture(t, nil, nil)
	var agents sync.WaitGroup
	for i := range 32 {
		agents.Go(func() {
			agent, err := New(f.options)
			assert.NoError(t, err)
			assert.NoError(t, agent.Save(f.cwd, []string{fmt.Sprintf("tool(t%d)", i)}))
			assert.Equal(t, turn.Allow, f.on(turn.EffectExternal, fmt.Sprint("t", i)).Decision)
		})
	}
	agents.Wait()
	assert.Len(t, f.project(f.cwd).allow, 32)
	assert.Empty(t, f.Problems(f.cwd))
}

func TestAnEditedFileIsPickedUpAndItsMistakesAreNamed(t *testing.T) {
	f := newFixture(t, nil, nil)
	require.NoError(t, f.Save(f.cwd, []string{"tool(old)"}))
	require.Equal(t, turn.Allow, f.on(turn.EffectExternal, "old").Decision)

	require.NoError(t, os.WriteFile(f.fileFor(f.cwd), []byte("\uFEFF# mine\r\n  Deny\ttool(a)\r\nallow tol(b)\r\nallow tool(c)"), 0o600))
	require.NoError(t, f.Save(f.cwd, []string{"tool(d)"}))
	assert.Equal(t, turn.Undecided, f.on(turn.EffectExternal, "old").Decision)
	assert.Equal(t, turn.Deny, f.on(turn.EffectExternal, "a").Decision)
	assert.Contains(t, f.on(turn.EffectExternal, "b").Reason, "line 3 of "+f.fileFor(f.cwd))
	assert.Equal(t, turn.Allow, f.on(turn.EffectExternal, "c").Decision)
	assert.Equal(t, turn.Allow, f.on(turn.EffectExternal, "d").Decision)

	require.NoError(t, os.WriteFile(f.fileFor(f.cwd), []byte("allow tool(c)\ndeny tool(c\n"), 0o600))
	assert.Equal(t, turn.MustAsk, f.on(turn.EffectExternal, "c").Decision, "a broken deny rule fails closed")
}

func TestAFileThatWasSavedAsUTF16HoldsAndTakesMoreRules(t *testing.T) {
	f := newFixture(t, nil, nil)
	require.NoError(t, os.MkdirAll(f.dir, 0o700))
	saved := []byte{0xff, 0xfe}
	for _, c := range []byte("deny tool(a)\r\nallow tool(b)") {
		saved = append(saved, c, 0)
	}
	require.NoError(t, os.WriteFile(f.fileFor(f.cwd), saved, 0o600))
	require.NoError(t, f.Save(f.cwd, []string{"tool(c)"}))
	for name, want := range map[string]turn.Decision{"a": turn.Deny, "b": turn.Allow, "c": turn.Allow} {
		assert.Equal(t, want, f.on(turn.EffectExternal, name).Decision, name)
	}
}

func TestWithoutADirectoryNothingIsProposed(t *testing.T) {
	set, err := New(Options{})
	require.NoError(t, err)
	assert.Zero(t, set.Check(t.TempDir(), turn.Access{Effect: turn.EffectExecute, Target: "ls"}))
	assert.Error(t, set.Save(t.TempDir(), []string{"run(ls)"}))
}

func BenchmarkCheckRead(b *testing.B) {
	f := newFixture(b, []string{"run(go test *)", "write(**)"}, []string{"read(**/.env)", "read(**/*.pem)", "read(~/.ssh/**)"})
	file := filepath.Join(f.cwd, "internal", "rules", "rules.go")
	for b.Loop() {
		f.on(turn.EffectRead, file)
	}
}

func TestEverythingAsksWhileTheSavedRulesCannotBeRead(t *testing.T) {
	f := newFixture(t, []string{"write(**)"}, nil)
	require.NoError(t, os.MkdirAll(f.fileFor(f.cwd), 0o700)) // not even root can read a directory as a file
	ruling := f.write("a.txt")
	assert.Equal(t, turn.MustAsk, ruling.Decision, "the file may have a deny rule")
	assert.Contains(t, ruling.Reason, "The saved rules can't be read")
}

func TestEverythingAsksWhileTheSavedRulesAreNotText(t *testing.T) {
	f := newFixture(t, []string{"write(**)"}, nil)
	require.NoError(t, os.MkdirAll(f.dir, 0o700))
	require.NoError(t, os.WriteFile(f.fileFor(f.cwd), []byte("d\x00e\x00n\x00y\x00 \x00"), 0o600))
	assert.Equal(t, turn.MustAsk, f.write("a.txt").Decision)
}

func TestADeniedNameMatchesInASessionsOtherDirectories(t *testing.T) {
	f := newFixture(t, []string{"write(*.md)"}, []string{"read(.env)", "read(./top)"})
	other := filepath.Join(f.base, "other")
	agent := &turn.Agent{Rules: f.Set}
	InProject(agent, turn.Workspace{Cwd: f.cwd, Dirs: []string{other}})
	assert.Equal(t, turn.Undecided, f.read("../other/.env").Decision, "for another session")

	var err error
	f.Set, err = agent.Rules.(*Set).WithTeam(func() *Team { return &Team{} }).With(nil, []string{"read(*.pem)"})
	require.NoError(t, err)
	for name, want := range map[string]turn.Decision{
		"other/.env": turn.Deny, "other/a/b.pem": turn.Deny, "other/top": turn.Undecided, "third/.env": turn.Undecided,
	} {
		assert.Equal(t, want, f.read("../"+name).Decision, name)
	}
	assert.Equal(t, turn.Undecided, f.write("../other/a.md").Decision)
	assert.Contains(t, f.Sandbox(f.cwd).DenyRead, paths.Fold(filepath.ToSlash(other))+"/**/.env")
}

func TestRulesPastTheLimitAreRefused(t *testing.T) {
	most := slices.Repeat([]string{"env(A)"}, maxRules)
	_, err := New(Options{Allow: most})
	require.NoError(t, err)
	_, err = New(Options{Allow: most[1:], Deny: []string{"env(B) # one\nenv(C) # two"}})
	require.ErrorContains(t, err, "there are 10001 allow and deny rules, and the limit is 10000")

	f := newFixture(t, []string{"write(a)"}, nil)
	require.NoError(t, f.Save(f.cwd, most[:1]))
	require.NoError(t, os.WriteFile(f.fileFor(f.cwd), []byte(strings.Repeat("allow env(A)\n", maxRules)+"deny write(a)\n"), 0o600))
	assert.Equal(t, turn.MustAsk, f.write("a").Decision)
	assert.Contains(t, f.write("a").Reason, "more than 10000 rules")
}

func TestRulesThatAreSlowToLoadAreNotLoadedForEveryCheck(t *testing.T) {
	f := newFixture(t, nil, nil)
	synctest.Test(t, func(t *testing.T) {
		slowly := sync.OnceValue(func() *Team {
			time.Sleep(2 * freshFor)
			return &Team{}
		})
		set := f.WithTeam(slowly)
		first := set.project(f.cwd)
		assert.Same(t, first, set.project(f.cwd))
		time.Sleep(freshFor)
		assert.NotSame(t, first, set.project(f.cwd))
	})
}
