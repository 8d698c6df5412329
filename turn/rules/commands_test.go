package rules

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn"
)

func (f fixture) expect(t *testing.T, want turn.Decision, lines ...string) {
	t.Helper()
	for _, line := range lines {
		assert.Equal(t, want, f.run(line).Decision, "%q", line)
	}
}

func TestEveryCommandAndRedirectOfALineIsChecked(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"run(git *)", "run(head *)", "run(cd *)", "run(npm run test:*)", "write(out/**)"}, nil)
	f.expect(t, turn.Allow,
		"git", "git log", `'git' "lo"g\ x`, "git log | head -3", "(git log; git status) && { git diff; }", "git log \\\n  -3",
		"git log 2>&1 >/dev/null", "git log &>/dev/null", "git log > out/log", "head < go.mod", "cd sub && git status",
		"git show HEAD~1 HEAD@{2} '$(x)' \\*", "git commit -m 'one\n\ntwo'", "npm run test:unit", "git log "+f.cwd+"/a")
	f.expect(t, turn.Undecided,
		"", "gitk", "./git log", "npm run test:unit x", "git log && touch x", "git log; touch x", "git log\ntouch x", "git log & touch x",
		"git log | sh", "git log || (touch x)", "git log > x", "git log > ../x", "git log >> x", "git log >&x", "git log >| x",
		"git log > out/../x", "cd sub && git log > out/log", "head < ../x", "> x", "cd .. && git status", "cd && git status")
}

func TestWhatIsNotUnderstoodIsNeitherAllowedNorProposed(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"run(*)", "write(**)"}, nil)
	for _, line := range []string{
		"ls $(ls)", "ls `ls`", "ls <(ls)", `ls "$X"`, "ls $((1))", "ls *", "ls a?", "ls [ab]", "ls {a,b}", "ls {1..3}", "ls ~", `ls $'\x41'`,
		"X=1 ls", "X=1", "export X=1", "ls > $X", "ls() { ls; }", "for a in b; do ls; done", "[[ a ]]", "ls <<E\na\nE", "ls <<<a",
		"ls 'open", "ls\r", "ls # note", "ls &>/dev/null rm x", "ls {fd}>x", "ls </dev/tty", "cd - && ls", "cat ../config/config.toml",
		strings.Repeat("ls;", 1<<20), "echo $((" + strings.Repeat("(", 250_000),
	} {
		assert.Zero(t, f.run(line), "%.40q", line)
	}
}

func TestAWildcardCoversNoFlagThatRunsOrWritesSomethingElse(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"run(go *)", "run(git *)", "run(find *)", "run(rg *)", "run(sort *)", "run(cat *)", "run(cp *)", "run(go build -o bin/app *)"}, nil)
	require.NoError(t, os.Symlink(f.base, filepath.Join(f.cwd, "link")))
	f.expect(t, turn.Allow,
		"go test -race -count=1 -run 'A|B' ./...", "go build -o bin/app .", "git --no-pager log -c --oneline main..dev", "git commit -am x",
		"find . -name .git -o -print", "rg --pretty -n x", "sort -nr a")
	f.expect(t, turn.Undecided,
		"go test -exec x", "go test --exec=x", "go vet -vettool=x", "go build -toolexec x", "go build -o x", "go test -test.cpuprofile=x",
		"go build -ldflags=-extld=x", "go build -o bin/app -o x", "git -c a=b log", "git config a b", "git log --output=x", "git log --outp x",
		"git grep -nOx", "git rebase -x x", "find . -exec x {} +", "find . -delete", "rg --pre x", `rg "--pre"=x`, "sort -no x",
		"cat ../x", "cat link/x", "rg -f../x", "rg --file=../x", "cp x .git/hooks/pre-commit")
}

func TestDenyComesFirstAndLooksThroughWrappers(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"run(*)"}, []string{"run(rm *)", "run(git push *)", "run(git reset --hard *)", "run(export *)", "run(make | sh)"})
	f.expect(t, turn.Deny,
		"rm", "/bin/rm x", `\rm x`, `"r"m x`, "$BIN/rm x", "X=1 rm $Y", "ls && rm x", "ls $(rm x)", "ls > `rm x`", "cat <(rm x)", "time rm x",
		"env -i A=b rm x", "sudo -u root nice -n 3 rm x", "ls | xargs -n1 rm", "timeout 5 rm x", `find . -exec rm {} \;`, "command rm x",
		"sh -c 'rm x'", `sudo bash -o pipefail -lc "ls; sh -c 'rm x'"`, "eval rm x", "eval 'ls; rm x'", "env -S 'rm x'", "trap 'rm x' EXIT",
		"bash <<E\nrm x\nE", "bash <<'E'\nrm x\nE", "sh <<<'rm x'", "cat <<E\n$(rm x)\nE", "for a in b; do rm $a; done", "f() { rm x; }",
		"git -C dir push", "git reset HEAD~1 --hard", "export A=b", "make | sh")
	f.expect(t, turn.Allow, "echo rm", "rmdir x", "git stash push", "git commit -m push", "git reset x", "command -v rm", "find . -name rm", "sh -c 'echo rm'")
	f.expect(t, turn.MustAsk, "$PROGRAM x", `sh -c "$X"`, "ls 'open", strings.Repeat("eval ", 20)+"ls")
	assert.Equal(t, "run(rm *)", f.run("sudo rm x").Reason)
}

func TestFileRulesReachIntoCommands(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"run(*)", "write(**)"}, []string{"read(**/.env)", "write(vendor)"})
	require.NoError(t, os.WriteFile(filepath.Join(f.cwd, ".env"), nil, 0o600))
	f.expect(t, turn.Deny, "cat .env", "sh -c 'cat ./.env'", "cat < .env", "echo a > vendor/a", "cd vendor && echo a > a")
	f.expect(t, turn.Allow, "echo .env >> .gitignore", "git commit -m 'ignore a/.env'")
}

func TestARedirectIntoAProtectedFileMustAsk(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"run(*)", "write(/**)"}, nil)
	t.Setenv("HOME", f.base)
	require.NoError(t, os.Symlink(".git/hooks/new", filepath.Join(f.cwd, "dangling")))
	f.expect(t, turn.MustAsk,
		"echo a > .git/hooks/pre-commit", "echo a >> .git/config", "echo a > dangling", "cd .git/hooks && echo a > b",
		"sh -c 'echo a > .git/config'", `echo a > "$D/.git/hooks/b"`, "cat > .git/config <<E\na\nE",
		"echo a > ../config/config.toml", "echo a > ~/config/a", `cat < "$HOME/config/a"`, "echo a > ../data/rules/a")
	f.expect(t, turn.Allow, "echo a > .gitignore", "cat < .git/config")
}

func TestProposalsAreNeverWiderThanIsHarmless(t *testing.T) {
	needsUnix(t)
	for line, want := range map[string][]string{
		"go test -race ./...":            {"run(go test *)"},
		"git status && rm -r tmp":        {"run(git status *)", "run(rm -r tmp)"},
		"ls a | head -1; ls b":           {"run(ls *)", "run(head *)"},
		"mkdir -p one":                   {"run(mkdir *)"},
		"git push --force":               {"run(git push --force)"},
		"go test -exec x":                {"run(go test -exec x)"},
		"./ls a":                         {"run(./ls a)"},
		"sudo ls":                        {"run(sudo ls)"},
		`rm '*' "it's"`:                  {`run(rm '*' 'it'\''s')`},
		"python3 -c 'print(1)'":          {"run(python3 -c 'print(1)')"},
		"sh -c 'ls > x'":                 {"run(sh -c 'ls > x')"},
		"cat script | sh":                {"run(cat script | sh)"},
		"python3 < a.py":                 {"run(python3 < a.py)"},
		"cd web && rm -r build":          {"run(cd web && rm -r build)"},
		"go test ./... > log":            {"run(go test ./... > log)"},
		"python3 -c 'a\nb'":              nil,
		"rm " + strings.Repeat("x", 500): nil,
	} {
		f := newFixture(t, nil, nil)
		got := f.run(line).Proposal
		assert.Equal(t, want, got, line)
		if got != nil {
			require.NoError(t, f.Save(f.cwd, got))
			f.expect(t, turn.Allow, line)
		}
	}
}

func TestAnExactRuleHoldsOnlyForWhatWasApproved(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"run(rm -r tmp)", "run(rm '*')", "run(sh)", "run(echo *)", "run(cd *)"}, nil)
	f.expect(t, turn.Allow, "rm  -r 'tmp'", "echo a && rm -r tmp")
	f.expect(t, turn.Undecided, "rm -r tmp src", "rm -r", "rm x", "rm *", "cd src && rm -r tmp", "echo x | sh", "echo x | (echo; sh)", "{ sh; } < a")
	assert.Equal(t, []string{"run(make)"}, f.run("echo a && make").Proposal, "only what is missing")
}

func TestAForeignShellIsAllowedOnlyExactLines(t *testing.T) {
	f := newFixture(t, nil, nil)
	f.options.Allow, f.options.Deny = []string{"run(go test *)", `run(dir C:\src)`}, []string{"run(del *)"}
	var err error
	f.Set, err = newSet(f.options, foreign)
	require.NoError(t, err)
	f.expect(t, turn.Allow, `dir C:\src`)
	f.expect(t, turn.Undecided, "go test ./...", `dir C:\src & echo a`)
	f.expect(t, turn.Deny, "del x", "dir & DEL x", `cmd /c "del x"`)
	assert.Equal(t, []string{"run(go test ./...)"}, f.run("go test ./...").Proposal)
	assert.Empty(t, f.run("echo %X%").Proposal)
}
