package turn

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/acpagent/acp-agent/internal/atomicfile"
	"github.com/acpagent/acp-agent/internal/paths"
	"github.com/acpagent/acp-agent/internal/text"
)

const (
	defaultCheckTimeout = 30 * time.Minute
	maxCheckBytes       = 16 << 10
)

// Check names the shell command that must pass before a turn that changed files is done.
// The agent runs it with its tool run_command, unasked unless a rule denies it.
//
// The first of these decides: what [Engine.SetCheck] was given in the session, Command, what is saved in Dir, Default.
type Check struct {
	Command, Default string
	// Dir, if set, is where [Engine.SetCheck] saves the command of each working directory.
	Dir string
	// Timeout is how long the command may take. Zero means 30 minutes.
	Timeout time.Duration

	_ [0]func() // room for options that can't be compared
}

// For returns the check that a new session in cwd has, which is empty if it has none.
func (c Check) For(cwd string) (string, error) {
	if c.Command != "" || c.Dir == "" {
		return strings.TrimSpace(cmp.Or(c.Command, c.Default)), nil
	}
	saved, _, err := text.ReadSaved(c.file(cwd))
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return strings.TrimSpace(c.Default), nil
	case err != nil:
		return "", fmt.Errorf("reading the project's check: %w", err)
	}
	return strings.TrimSpace(saved), nil
}

func (c Check) file(cwd string) string {
	resolved, _ := paths.Resolve("", cwd) // no session opens in a loop of links
	return filepath.Join(c.Dir, paths.Key(resolved))
}

// checker knows a session's check, and the files on which it last passed.
type checker struct {
	Check
	cwd string

	mu     sync.Mutex
	chosen *string
	passed passedCheck
}

// passedCheck is a command, and the fingerprint of the files that it passed on.
type passedCheck struct{ command, files string }

func newChecker(check Check, cwd string) *checker {
	check.Timeout = cmp.Or(max(check.Timeout, 0), defaultCheckTimeout)
	return &checker{Check: check, cwd: cwd}
}

// Check returns the session's check, which is empty if it has none.
func (e *Engine) Check() (string, error) {
	c := e.checker
	c.mu.Lock()
	chosen := c.chosen
	c.mu.Unlock()
	if chosen != nil {
		return *chosen, nil
	}
	return c.For(c.cwd)
}

// SetCheck changes the session's check from its next turn on, as /check does, to none if command is empty.
// It reports whether later sessions in this directory will have it too, which takes a [Check.Dir] and no [Check.Command].
func (e *Engine) SetCheck(command string) (lasting bool, err error) {
	if len(command) > maxCheckBytes || strings.ContainsRune(command, 0) {
		return false, fmt.Errorf("a check has at most %d bytes, and no NUL", maxCheckBytes)
	}
	c := e.checker
	if c.Dir != "" {
		err := os.MkdirAll(c.Dir, 0o700)
		if err == nil {
			err = atomicfile.Write(c.file(c.cwd), []byte(command+"\n"), 0o600)
		}
		if err != nil {
			return false, fmt.Errorf("saving the check: %w", err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.chosen = &command
	return c.Dir != "" && c.Command == "", nil
}

func (c *checker) lastPassed() passedCheck {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.passed
}

func (c *checker) setPassed(passed passedCheck) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passed = passed
}
