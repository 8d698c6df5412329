// Package filelock lets one writer at a time, of any process, change a directory.
package filelock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	retryAfter = 5 * time.Millisecond
	// patience is far longer than any write, so it runs out only if the holder is suspended.
	patience = 30 * time.Second
)

// Do makes dir, for the user alone, and calls change while holding its lock.
// The system frees the lock of a process that dies.
func Do(ctx context.Context, dir string, change func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Over NFS, an exclusive lock needs a file that is open for writing.
	lock := flock.New(filepath.Join(dir, ".lock"), flock.SetFlag(os.O_RDWR|os.O_CREATE))
	waiting, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("another agent has held %s for %v", lock.Path(), patience))
	defer cancel()
	if _, err := lock.TryLockContext(waiting, retryAfter); err != nil {
		return cmp.Or(context.Cause(waiting), fmt.Errorf("locking %s: %w", lock.Path(), err))
	}
	return errors.Join(change(), lock.Unlock())
}
