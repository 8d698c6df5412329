package hooks

import (
	"context"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/process"
	"github.com/acpagent/acp-agent/turn"
)

const (
	// maxOutput is how much of each stream is kept.
	maxOutput = 30_000
	// drainTime bounds the wait for a pipe that a process outside the tree still holds.
	drainTime = 2 * time.Second
)

type output struct {
	stdout, stderr string
	exit           history.Exit
}

// execute runs a shell command to its end, and then stops whatever it left running.
func execute(ctx context.Context, command, dir, stdin string, secrets turn.Secrets) (out output, err error) {
	var readers, writers [3]*os.File
	for i := range readers {
		if readers[i], writers[i], err = os.Pipe(); err != nil {
			return out, err
		}
		defer readers[i].Close()
		defer writers[i].Close()
	}
	spec := process.Spec{
		Path: "/bin/sh", Args: []string{"-c", command}, Env: secrets.Environ(), Dir: dir,
		Stdin: readers[0], Stdout: writers[1], Stderr: writers[2],
	}
	if runtime.GOOS == "windows" {
		spec.Path = "powershell.exe"
		spec.Args = []string{"-NoProfile", "-NonInteractive", "-Command", command}
	}
	tree, err := process.Start(spec)
	if err != nil {
		return out, err
	}
	closeAll(spec.Stdin, spec.Stdout, spec.Stderr)

	var streams sync.WaitGroup
	streams.Go(func() {
		_, _ = io.WriteString(writers[0], stdin) // a command need not read its input
		closeAll(writers[0])
	})
	streams.Go(func() { out.stdout = drain(readers[1], secrets) })
	streams.Go(func() { out.stderr = drain(readers[2], secrets) })
	select {
	case <-tree.Exited():
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	tree.Stop()
	defer time.AfterFunc(drainTime, func() { closeAll(writers[0], readers[1], readers[2]) }).Stop()
	streams.Wait()
	out.exit = tree.Exit()
	return out, err
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// drain reads to the end, so that the writer is never held up, and returns the start with its secrets blanked.
func drain(r io.Reader, secrets turn.Secrets) string {
	// A secret that the limit cuts can't be recognized, so more is read, and the end of that is dropped.
	const margin = 8 << 10
	var read strings.Builder
	_, _ = io.Copy(&read, io.LimitReader(r, maxOutput+margin))
	unread, _ := io.Copy(io.Discard, r)
	kept := secrets.Redact(strings.ToValidUTF8(read.String(), "\uFFFD"))
	limit := maxOutput
	if unread > 0 {
		limit = min(limit, max(len(kept)-margin, 0))
	} else if len(kept) <= limit {
		return kept
	}
	return clip.Head(kept, limit) + "\n[the rest of the hook's output was left out]"
}
