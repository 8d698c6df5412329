package acp

import "sync"

// lanes runs work in order within each key, and concurrently between keys. The zero value is ready.
type lanes struct {
	workers sync.WaitGroup

	mu      sync.Mutex
	waiting map[string][]func() // has a key while its lane is busy
}

// run never blocks.
func (l *lanes) run(key string, work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if queue, busy := l.waiting[key]; busy {
		l.waiting[key] = append(queue, work)
		return
	}
	if l.waiting == nil {
		l.waiting = make(map[string][]func())
	}
	l.waiting[key] = nil
	l.workers.Go(func() {
		for ; work != nil; work = l.next(key) {
			work()
		}
	})
}

func (l *lanes) next(key string) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	queue := l.waiting[key]
	if len(queue) == 0 {
		delete(l.waiting, key)
		return nil
	}
	l.waiting[key] = queue[1:]
	return queue[0]
}

// wait returns when all lanes are idle. No run may come after it.
func (l *lanes) wait() { l.workers.Wait() }
