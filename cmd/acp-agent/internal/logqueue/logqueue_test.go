package logqueue_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/logqueue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLinesThatFindNoRoomAreCountedInTheirPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		log := logqueue.New(pipe)
		fmt.Fprintln(log, "first")
		synctest.Wait() // that write is now blocked
		line := strings.Repeat("x", 999) + "\n"
		for range 1100 {
			fmt.Fprint(log, line)
		}
		fmt.Fprintln(log, "short, but after the gap")
		log.Flush(time.Second) // it gives up

		read := make(chan []byte)
		go func() {
			all, _ := io.ReadAll(reader)
			read <- all
		}()
		log.Flush(time.Second)
		fmt.Fprintln(log, "last")
		log.Flush(time.Second)
		require.NoError(t, pipe.Close())

		rest, ok := strings.CutPrefix(string(<-read), "first\n"+strings.Repeat(line, 1048))
		require.True(t, ok)
		assert.Equal(t, "level=WARN msg=\"log lines were dropped, since stderr was not read\" count=53\nlast\n", rest)
	})
}
