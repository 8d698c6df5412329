package stack

import (
	"runtime/debug"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

//go:noinline
func descend(kilobytes int) byte {
	var frame [1 << 10]byte
	if kilobytes > 0 {
		frame[kilobytes] = descend(kilobytes - 1)
	}
	return frame[kilobytes/2]
}

// moves reports whether deep work on a new goroutine has its stack copied.
func moves(first func()) bool {
	moved := make(chan bool)
	go func() {
		first()
		var local byte
		before := uintptr(unsafe.Pointer(&local))
		descend(40)
		moved <- before != uintptr(unsafe.Pointer(&local))
	}()
	return <-moved
}

func TestDeepWorkFitsAfterGrow(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would shrink the stack again
	assert.True(t, moves(func() {}))
	assert.False(t, moves(Grow))
}
