package acp

import (
	"sync"

	"github.com/acpagent/acp-agent/internal/stack"
)

// queues runs work in order within each key, and concurrently between keys. The zero value is ready.
type queues struct {
	workers sync.WaitGroup

	mu      sync.Mutex
	waiting map[string][]func() // has a key while its queue is busy
}

// run never blocks.
func (q *queues) run(key string, work func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if queue, busy := q.waiting[key]; busy {
		q.waiting[key] = append(queue, work)
		return
	}
	if q.waiting == nil {
		q.waiting = make(map[string][]func())
	}
	q.waiting[key] = nil
	q.workers.Go(func() {
		stack.Grow()
		for ; work != nil; work = q.next(key) {
			work()
		}
	})
}

func (q *queues) next(key string) func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.waiting[key]
	if len(queue) == 0 {
		delete(q.waiting, key)
		return nil
	}
	q.waiting[key] = queue[1:]
	return queue[0]
}

// wait returns when all queues are idle. No run may come after it.
func (q *queues) wait() { q.workers.Wait() }
