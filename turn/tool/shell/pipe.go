package shell

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/turn/workspace"
)

const (
	// Most commands print less than firstReadBytes, and never need the larger buffer.
	firstReadBytes = 4 << 10
	readBytes      = 64 << 10
	// drainLimit matters only if a command reads its own output, and so takes the mark.
	drainLimit = 5 * time.Second
)

// pipe carries a command's output to a sink.
//
// Its end can't show that the output is whole, since a process that the command
// left behind may hold it open for ever. So drain sends a mark through it instead.
type pipe struct {
	reader, writer *os.File
	sink           io.Writer // never fails
	mark           []byte

	draining sync.Mutex // one mark at a time
	marked   chan struct{}
	done     chan struct{}
}

func openPipe(sink io.Writer) (*pipe, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p := &pipe{
		reader: reader, writer: writer, sink: sink, mark: []byte("\xff" + rand.Text()),
		marked: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		defer close(p.done)
		p.copy(reader)
	}()
	return p, nil
}

func (p *pipe) connect(shell *workspace.Command) { shell.Stdout, shell.Stderr = p.writer, p.writer }

// copy passes all but the marks to the sink, until source ends.
func (p *pipe) copy(source io.Reader) {
	buffer := make([]byte, firstReadBytes)
	held := 0
	for {
		n, err := source.Read(buffer[held:])
		data := buffer[:held+n]
		if before, after, found := bytes.Cut(data, p.mark); found {
			_, _ = p.sink.Write(before)
			data = after
			select {
			case p.marked <- struct{}{}:
			default:
			}
		}
		// The last bytes may be the start of a mark. Its first byte is in no UTF-8 text, so text is never held.
		end := len(data)
		last := data[max(end-len(p.mark), 0):]
		if i := bytes.LastIndexByte(last, p.mark[0]); i >= 0 && err == nil && bytes.HasPrefix(p.mark, last[i:]) {
			end -= len(last) - i
		}
		_, _ = p.sink.Write(data[:end])
		if len(data) == firstReadBytes && len(buffer) < readBytes {
			buffer = make([]byte, readBytes)
		}
		held = copy(buffer, data[end:])
		if err != nil {
			return
		}
	}
}

// drain returns when all that was written before the call has reached the sink.
func (p *pipe) drain() {
	p.draining.Lock()
	defer p.draining.Unlock()
	if _, err := p.writer.Write(p.mark); err != nil {
		return // closed, and so drained
	}
	select {
	case <-p.marked:
	case <-p.done:
	case <-time.After(drainLimit):
	}
}

func (p *pipe) close() {
	p.drain()
	p.writer.Close()
	p.reader.Close()
	<-p.done
}
