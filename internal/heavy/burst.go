package heavy

import "sync/atomic"

var bursts atomic.Int32

// Burst marks work whose memory is about to be dropped, such as a private copy's lists of files or the contents of a large undo.
// A program that keeps its heap small needn't do so meanwhile: that would cost a third of the time, and save nothing that lasts.
func Burst() (end func()) {
	bursts.Add(1)
	return func() { bursts.Add(-1) }
}

// InBurst reports whether any such work is under way.
func InBurst() bool { return bursts.Load() > 0 }
