package workspace

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

// beside opens another session in the same directory.
func (p *project) beside() *project {
	return newProject(p.t, Options{Cwd: p.dir, Commands: true, Session: "other", Dir: p.options.Dir})
}

func TestWhatAnotherSessionWroteDuringAWatchIsSpared(t *testing.T) {
	met := 0
	p := newProject(t, Options{Commands: true, Neighbour: func() { met++ }}, "a", "one", "b", "one", "both", "one")
	other := p.beside()
	p.Project = p.As(Author{Turn: "turn", Call: "call"})
	changed := p.run(func() {
		other.edit("a", "theirs")
		other.edit("new/c", "theirs")
		other.edit("both", "theirs")
		p.write("b", "ours")
		p.write("both", "theirs and ours")
	})
	p.run(func() {})

	assert.Equal(t, "~b ~both", p.summary(changed))
	assert.Equal(t, []string{"both"}, p.undo())
	assert.Equal(t, []string{"theirs", "one", "theirs"}, []string{p.read("a"), p.read("b"), p.read("new/c")})
	assert.Equal(t, 1, met)
}

func TestWhatChangedOnlyDuringTheCheckIsLeft(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "edited", "one", "saved", "one")
	defer p.Work()()
	p.edit("edited", "two")
	p.Project = p.As(Author{Turn: "turn", Check: true})
	p.run(func() {
		p.write("edited", "formatted")
		p.write("saved", "the user's")
	})
	assert.Equal(t, []string{"saved"}, p.undo())
	assert.Equal(t, []string{"one", "the user's"}, []string{p.read("edited"), p.read("saved")})
}

func TestAJobOwnsItsChangesAndAServerOnlyItsFirst(t *testing.T) {
	for how, want := range map[JobEnding]string{JobFinished: "-db +early +late", JobStopped: "-db +early +late", JobServed: "-db"} {
		p := newProject(t, Options{Commands: true}, "db", "rows")
		done := p.Work()
		var job *Job
		p.run(func() { job = p.BeginJob() })
		p.remove("db")
		job.endWatch()
		p.write("early", "")
		p.mark()
		p.write("late", "")
		assert.Equal(t, want, p.summary(job.End(t.Context(), how)))
		done()
		assert.Empty(t, p.undo())
		assert.Equal(t, "rows", p.read("db"))
	}
}

func TestWhatChangedBesideAJobIsKeptAfterAKill(t *testing.T) {
	for killed, want := range map[bool]int{true: 1, false: 0} {
		p := newProject(t, Options{Commands: true, Dir: tempDir(t)}, "db", "rows")
		done := p.Work()
		var job *Job
		p.run(func() { job = p.BeginJob() })
		done()
		job.timer.Stop()
		if !killed {
			job.End(t.Context(), JobServed)
		}
		p.remove("db")
		p.Close()
		p.open()
		p.Recover(t.Context())

		assert.Empty(t, p.logged(), "it may be the user's doing")
		var saves []Save
		for _, event := range p.options.Log.Recent() {
			if event.Watched != nil {
				saves = append(saves, Saves(event.Watched.Beside)...)
			}
		}
		require.Len(t, saves, want)
		for _, save := range saves {
			_, err := p.PutBeside(t.Context(), save)
			require.NoError(t, err)
			assert.Equal(t, "rows", p.read("db.undone"))
		}
	}
}

func TestWhatIsSavedAfterATurnIsNotItsJobs(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "db", "rows")
	done := p.Work()
	var job *Job
	p.run(func() { job = p.BeginJob() })
	p.remove("db")
	done()
	p.write("saved", "the user's")
	job.End(t.Context(), JobStopped)
	assert.Equal(t, "-db", p.summary(Compare(p.logged())))
}

func TestACommandThatBeginsInAJobsFirstMomentsKeepsItsOwnChanges(t *testing.T) {
	p := newProject(t, Options{Commands: true})
	var job *Job
	p.run(func() { job = p.BeginJob() })
	p.Project = p.As(Author{Turn: "next"})
	assert.Equal(t, "+made", p.summary(p.run(func() {
		p.write("made", "")
		job.End(t.Context(), JobServed)
	})))
}

func TestWhatACancelledCommandDoesAsItCleansUpIsOnRecord(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "data", "rows")
	gone := make(chan struct{})
	p.run(func() { p.Linger(gone) })
	p.remove("data")

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.Error(t, p.Settle(ended), "it has not ended yet")
	close(gone)
	require.NoError(t, p.Settle(t.Context()))
	p.write("saved", "the user's")
	p.mark()
	assert.Equal(t, "-data", p.summary(Compare(p.logged())))
}

func TestAFileThatFoundNoRoomGivesWayOnceItHasACopy(t *testing.T) {
	p := newProject(t, Options{Commands: true, Dir: tempDir(t)}, "a", "the user's")
	p.run(func() { p.remove("a") })
	reopen := func(limit int64) {
		p.Close()
		p.open()
		p.record.useStore(limit)
	}
	reopen(1)
	p.run(func() { p.write("a", "made on a full disk") })
	assert.Equal(t, []string{"a"}, p.undo())
	assert.Equal(t, "made on a full disk", p.read("a"))

	reopen(maxStoreBytes)
	assert.Empty(t, p.undo())
	assert.Equal(t, "the user's", p.read("a"))
	p.Restore(t.Context(), p.logged(), Forward)
	assert.Equal(t, "made on a full disk", p.read("a"))
}

// fullStore is a log's store that refuses every write while it is full.
type fullStore struct {
	full   bool
	stored []history.Event
}

func (s *fullStore) Append(_ context.Context, events []history.Event) error {
	if s.full {
		return errors.New("disk full")
	}
	s.stored = append(s.stored, events...)
	return nil
}

func (s *fullStore) Close() error { return nil }

func TestAWatchIsCompleteThoughTheLogsStoreFilledDuringIt(t *testing.T) {
	p := newProject(t, Options{Commands: true, Dir: tempDir(t)}, "a", "one")
	store := &fullStore{}
	p.Close()
	p.options.Log = history.NewLog(store, nil)
	p.open()
	p.run(func() {
		p.write("a", "two")
		store.full = true
	})
	assert.Empty(t, p.warnings)

	store.full = false
	require.NoError(t, p.options.Log.Flush())
	assert.Len(t, store.stored, 1)
	assert.Empty(t, p.undo())
	assert.Equal(t, "one", p.read("a"))
}

func TestUndoKeepsWhatItReplacesThoughThatFoundNoRoom(t *testing.T) {
	p := newProject(t, Options{Commands: true, Dir: tempDir(t)}, "a", "one")
	p.mark()
	reopen := func(limit int64) {
		p.Close()
		p.open()
		p.record.useStore(limit)
	}
	reopen(1)
	p.run(func() { p.write("a", "saved on a full disk") })
	assert.Equal(t, []Outcome{{Path: p.path("a"), Fate: Failed, Reason: errNoRoom}}, p.Restore(t.Context(), p.logged(), Backward))

	reopen(maxStoreBytes)
	assert.Empty(t, p.undo())
	assert.Equal(t, "one", p.read("a"))
	p.Restore(t.Context(), p.logged(), Forward)
	assert.Equal(t, "saved on a full disk", p.read("a"))
}

func TestWhatHasNoCopyIsGuardedUntilReleased(t *testing.T) {
	p := newProject(t, Options{Commands: true}, "small", "1", "big", large(1))
	p.record.useStore(lookSpanBytes / 2)
	p.run(func() { p.write("made", large(2)) })
	assert.Equal(t, []string{p.path("big")}, p.Unkept())
	assert.Contains(t, p.policy(Sandboxed).ReadOnly, p.path("big"))
	p.Release(p.path("big"))
	assert.Empty(t, p.Unkept())
}
