package rules

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn"
)

func pick(random *rand.Rand, from ...string) string { return from[random.IntN(len(from))] }

// nestRandomly puts a command somewhere inside others that only list files.
func nestRandomly(random *rand.Rand, command string) string {
	for range random.IntN(4) {
		form := pick(random, "ls && @", "@ || ls", "ls; @", "ls\n@", "ls | @", "( @ )", "{ @; }", "ls $( @ )", `ls "$( @ )"`,
			"ls <( @ )", "ls > $( @ )", "if ls; then @; fi", "X=$( @ ) ls", "sh -c Q", "env A=b bash -ec Q", "eval Q")
		if strings.Contains(form, "Q") {
			command = strings.Replace(form, "Q", joinQuoted([]word{{Text: command}}), 1)
		} else {
			command = strings.Replace(form, "@", command, 1)
		}
	}
	return command
}

func TestPropertyNoNestingHidesACommand(t *testing.T) {
	needsUnix(t)
	allowing := newFixture(t, []string{"run(ls *)"}, nil)
	denying := newFixture(t, []string{"run(*)"}, []string{"run(rm *)"})
	random := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		line := nestRandomly(random, pick(random, "", "sudo ", "xargs -0 ", "nice -n 1 ")+pick(random, "rm", "/bin/rm", `r\m`, `'r'"m"`)+" x")
		require.NotEqual(t, turn.Allow, allowing.run(line).Decision, line)
		require.Equal(t, turn.Deny, denying.run(line).Decision, line)
	}
}

// Real shells are the oracle: "ok" and "bad" are functions, and "bad" leaves a file behind.
func TestPropertyShellsRunNothingElseForAnAllowedLine(t *testing.T) {
	needsUnix(t)
	f := newFixture(t, []string{"run(ok *)"}, nil)
	random := rand.New(rand.NewPCG(3, 4))
	var allowed []string
	for len(allowed) < 250 {
		line := "ok "
		for range 2 + random.IntN(8) {
			line += pick(random, "ok", "bad", " bad", " ", " ", ";", "&&", "|", "&", "\n", "\\", "\\\n", "'", `"`, "#", "$", "`", "(", ")",
				"{", "}", "!", ">", "<", "2>&1", "&>/dev/null ", "=", "\t", "''")
		}
		if f.run(line).Decision == turn.Allow {
			allowed = append(allowed, line)
		}
	}
	for _, name := range []string{"bash", "dash"} {
		shell, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		dir := t.TempDir()
		const driver = `ok() { :; }; bad() { printf '%s\n' "$line" >> ran; }; PATH=/nonexistent
			for line in bad "$@"; do (eval "$line"; wait) </dev/null 2>/dev/null; done; exit 0`
		cmd := exec.Command(shell, append([]string{"-c", driver, name}, allowed...)...)
		cmd.Dir = dir
		require.NoError(t, cmd.Run())
		ran, err := os.ReadFile(filepath.Join(dir, "ran"))
		require.NoError(t, err)
		require.Equal(t, "bad\n", string(ran), name)
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, files, 1, name)
	}
}

// FuzzCommand checks that a proposal allows its own line, and never a line that does more.
func FuzzCommand(f *testing.F) {
	needsUnix(f)
	for _, seed := range []string{"git status && rm -r tmp", `a 'b c' "d\"" \* | e > f`, "cd a; sh -c 'b $(c)'", "a <<E\nb\nE", "! a &", "ls"} {
		f.Add(seed)
	}
	empty := newFixture(f, nil, nil)
	f.Fuzz(func(t *testing.T, line string) {
		ruling := empty.run(line)
		require.NotEqual(t, turn.Allow, ruling.Decision)
		if len(ruling.Proposal) == 0 || strings.Contains(strings.Join(ruling.Proposal, ""), "intruder") {
			return
		}
		saved := empty
		saved.options.Allow = ruling.Proposal
		var err error
		saved.Set, err = New(saved.options)
		require.NoError(t, err)
		require.Equal(t, turn.Allow, saved.run(line).Decision, ruling.Proposal)
		for _, more := range []string{line + " \n\nintruder", "intruder; " + line, line + " $(intruder)", line + " > intruder"} {
			require.NotEqual(t, turn.Allow, saved.run(more).Decision, "%q by %q", more, ruling.Proposal)
		}
	})
}

// FuzzRule checks that a rule reads back as itself, and that what it allows it also denies.
func FuzzRule(f *testing.F) {
	needsUnix(f)
	for _, seed := range []string{"run(go * -v a*b)", "run(a | b)", "read(**/{a,b})", "write(~/a/)", "fetch(*.a:1)", "tool(a*)"} {
		f.Add(seed, "go test -v ab")
	}
	empty := newFixture(f, nil, nil)
	f.Fuzz(func(t *testing.T, text, target string) {
		parsed, err := parseRule(text, false, posix)
		if err != nil {
			return
		}
		again, err := parseRule(parsed.String(), false, posix)
		require.NoError(t, err)
		require.Equal(t, parsed, again)
		both, err := New(Options{Allow: []string{text}, Deny: []string{text}})
		require.NoError(t, err)
		effect := []turn.Effect{turn.EffectExecute, turn.EffectRead, turn.EffectWrite, turn.EffectFetch, turn.EffectExternal}[slices.Index(
			[]kind{kindRun, kindRead, kindWrite, kindFetch, kindTool}, parsed.kind)]
		if effect == turn.EffectRead || effect == turn.EffectWrite {
			target = filepath.Join(empty.cwd, target)
		}
		require.NotEqual(t, turn.Allow, both.Check(empty.cwd, turn.Access{Effect: effect, Target: target}).Decision)
	})
}
