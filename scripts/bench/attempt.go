package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/acptest"
)

// attempt runs code that was written for a test. Its error holds the fatal failure and acptest's log.
func attempt(body func(acptest.T)) error {
	var r reporter
	done := make(chan struct{})
	go func() {
		defer close(done)
		body(&r)
	}()
	<-done
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	if r.failed {
		return errors.New(r.log.String())
	}
	return nil
}

// reporter is the [acptest.T] of an attempt.
type reporter struct {
	cleanups []func()
	failed   bool
	log      strings.Builder
}

func (r *reporter) Helper()          {}
func (r *reporter) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }
func (r *reporter) Failed() bool     { return r.failed }

func (r *reporter) Logf(format string, args ...any) { fmt.Fprintf(&r.log, format+"\n", args...) }

// Errorf only warns: a stray line on an agent's stdout doesn't spoil its figures.
func (r *reporter) Errorf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (r *reporter) Fatalf(format string, args ...any) {
	r.failed = true
	r.Logf(format, args...)
	runtime.Goexit()
}
