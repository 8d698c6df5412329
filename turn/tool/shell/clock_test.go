package shell

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheClockStandsStillWhileAnyPauseLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c clock
		var expired atomic.Bool
		early := c.pause()
		defer c.start(10*time.Second, func() { expired.Store(true) })()
		time.Sleep(time.Hour)
		early()
		time.Sleep(6 * time.Second)
		first := c.pause()
		second := c.pause()
		first()
		time.Sleep(time.Hour)
		second()
		time.Sleep(3 * time.Second)
		assert.False(t, expired.Load())
		time.Sleep(2 * time.Second)
		assert.True(t, expired.Load())
	})
}

func TestRefusedPortsAreReadFromEachProgramsWords(t *testing.T) {
	assert.Equal(t, []uint16{5432, 6379, 3000, 8080}, refusedPorts(`
psql: error: connection to server at "localhost" (::1), port 5432 failed: Connection refused
dial tcp [::1]:6379: connect: connection refused
Error: connect ECONNREFUSED 127.0.0.1:3000
curl: (7) Failed to connect to localhost port 8080 after 0 ms
listening on localhost:9000
dial tcp 10.0.0.1:22: connect: connection refused`))
}

func FuzzRefusedPorts(f *testing.F) {
	f.Add("ECONNREFUSED ::1:80 port 99999")
	f.Fuzz(func(t *testing.T, output string) { assert.LessOrEqual(t, len(refusedPorts(output)), maxPortsTried) })
}
