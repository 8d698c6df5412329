// Package heavy lets the process do one piece of work at a time that may take hundreds of megabytes,
// such as decoding a large image. A limit on each input would otherwise be multiplied by the calls that run at once.
package heavy

import "context"

var turn = make(chan struct{}, 1)

// Begin waits until no other such work is under way. Unless it fails, the caller calls [End], and waits for no I/O before that.
func Begin(ctx context.Context) error {
	select {
	case turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// End lets the next begin.
func End() { <-turn }
