// Package stack spares a goroutine that will go deep the cost of getting there.
//
// Go starts a stack small, and doubles it by copying. For each frame that it moves it reads the executable's tables,
// which lie far apart and are not in memory yet. That took a twentieth of a launch, and an eighth of the agent's memory.
package stack

// frameBytes leads to a stack of 64 KB, which the deepest work here fits in.
const frameBytes = 56 << 10

// This package imports nothing, so it comes before most others, and their init functions run on the same stack.
func init() { Grow() }

// Grow has the calling goroutine's stack copied now, while it has few frames. It touches none of the new room.
func Grow() { reserve(-1) }

// reserve needs its whole frame on entry, whether or not it comes to use it.
//
//go:noinline
func reserve(index int) byte {
	if index < 0 {
		return 0
	}
	var frame [frameBytes]byte
	return frame[index]
}
