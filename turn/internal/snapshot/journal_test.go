package snapshot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// kill leaves the session's folder as SIGKILL would, and opens another recorder on it.
func (p *project) kill() {
	p.recorder.unfinished = true
	p.recorder.Close()
	p.open()
}

func (p *project) recover() (changes Changes, err error) {
	err = p.recorder.Recover(context.Background(), func(turn string, ended Ended) error {
		assert.Equal(p.t, "turn", turn)
		changes = ended.Changes
		return nil
	})
	return changes, err
}

// touchMarker says when the process was last alive.
func (p *project) touchMarker(when time.Time) {
	require.NoError(p.t, os.Chtimes(p.recorder.folder.path(markerName), when, when))
}

func filesIn(t *testing.T, dir string) []string {
	found, err := filepath.Glob(filepath.Join(dir, "*", "*"))
	require.NoError(t, err)
	for i := range found {
		found[i] = filepath.Base(found[i])
	}
	return found
}

func TestTheRecordOfAKilledCommandIsFinishedOnce(t *testing.T) {
	p := newProject(t, Options{Dir: tempDir(t)}, "a", "one", "d/b", "two", "earlier", "")
	p.run(func() { p.remove("earlier") })
	p.write("a", "mine")
	p.begin(&Changes{})
	p.write("a", "ours")
	p.remove("d")
	p.kill()
	p.touchMarker(time.Now())

	refused := errors.New("the store is full")
	require.ErrorIs(t, p.recorder.Recover(t.Context(), func(string, Ended) error { return refused }), refused)
	changes, err := p.recover()
	require.NoError(t, err)
	require.Equal(t, "~a -d/ -d/b", p.summary(changes))
	before, _ := changes.Files[0].Revert([]byte("ours"))
	assert.Equal(t, "mine", string(before))

	changes, err = p.recover()
	require.NoError(t, err)
	assert.Empty(t, changes.Files)
	assert.Empty(t, filesIn(t, p.options.Dir))
}

func TestWhatChangedAfterTheKillIsTheUsers(t *testing.T) {
	p := newProject(t, Options{Dir: tempDir(t)}, "a", "one")
	p.begin(&Changes{})
	p.kill()
	p.touchMarker(time.Now().Add(-time.Minute))
	p.write("a", "mine")
	p.write("b", "mine")

	changes, err := p.recover()
	require.NoError(t, err)
	assert.Equal(t, "~a! +b!", p.summary(changes))
}

func TestTheMarkerIsTouchedWhileACommandRuns(t *testing.T) {
	p := newProject(t, Options{Dir: tempDir(t)})
	p.run(func() {
		past := time.Now().Add(-time.Hour)
		p.touchMarker(past)
		assert.Eventually(t, func() bool {
			_, touched, _ := readMarker(p.recorder.folder.path(markerName))
			return touched.After(past.Add(time.Minute))
		}, 10*time.Second, 5*time.Millisecond)
	})
}

func TestCopiesThatAPowerCutDamagedAreNeverUsed(t *testing.T) {
	for _, name := range []string{indexName, copiesName} {
		p := newProject(t, Options{Dir: tempDir(t)}, "a", "one")
		p.begin(&Changes{})
		p.remove("a")
		p.kill()
		require.NoError(t, os.WriteFile(p.recorder.folder.path(name), make([]byte, 1000), 0o600))

		changes, err := p.recover()
		if name == indexName {
			assert.ErrorIs(t, err, errBadIndex)
		} else {
			assert.Equal(t, "-a!", p.summary(changes))
		}
	}
}

func TestOnlyKeptContentsOutliveASessionAndForgetRemovesThem(t *testing.T) {
	large := strings.Repeat("x", commandLogBytes+1)
	p := newProject(t, Options{Dir: tempDir(t)}, "large", large)
	ref := p.run(func() { p.remove("large") }).Files[0].BeforeRef
	p.recorder.Close()
	assert.Equal(t, []string{keptName}, filesIn(t, p.options.Dir))

	p.options.Session = "fork"
	p.open()
	kept, err := p.recorder.Kept(t.Context(), ref)
	require.NoError(t, err)
	assert.Len(t, kept, len(large))

	require.NoError(t, Forget(p.options.Dir, "session"))
	assert.Empty(t, filesIn(t, p.options.Dir))
}

func TestTheCopiesOfAKilledSessionAreSweptUnlessItNeedsThem(t *testing.T) {
	dir := tempDir(t)
	p := newProject(t, Options{Dir: dir}, "a", "one")
	for _, session := range []string{"busy", "idle", "alive", "new"} {
		p.options.Session = session
		p.open()
		command := p.begin(&Changes{})
		if session != "busy" {
			p.end(command)
		}
		if session == "busy" || session == "idle" {
			p.kill()
		}
	}
	for session, stays := range map[string]bool{"idle": false, "busy": true, "alive": true} {
		_, err := os.Stat(folderOf(dir, session).path(copiesName))
		assert.Equal(t, stays, err == nil, session)
	}
}

func FuzzIndexAndRef(f *testing.F) {
	root := appendRecord(nil, "/r", &version{stamp: stamp{mode: os.ModeDir}, watched: true})
	f.Add(appendRecord(appendRecord(root, "/r/a", &version{}), "/r/b", nil))
	f.Add([]byte("1/2/key"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if top, err := readIndex(data, []string{"/r"}); err == nil {
			top.walk("", func(_ string, n *node) { require.LessOrEqual(t, n.blob.length, int64(MaxFileBytes)) })
		}
		if b, key, err := parseRef(string(data)); err == nil {
			require.True(t, filepath.IsLocal(key) && b.offset >= 0 && b.length <= MaxFileBytes)
		}
	})
}
