package tree

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn/workspace/internal/store"
)

func TestACommandIsCreditedWithItsOwnChangesAlone(t *testing.T) {
	p := newProject(t, Options{}, "a", "one\n", "d/b", "two", "same", "x", "users", "1")
	assert.Empty(t, p.run(func() {}))
	p.write("users", "2")
	p.write("a", "mine\n")

	changes := p.run(func() {
		p.write("a", "ours\n")
		p.write("same", "x")
		p.write("new/c", "")
		p.remove("d")
	})

	assert.Equal(t, "~a -d/ -d/b +new/ +new/c", p.summary(changes))
	assert.Equal(t, "mine\n", p.content(changes[0].Old))
}

func TestAChangeThatLeavesTheStampAsItWasIsSeenIfTheStampWasRecent(t *testing.T) {
	p := newProject(t, Options{}, "a", "one")
	changes := p.run(func() {
		p.write("a", "two")
		// This is what a coarse clock does.
		file := p.tree.top.children[0].children[0]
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

func TestAllIsWatchedButIgnoredDirectoriesThatAreRebuiltOrTooLarge(t *testing.T) {
	p := newProject(t, Options{IgnoredFiles: 3}, ".gitignore", ".env\ndata/\nhuge/\nnode_modules/\n",
		".env", "1", "data/a", "1", "huge/a", "1", "huge/b", "1", "huge/c", "1", "node_modules/a", "1", ".git/config", "")
	changes := p.run(func() {
		for _, name := range []string{".env", "data/a", "huge/a", ".git/config", ".git/index.lock", ".pytest_cache/a"} {
			p.write(name, "2")
		}
		p.write(".pytest_cache/.gitignore", "*\n")
		p.remove("node_modules")
	})
	assert.Equal(t, "~.env ~.git/config ~data/a -node_modules/!", p.summary(changes))
	assert.Equal(t, "-huge/", p.summary(p.tree.Unkept()))
}

func TestACommandThatChangesThePatternsDidNotCreateWhatTheyUncover(t *testing.T) {
	p := newProject(t, Options{}, ".gitignore", "node_modules/\n", "node_modules/a", "1", "src/a", "1")
	changes := p.run(func() { p.write(".gitignore", "src/\n") })
	assert.Equal(t, "~.gitignore", p.summary(changes))

	changes = p.run(func() {
		p.write("node_modules/a", "2")
		p.remove("src")
	})
	assert.Equal(t, "~node_modules/a -src/ -src/a", p.summary(changes))
}

func TestSkippedPathsAreLeftOutAndARootInsideAnotherCountsOnce(t *testing.T) {
	p := newProject(t, Options{}, "inner/a", "1", "data/a", "1")
	p.options.Roots = append(p.options.Roots, p.path("inner"))
	p.options.Skip = func() []string { return []string{p.path("data")} }
	p.open(1 << 30)
	changes := p.run(func() {
		p.write("inner/a", "2")
		p.write("data/a", "2")
	})
	assert.Equal(t, "~inner/a", p.summary(changes))
}

func TestFilesPastALimitAreNeverTakenBack(t *testing.T) {
	p := newProject(t, Options{FileBytes: 10}, "big", "0123456789+", "medium", "0123456789", "small", "012")
	p.open(12)
	require.NoError(t, p.tree.Cover(t.Context(), store.Sum{}))
	assert.Equal(t, "-big -medium", p.summary(p.tree.Unkept()))
	changes := p.run(func() {
		p.remove("medium")
		p.remove("small")
		p.remove("big")
		p.write("new", "0123456789++")
	})
	assert.Equal(t, "-big! -medium! +new! -small", p.summary(changes))
}

func TestAProjectOfTooManyFilesIsRefused(t *testing.T) {
	p := newProject(t, Options{Files: 3}, "a", "", "b", "", "c", "")
	err := p.tree.Cover(t.Context(), store.Sum{})
	require.ErrorIs(t, err, ErrTooManyFiles)
	assert.False(t, p.tree.Covers())
}

func TestACancelledFirstCopyIsMadeAgain(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	p := newProject(t, Options{Skip: func() []string { cancel(); return nil }}, "a", "1")
	err := p.tree.Cover(ctx, store.Sum{})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "-a", p.summary(p.run(func() { p.remove("a") })))
}

func TestWhatALookHasReportedIsNotReportedAgain(t *testing.T) {
	p := newProject(t, Options{}, ".gitignore", "out/\n", "a", "one", "b", "one", "out/c", "one", "out/CACHEDIR.TAG", "")
	look := func(name string) string {
		_, changes := p.tree.Look(p.path(name))
		return p.summary(changes)
	}
	changes := p.run(func() {
		for _, name := range []string{"a", "b", "new/d"} {
			p.write(name, "two")
		}
		assert.Equal(t, []string{"~a", "~b", "+new/", "+new/d", ""}, []string{look("a"), look("b"), look("new"), look("new/d"), look("out/c")})
		p.write("b", "three")
		p.write("out/c", "three")
	})
	require.Equal(t, "~b ~out/c", p.summary(changes))
	assert.Equal(t, "two", p.content(changes[0].Old))
}

func TestASavedTreeIsAsGoodAsTheOneInMemory(t *testing.T) {
	p := newProject(t, Options{}, "a", "one", "d/e/b", "one", "d/gone", "one")
	p.run(func() {})
	_, err := p.tree.Save()
	require.NoError(t, err)
	p.run(func() {
		p.write("d/e/b", "two")
		p.remove("d/gone")
	})
	saved, err := p.tree.Save()
	require.NoError(t, err)
	require.NoError(t, p.contents.Collect(func(keep func(store.Sum)) error {
		KeepSaved(p.contents, saved, keep)
		return nil
	}))

	p.tree = New(p.contents, p.options)
	require.NoError(t, p.tree.Load(saved))
	p.remove("d")
	changes := p.scan(time.Now())
	require.Equal(t, "-d/ -d/e/ -d/e/b", p.summary(changes))
	assert.Equal(t, "two", p.content(changes[2].Old))
}

func TestAPreloadedTreeIsNotTrustedOnceTheStoreHasLostSomething(t *testing.T) {
	p := newProject(t, Options{}, "a", "one")
	p.contents = store.New(t.TempDir(), 1<<30)
	require.NoError(t, p.contents.Acquire(t.Context()))
	defer p.contents.Release()
	p.tree = New(p.contents, p.options)
	p.run(func() {})
	p.tree.top.children[0].child("a").racy = false // as it is once the file is a moment old
	saved, err := p.tree.Save()
	require.NoError(t, err)
	content := p.tree.At(p.path("a")).Sum()

	p.tree = New(p.contents, p.options)
	require.NoError(t, p.tree.Preload(saved))
	assert.False(t, p.tree.Covers())
	require.NoError(t, p.contents.Collect(func(keep func(store.Sum)) error {
		KeepSaved(p.contents, saved, func(sum store.Sum) {
			if sum != content {
				keep(sum)
			}
		})
		return nil
	}))
	require.NoError(t, p.tree.Cover(t.Context(), saved))
	assert.Equal(t, "one", p.content(p.tree.At(p.path("a"))))
}

func FuzzSavedTree(f *testing.F) {
	index, err := os.ReadFile("../../testdata/format1-killed/index")
	require.NoError(f, err)
	f.Add(index)
	f.Fuzz(func(t *testing.T, data []byte) {
		p := newProject(t, Options{Roots: []string{"/tmp/project"}})
		sum, err := p.contents.AddBytes(data)
		require.NoError(t, err)
		if p.tree.Load(sum) == nil || p.tree.LoadFormat1(data, strings.NewReader("")) == nil {
			p.tree.top.walk("", func(path string, _ *node) { require.LessOrEqual(t, len(path), 2*len(data)) })
		}
	})
}
