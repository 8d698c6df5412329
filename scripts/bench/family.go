package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// family is a process and its descendants. Without Linux's /proc it is the process alone, and its memory is unknown.
type family []process

type process struct {
	pid, parent int
	// started tells the process from a later one with the same id.
	started string
}

// inspect returns false for a process that has ended.
func inspect(pid int) (process, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The fields follow the command's name, which is in brackets and may hold anything.
	const state, parent, started = 0, 1, 19
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= started || fields[state] == "Z" {
		return process{pid: pid}, false
	}
	parentID, _ := strconv.Atoi(fields[parent])
	return process{pid, parentID, fields[started]}, true
}

func familyOf(pid int) family {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := inspect(id); ok {
				children[p.parent] = append(children[p.parent], p)
			}
		}
	}
	root, _ := inspect(pid)
	f := family{root}
	for i := 0; i < len(f); i++ {
		f = append(f, children[f[i].pid]...)
	}
	return f
}

func (p process) alive() bool {
	now, ok := inspect(p.pid)
	return ok && now.started == p.started
}

func (f family) alive() bool { return slices.ContainsFunc(f, process.alive) }

func (f family) kill() {
	for _, p := range f {
		if p.alive() {
			if handle, err := os.FindProcess(p.pid); err == nil {
				_ = handle.Kill() // it may have ended meanwhile
			}
		}
	}
}

// megabytes sums the proportional set sizes, which count a shared page once.
func (f family) megabytes() float64 {
	var total float64
	for _, p := range f {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.pid))
		_, rest, _ := strings.Cut(string(rollup), "\nPss:")
		var kilobytes float64
		if _, err := fmt.Sscan(rest, &kilobytes); err == nil {
			total += kilobytes / 1024
		}
	}
	if total == 0 {
		return math.NaN()
	}
	return total
}
