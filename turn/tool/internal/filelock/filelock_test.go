package filelock_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acpagent/acp-agent/turn/tool/internal/filelock"
)

var errRan = errors.New("the change ran")

func change() error { return errRan }

func TestAWaiterGivesUpWhenCancelledOrOutOfPatience(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		require.NoError(t, filelock.Do(t.Context(), dir, func() error {
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			require.ErrorIs(t, filelock.Do(brief, dir, change), context.DeadlineExceeded)
			require.ErrorContains(t, filelock.Do(t.Context(), dir, change), "another agent has held")
			return nil
		}))
	})
}

func TestAFailedChangeFreesTheLock(t *testing.T) {
	dir := t.TempDir()
	require.ErrorIs(t, filelock.Do(t.Context(), dir, change), errRan)
	require.ErrorIs(t, filelock.Do(t.Context(), dir, change), errRan)
}

func TestACancelledWriterMakesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, filelock.Do(ctx, dir, change), context.Canceled)
	require.NoDirExists(t, dir)
}
