// Package filelock lets one writer at a time, of any process, change a directory.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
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
	file, err := os.OpenFile(filepath.Join(dir, ".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := acquire(ctx, file); err != nil {
		return err
	}
	return errors.Join(change(), unlock(file))
}

// acquire polls, since a blocking lock can't be cancelled.
func acquire(ctx context.Context, file *os.File) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("another agent has held %s for %v", file.Name(), patience))
	defer cancel()
	for {
		if locked, err := tryLock(file); locked || err != nil {
			return err
		}
		select {
		case <-time.After(retryAfter):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
