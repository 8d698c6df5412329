package snapshot

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/history"
)

func TestACommandIsCreditedWithItsOwnChangesAlone(t *testing.T) {
	p := newProject(t, Options{}, "a", "one\n", "d/b", "two", "same", "x", "users", "1")
	assert.Empty(t, p.run(func() {}).Files)
	p.write("users", "2")
	p.write("a", "mine\n")

	changes := p.run(func() {
		p.write("a", "ours\n")
		p.write("same", "x")
		p.write("new/c", "")
		p.remove("d")
	})

	assert.Equal(t, "~a -d/ -d/b +new/ +new/c", p.summary(changes))
	before, ok := changes.Files[0].Revert([]byte("ours\n"))
	require.True(t, ok)
	assert.Equal(t, "mine\n", string(before))
	assert.Equal(t, history.Diff{Path: p.path("a"), Old: "mine\n", New: "ours\n"}, changes.Diffs[0])
}

func TestAChangeThatLeavesTheStampAsItWasIsSeenIfTheStampWasRecent(t *testing.T) {
	p := newProject(t, Options{}, "a", "one")
	changes := p.run(func() {
		p.write("a", "two")
		// This is what a coarse clock does.
		file := p.recorder.tree.children[0].children[0]
		file.stamp, _ = anywhere.stat(p.path("a"))
		file.racy = true
	})
	assert.Equal(t, "~a", p.summary(changes))
}

func TestAChangeOfKindIsADeletionAndACreation(t *testing.T) {
	p := newProject(t, Options{}, "a", "one", "d/b", "two")
	changes := p.run(func() {
		p.remove("a")
		p.remove("d")
		p.write("a/inner", "")
		p.write("d", "")
	})
	assert.Equal(t, "-a +a/ +a/inner -d/ +d -d/b", p.summary(changes))
}

func TestIgnoredFilesAreWatchedAndIgnoredDirectoriesAreNot(t *testing.T) {
	p := newProject(t, Options{}, ".gitignore", ".env\nbuild/\ncache/\nout/\n", ".env", "1", "build/a", "1", "out/a", "1", ".git/config", "")
	changes := p.run(func() {
		p.write(".env", "2")
		p.write("build/a", "2")
		p.write("cache/a", "2")
		p.write(".git/config", "2")
		p.remove("out")
	})
	assert.Equal(t, "~.env -out/!", p.summary(changes))
}

func TestACommandThatChangesThePatternsDidNotCreateWhatTheyUncover(t *testing.T) {
	p := newProject(t, Options{}, ".gitignore", "data/\n", "data/precious", "1", "src/a", "1")
	changes := p.run(func() {
		p.write(".gitignore", "src/\n")
		p.write("src/a", "2")
	})
	assert.Equal(t, "~.gitignore ~src/a", p.summary(changes))

	changes = p.run(func() {
		p.write("data/precious", "2")
		p.write("src/a", "3")
	})
	assert.Equal(t, "~data/precious", p.summary(changes))
}

func TestSkippedPathsAreLeftOutAndARootInsideAnotherCountsOnce(t *testing.T) {
	p := newProject(t, Options{}, "inner/a", "1", "data/a", "1")
	p.options.Roots = append(p.options.Roots, p.path("inner"))
	p.options.Skip = func() []string { return []string{p.path("data")} }
	p.open()
	changes := p.run(func() {
		p.write("inner/a", "2")
		p.write("data/a", "2")
	})
	assert.Equal(t, "~inner/a", p.summary(changes))
}

func TestALargeChangeIsKeptApartFromTheLog(t *testing.T) {
	large := strings.Repeat("x", commandLogBytes+1)
	p := newProject(t, Options{}, "large", large, "small", "one")
	changes := p.run(func() {
		p.remove("large")
		p.remove("small")
	})
	require.Equal(t, "-large -small", p.summary(changes))
	assert.Empty(t, changes.Files[0].Removed)
	assert.Equal(t, "one", string(changes.Files[1].Removed))
	kept, err := p.recorder.Kept(t.Context(), changes.Files[0].BeforeRef)
	require.NoError(t, err)
	assert.True(t, large == string(kept))
}

func TestFilesPastALimitAreToldOfOnceAndNeverTakenBack(t *testing.T) {
	var told []string
	p := newProject(t, Options{
		Limits:    Limits{FileBytes: 10, TotalBytes: 12},
		Uncovered: func(count int, _, reason string) { told = append(told, fmt.Sprint(count, " ", reason)) },
	}, "big", "0123456789+", "medium", "0123456789", "small", "012")
	changes := p.run(func() {
		p.remove("medium")
		p.remove("small")
		require.NoError(t, os.Rename(p.path("big"), p.path("renamed")))
	})
	assert.Equal(t, "-big! -medium! +renamed! -small", p.summary(changes))
	assert.Equal(t, []string{"2 it is too large to keep a copy of"}, told)
}

func TestOldVersionsMakeRoomForNewOnes(t *testing.T) {
	const size = 200 << 10
	p := newProject(t, Options{Limits: Limits{TotalBytes: 6 * size}})
	for i := range 12 {
		changes := p.run(func() { p.write("a", fmt.Sprint(i, strings.Repeat("x", size))) })
		require.Empty(t, changes.Files[0].Irreversible, "command %d", i)
	}
}

func TestAProjectOfTooManyFilesIsRefusedWithoutAnotherScan(t *testing.T) {
	p := newProject(t, Options{Limits: Limits{Files: 3}}, "a", "", "b", "", "c", "")
	for range 2 {
		_, err := p.recorder.Begin(t.Context(), "turn", nil)
		require.ErrorIs(t, err, ErrTooManyFiles)
		p.remove("c")
	}
}

func TestACancelledFirstCopyIsMadeAgain(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p := newProject(t, Options{Skip: func() []string { cancel(); return nil }}, "a", "1")
	_, err := p.recorder.Begin(ctx, "turn", nil)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "-a", p.summary(p.run(func() { p.remove("a") })))
}

func TestCommandsThatOverlapRecordEachChangeOnce(t *testing.T) {
	p := newProject(t, Options{})
	var first, second Changes
	one := p.begin(&first)
	p.write("a", "")
	two := p.begin(&second)
	p.write("b", "")
	p.end(two)
	p.write("c", "")
	p.end(one)
	assert.Equal(t, []string{"+a +c", "+b"}, []string{p.summary(first), p.summary(second)})
}

func TestWhatAFileToolWritesDuringACommandIsNotTheCommands(t *testing.T) {
	p := newProject(t, Options{}, "a", "one", "b", "one")
	edit := func(name, before, after string) {
		change := history.NewFileChange(p.path(name), []byte(before), []byte(after))
		change.Created = before == ""
		p.recorder.Note(change)
		p.write(name, after)
	}
	changes := p.run(func() {
		edit("a", "one", "two")
		edit("b", "one", "two")
		edit("c", "", "new")
		p.write("b", "three")
	})
	require.Equal(t, "~b", p.summary(changes))
	before, _ := changes.Files[0].Revert([]byte("three"))
	assert.Equal(t, "two", string(before))
}

func TestTheFingerprintFollowsContentAndNotTime(t *testing.T) {
	p := newProject(t, Options{}, "a", "one")
	fingerprint := func() string {
		sum, err := p.recorder.Fingerprint(t.Context())
		require.NoError(t, err)
		return sum
	}
	first := fingerprint()
	p.write("a", "two")
	assert.NotEqual(t, first, fingerprint())
	p.write("a", "one")
	assert.Equal(t, first, fingerprint())
}

func TestAMoveOfHeadIsReported(t *testing.T) {
	p := newProject(t, Options{}, ".git/HEAD", "ref: refs/heads/main\n", ".git/refs/heads/main", "aaaaaaaaaaaaaaaa\n")
	command := p.begin(&Changes{})
	p.write(".git/HEAD", "bbbbbbbbbbbbbbbb\n")
	assert.Equal(t, []history.HeadMove{{Repository: p.dir, From: "main at aaaaaaaaaa", To: "bbbbbbbbbb"}}, p.end(command))
}
