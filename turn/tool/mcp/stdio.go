package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/acpagent/acp-agent/internal/process"
	"github.com/acpagent/acp-agent/turn"
)

const (
	maxMessageBytes = 32 << 20
	stderrBytes     = 16 << 10
)

// processLink is a server that runs as a child process.
type processLink struct {
	tree                  *process.Tree
	stdin, stdout, stderr *os.File
	output                tail
	watchers              sync.WaitGroup
	stopping              sync.Once
}

func startProcess(config turn.MCPServer, dir string, env []string) (link, error) {
	if config.Command == "" {
		return nil, errors.New("it has no command")
	}
	for _, variable := range config.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	l := &processLink{}
	spec := process.Spec{Path: config.Command, Args: config.Args, Env: env, Dir: dir}
	var inErr, outErr, errErr error
	spec.Stdin, l.stdin, inErr = os.Pipe()
	l.stdout, spec.Stdout, outErr = os.Pipe()
	l.stderr, spec.Stderr, errErr = os.Pipe()
	defer closeFiles(spec.Stdin, spec.Stdout, spec.Stderr)
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		l.tree, err = process.Start(spec)
	}
	if err != nil {
		closeFiles(l.stdin, l.stdout, l.stderr)
		return nil, err
	}
	l.watchers.Go(func() { _, _ = io.Copy(&l.output, l.stderr) })
	l.watchers.Go(func() {
		// A child of a dead server may hold its output open, which would hide the death.
		<-l.tree.Exited()
		l.tree.Stop()
	})
	return l, nil
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func (l *processLink) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: io.NopCloser(newMessageReader(l.stdout)), Writer: l.stdin, MaxLineLength: -1}
}

func (l *processLink) stop() {
	l.stopping.Do(func() {
		l.stdin.Close()
		select {
		case <-l.tree.Exited():
		case <-time.After(goodbyeTime):
		}
		l.tree.Stop()
		l.stdout.Close()
		cutOff := time.AfterFunc(goodbyeTime, func() { l.stderr.Close() })
		l.watchers.Wait()
		cutOff.Stop()
		l.stderr.Close()
	})
}

func (l *processLink) remains() (ending, output string) {
	exit := l.tree.Exit()
	if exit.Signal != "" {
		return "it was ended by " + exit.Signal, string(l.output)
	}
	return fmt.Sprintf("it exited with code %d", exit.Code), string(l.output)
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	if extra := len(*t) - stderrBytes; extra > 0 {
		*t = append((*t)[:0], (*t)[extra:]...)
	}
	return len(p), nil
}

// messageReader passes on only the lines that are JSON-RPC. Servers do print
// banners and logs on stdout, and one such line would end the connection.
type messageReader struct {
	lines   *bufio.Scanner
	pending bytes.Buffer
}

func newMessageReader(r io.Reader) *messageReader {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxMessageBytes)
	return &messageReader{lines: lines}
}

func (r *messageReader) Read(p []byte) (int, error) {
	for r.pending.Len() == 0 {
		if !r.lines.Scan() {
			return 0, r.end()
		}
		line := bytes.TrimSpace(bytes.TrimPrefix(r.lines.Bytes(), []byte("\uFEFF")))
		var envelope struct {
			Version string `json:"jsonrpc"`
		}
		if json.Unmarshal(line, &envelope) == nil && envelope.Version == "2.0" {
			r.pending.Write(line)
			r.pending.WriteByte('\n')
		}
	}
	return r.pending.Read(p)
}

func (r *messageReader) end() error {
	if errors.Is(r.lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("it sent a message of over %d MiB", maxMessageBytes>>20)
	}
	return io.EOF
}
