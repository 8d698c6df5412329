package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/acpagent/acp-agent/internal/heavy"
)

// Go lets a heap double between collections. That is cheap and quick for a small one, but would double the memory
// of many sessions, or a long one. So a heap may double only up to smallBytes, and past that grows by leastPercent.
const (
	smallBytes      = 24 << 20
	leastPercent    = 10
	mostPercent     = 100
	burstPercent    = 200
	detachedPercent = 25
	// idleBytes is more than a heap holds that has no list of a large project's files.
	idleBytes = 3 << 20
)

// paceCollector sets that pace after each collection, unless the user has set GOGC.
//
// Of detached runs there may be many. A small heap that has once doubled stays scattered, and each processor scatters it
// further. So such a run gets little room from the start, and one processor until its heap shows that it has work for more.
func paceCollector(detached bool) {
	if os.Getenv("GOGC") != "" {
		return
	}
	p := &pace{percent: mostPercent, most: mostPercent}
	if detached {
		p = &pace{percent: detachedPercent, most: detachedPercent, processors: runtime.GOMAXPROCS(1)}
		debug.SetGCPercent(detachedPercent)
	}
	runtime.AddCleanup(new(*byte), (*pace).adjust, p)
}

type pace struct {
	percent, most int
	// processors, unless it is zero, is how many a large heap gets.
	processors int
}

// adjust runs after a collection, and arranges to run after the next.
func (p *pace) adjust() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	size := live[0].Value.Uint64()
	wanted := min(max(int(100*smallBytes/(size+1))-100, leastPercent), p.most)
	if size > idleBytes && heavy.InBurst() {
		wanted = burstPercent
	}
	if size > idleBytes && p.processors > 0 {
		runtime.GOMAXPROCS(p.processors)
		p.processors = 0
	}
	if wanted != p.percent {
		p.percent = wanted
		debug.SetGCPercent(wanted)
	}
	runtime.AddCleanup(new(*byte), (*pace).adjust, p)
}
