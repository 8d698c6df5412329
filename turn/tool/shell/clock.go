package shell

import (
	"sync"
	"time"
)

// clock measures a command's time limit, which stands still while the command waits for the user.
// Its zero value is ready to use, and its methods may be called concurrently.
type clock struct {
	mu     sync.Mutex
	expire func() // nil until the clock starts, and once it has stopped
	left   time.Duration
	pauses int
	timer  *time.Timer // set while time runs
	since  time.Time
}

// start has expire called once the limit has run out, unless stop is called first.
func (c *clock) start(limit time.Duration, expire func()) (stop func()) {
	c.change(func() {
		c.left = limit
		c.expire = expire
	})
	return func() { c.change(func() { c.expire = nil }) }
}

// pause holds the time until resume is called. Pauses may overlap, and may begin before the clock starts.
func (c *clock) pause() (resume func()) {
	c.change(func() { c.pauses++ })
	return func() { c.change(func() { c.pauses-- }) }
}

// change is the one way to alter the clock: it settles the time so far, and then runs on if it should.
func (c *clock) change(alter func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
		c.left -= time.Since(c.since)
	}
	alter()
	if c.expire != nil && c.pauses == 0 {
		c.since = time.Now()
		c.timer = time.AfterFunc(c.left, c.expire)
	}
}
