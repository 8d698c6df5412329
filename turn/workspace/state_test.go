package workspace

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatesDifferByEverybodysChangesAndTheLogHasOnlyTheAuthors(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "tool", "1", "command", "1", "user", "1")
	start := p.mark()
	p.edit("tool", "2")
	p.write("user", "2")
	p.run(func() { p.write("command", "2") })

	assert.Equal(t, "~command ~tool ~user", p.summary(p.Diff(start, p.mark())))
	own, complete := p.Changed(start)
	assert.Equal(t, "~command ~tool", p.summary(own))
	assert.True(t, complete)
	assert.Equal(t, "~command ~tool", p.summary(Compare(p.logged())))
}

func TestAStateFollowsContentAndNotTime(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "a", "one")
	first := p.mark()
	p.write("a", "two")
	assert.False(t, p.Same(first, p.mark()))
	p.edit("a", "one")
	assert.True(t, p.Same(first, p.mark()))
}

func TestToolsThatPutBackTheUsersChangeDoNotHideIt(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "a", "one")
	first := p.mark()
	p.write("a", "mine")
	p.edit("a", "ours")
	p.edit("a", "mine")
	assert.False(t, p.Same(first, p.mark()))
}

func TestWithoutTheRootsInViewNoStateIsCertain(t *testing.T) {
	p := newProject(t, Options{}, "a", "one")
	start := p.mark()
	p.edit("a", "two")
	w := p.watch()
	p.write("a", "formatted")
	p.write("unseen", "")
	complete := w.End(t.Context())

	assert.False(t, complete)
	assert.False(t, p.Same(p.mark(), p.mark()))
	changed, complete := p.Changed(start)
	assert.False(t, complete)
	assert.Equal(t, "~a", p.summary(changed))
	assert.Empty(t, p.undo())
	assert.Equal(t, "one", p.read("a"))
	assert.Empty(t, p.warnings)
}

func TestWatchesThatOverlapRecordEachChangeOnce(t *testing.T) {
	p := newProject(t, Options{Commands: true})
	first, second := p.As(Author{Turn: "turn", Call: "1"}), p.As(Author{Turn: "turn", Call: "2"})
	start := p.Now()
	one, err := first.Watch(t.Context())
	require.NoError(t, err)
	p.write("a", "")
	two, err := second.Watch(t.Context())
	require.NoError(t, err)
	p.write("b", "")
	two.End(t.Context())
	p.write("c", "")
	p.edit("new/tool", "")
	one.End(t.Context())

	ones, _ := first.Changed(start)
	twos, _ := second.Changed(start)
	assert.Equal(t, []string{"+a +c", "+b"}, []string{p.summary(ones), p.summary(twos)})
	assert.Len(t, p.logged(), 4)
}

func TestAToolsEditBetweenTwoOfACommandsIsUndoneInOrder(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "a", "one")
	p.run(func() {
		p.write("a", "two")
		p.edit("a", "three")
		p.write("a", "four")
	})
	assert.Empty(t, p.undo())
	assert.Equal(t, "one", p.read("a"))
}

func TestAWriteThatFailedIsNoChange(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "a", "one")
	start := p.mark()
	refusing := p.As(Author{Turn: "turn", Editor: Editor{Write: func(context.Context, string, string) error { return errors.New("no") }}})
	for _, name := range []string{"a", "new/dir/b"} {
		require.Error(t, refusing.Write(t.Context(), p.path(name), []byte("two")))
	}

	assert.Empty(t, Compare(p.logged()))
	assert.True(t, p.Same(start, p.mark()))
	assert.Empty(t, p.Restore(t.Context(), p.logged(), Forward))
	assert.NoDirExists(t, p.path("new"))
}

func TestTheNextSessionReadsTheSavedStateAheadAndStillSeesLaterChanges(t *testing.T) {
	first := newProject(t, Options{Commands: true, Dir: tempDir(t)}, "a", "one", "b", "one")
	first.run(func() {})
	first.Close()

	next := newProject(t, Options{Commands: true, Dir: first.options.Dir, Cwd: first.dir, Session: "next"})
	next.prepare(t.Context())
	assert.False(t, next.record.claim.exists(), "reading ahead writes nothing")
	next.write("a", "the user's")
	next.run(func() {
		assert.True(t, next.Watching())
		next.remove("a")
		next.remove("b")
	})
	assert.False(t, next.Watching())
	require.Empty(t, next.undo())
	assert.Equal(t, "the user's one", next.read("a")+" "+next.read("b"))
}
