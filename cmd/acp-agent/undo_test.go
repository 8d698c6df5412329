//go:build unix

package main_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/acptest"
)

// entry is a file, link or directory. The zero value is nothing.
type entry struct {
	mode    fs.FileMode
	content string
}

// tree is a project's entries, by path.
type tree map[string]entry

func readTree(t *testing.T, root string) tree {
	entries := tree{}
	for _, path := range filesIn(t, root) {
		info, err := os.Lstat(path)
		require.NoError(t, err)
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			content = fmt.Sprintf("%.40q %.4x", data, sha256.Sum256(data))
		}
		entries[path[len(root)+1:]] = entry{info.Mode(), content}
	}
	return entries
}

// move is what undo and redo promise: each entry that is still as in from becomes as in to,
// and a directory goes only when it is empty.
func (now tree) move(from, to tree) {
	all := maps.Clone(from)
	maps.Copy(all, to)
	paths := slices.Sorted(maps.Keys(all))
	for _, path := range slices.Backward(paths) {
		holdsFiles := slices.ContainsFunc(slices.Collect(maps.Keys(now)), func(other string) bool { return filepath.Dir(other) == path })
		switch {
		case now[path] != from[path] || holdsFiles && now[path].mode.IsDir() && !to[path].mode.IsDir():
		case to[path] == entry{}:
			delete(now, path)
		default:
			now[path] = to[path]
		}
	}
}

// playedTurn is the tree on both sides of a turn.
type playedTurn struct{ before, after tree }

// player does random things to one session of the real program, and knows what the tree must be.
type player struct {
	*world
	random  *rand.Rand
	editor  *acptest.Editor
	session *acptest.Session
	serial  int
	steps   []string

	want   tree
	done   []playedTurn
	undone [][]playedTurn // by the undo or rewind that took them
}

// The user writes only to shared names, which are never directories. The other names change their kind.
var (
	sharedNames = []string{"m", "n", "d/f", "d/e/g", ".env"}
	otherNames  = []string{"a", "b", "a/x", "b/x"}
)

func (p *player) pick(names []string) string { return names[p.random.IntN(len(names))] }

func (p *player) unique() string {
	p.serial++
	return fmt.Sprint("text-", p.serial)
}

func (p *player) command() string {
	names := sharedNames
	if p.random.IntN(2) == 0 {
		names = otherNames
	}
	one, other, text := p.pick(names), p.pick(names), p.unique()
	command := p.pick([]string{
		"mkdir -p " + filepath.Dir(one) + "; echo " + text + " > " + one,
		"mkdir -p " + filepath.Dir(one) + "; printf '" + text + `\351\r\n\0' >> ` + one,
		"{ echo " + text + "; head -c 2200000 /dev/zero; } > " + one,
		"rm -rf " + one,
		"mv -f " + one + " " + other,
		"test -f " + one + " && chmod " + p.pick([]string{"755", "600", "444"}) + " " + one,
		"rm -rf " + one + "; ln -s " + text + " " + one,
		"rm -rf " + p.pick([]string{"d", "d/e"}),
		"rm -rf a; mkdir -p a/x; chmod 700 a",
		`echo ` + text + ` > "$(printf 'caf\351')"`,
	})
	p.steps = append(p.steps, command)
	return command + " # " + text
}

func (p *player) addWork() {
	for range p.random.IntN(4) {
		name := p.pick(slices.Concat(sharedNames, otherNames))
		switch p.random.IntN(6) {
		case 0, 1:
			p.steps = append(p.steps, "write_file "+name)
			p.model.Add(acptest.Reply(
				acptest.Call("read_file", fmt.Sprintf(`{"path":%q}`, name)),
				acptest.Call("write_file", fmt.Sprintf(`{"path":%q,"content":%q}`, name, p.unique())),
			))
		case 2:
			p.steps = append(p.steps, "apply_patch deletes "+name)
			p.model.Add(acptest.Call("apply_patch", fmt.Sprintf(`{"patch":%q}`, "*** Begin Patch\n*** Delete File: "+name+"\n*** End Patch")))
		default:
			p.model.Add(shell(p.command()))
		}
	}
}

// turn takes the tree as it finds it afterwards, since what is tested is the way back.
func (p *player) turn(killed bool) {
	p.steps = append(p.steps, fmt.Sprint("turn, killed: ", killed))
	p.addWork()
	if killed {
		ready := filepath.Join(p.home, p.unique())
		p.model.Add(shell(p.command() + "\ntouch " + ready + "; sleep 600"))
		p.session.Start("go")
		p.awaitHeartbeatAfter(ready)
		p.restart()
	} else {
		require.Equal(p.t, "end_turn", p.session.Prompt("go"))
	}
	after := readTree(p.t, p.work)
	p.done = append(p.done, playedTurn{before: p.want, after: after})
	p.undone = nil
	p.want = maps.Clone(after)
}

// awaitHeartbeatAfter waits until the agent is on record as having outlived a file's creation.
func (w *world) awaitHeartbeatAfter(path string) {
	require.Eventually(w.t, func() bool {
		made, err := os.Stat(path)
		markers, _ := filepath.Glob(filepath.Join(w.home, "data", "acp-agent", "undo", "*", "sessions", "*.state"))
		if err != nil || len(markers) != 1 {
			return false
		}
		touched, err := os.Stat(markers[0])
		return err == nil && !touched.ModTime().Before(made.ModTime())
	}, time.Minute, 5*time.Millisecond)
}

func (p *player) start() {
	p.editor = p.launch("--retain-history", "--review-every", "0", "--mode", "unrestricted", "--language-servers", "off")
}

func (p *player) restart() {
	p.steps = append(p.steps, "kill")
	require.NoError(p.t, p.editor.Process().Kill())
	_ = p.editor.Wait()
	p.start()
	p.session = p.editor.ResumeSession(p.session.ID, p.work)
	p.send("/diff")
}

func (p *player) send(command string) {
	p.session.Forget()
	require.Equal(p.t, "end_turn", p.session.Prompt(command))
	p.steps = append(p.steps, fmt.Sprintf("%s: %.300q", command, p.session.Text()))
}

// edit is the user's own.
func (p *player) edit() {
	name := p.pick(sharedNames)
	path := filepath.Join(p.work, name)
	if !p.want[name].mode.IsRegular() || os.WriteFile(path, []byte(p.unique()), 0o644) != nil {
		return
	}
	p.steps = append(p.steps, "the user writes "+name)
	p.want[name] = readTree(p.t, p.work)[name]
}

func (p *player) takeBack(keep int, command string) {
	p.send(command)
	taken := slices.Clone(p.done[keep:])
	for _, turn := range slices.Backward(taken) {
		p.want.move(turn.after, turn.before)
	}
	p.done = p.done[:keep]
	p.undone = append(p.undone, taken)
}

func (p *player) redo() {
	p.send("/redo")
	last := len(p.undone) - 1
	for _, turn := range p.undone[last] {
		p.want.move(turn.before, turn.after)
	}
	p.done = append(p.done, p.undone[last]...)
	p.undone = p.undone[:last]
}

func (p *player) step() {
	switch roll := p.random.IntN(20); {
	case roll < 4 && len(p.undone) > 0:
		p.redo()
	case roll < 7 && len(p.done) > 0:
		p.takeBack(len(p.done)-1, "/undo")
	case roll < 9 && len(p.done) > 0:
		keep := max(len(p.done)-1-p.random.IntN(4), 0)
		p.takeBack(keep, fmt.Sprint("/rewind ", keep+1))
	case roll < 12:
		p.edit()
	case roll == 12:
		p.restart()
	default:
		p.turn(roll == 13)
	}
}

func TestUndoRedoAndRewindAlwaysLeaveTheExpectedTree(t *testing.T) {
	t.Parallel()
	const seeds, steps = 3, 80
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			p := &player{world: configured(t), random: rand.New(rand.NewPCG(15, seed))}
			p.write(filepath.Join(p.work, ".gitignore"), ".env\n")
			p.want = readTree(t, p.work)
			p.start()
			p.session = p.editor.NewSession(p.work)
			for range steps {
				p.step()
				require.Equal(t, p.want, readTree(t, p.work), "after:\n%s", strings.Join(p.steps, "\n"))
			}
		})
	}
}

func TestDeletingASessionThatWasKilledRemovesItsCopies(t *testing.T) {
	t.Parallel()
	for _, byEditor := range []bool{false, true} {
		w := configured(t, shell("touch a"))
		editor := w.launch("--retain-history")
		session := editor.NewSession(w.work)
		session.Prompt("go")
		require.NoError(t, editor.Process().Kill())
		_ = editor.Wait()
		copies := filepath.Join(w.home, "data", "acp-agent", "undo")
		require.NotEmpty(t, filesIn(t, copies))

		if byEditor {
			w.launch("--retain-history").Session(session.ID).Call("session/delete", "{}")
		} else {
			w.cli(0, "sessions", "delete", session.ID)
		}
		assert.Empty(t, filesIn(t, copies))
	}
}

func TestUndoTakesBackWhatHooksWroteAroundARead(t *testing.T) {
	t.Parallel()
	w := configured(t, acptest.Call("read_file", `{"path": "a"}`))
	require.NoError(t, os.WriteFile(filepath.Join(w.work, "a"), []byte("one"), 0o600))
	w.configure("[[hooks]]\nevent = 'before_tool'\ncommand = 'touch before'\n[[hooks]]\nevent = 'after_tool'\ncommand = 'touch after'")
	w.cli(0, "run", "go")
	require.Len(t, filesIn(t, w.work), 3)
	w.cli(0, "run", "--continue", "/undo")
	assert.Len(t, filesIn(t, w.work), 1)
}
