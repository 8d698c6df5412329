package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/acptest"
	"github.com/acpagent/acp-agent/turn"
)

const (
	turns         = 15
	extraSessions = 5
	deltas        = 5000

	patience  = 2 * time.Minute
	exitLimit = 10 * time.Second
	// settling lets an agent finish with what the model has sent, so that it is idle when the clock starts.
	settling = 200 * time.Millisecond
)

// measure returns the medians of some runs, which share a home that one more start has warmed up.
func measure(a agent, runs int) (medians figures, err error) {
	root, err := os.MkdirTemp("", "acp-bench-")
	if err != nil {
		return medians, err
	}
	defer os.RemoveAll(root)
	home, project := filepath.Join(root, "home"), filepath.Join(root, "project")
	for _, dir := range []string{home, project} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return medians, err
		}
	}

	results := make([]figures, 1+runs)
	for i := range results {
		err := attempt(func(t acptest.T) {
			r := &trial{t: t, model: acptest.NewModel(), project: project, figures: &results[i]}
			r.launch(a, home)
			if i > 0 {
				r.converse()
				r.interrupt()
			}
			r.hangUp()
		})
		if err != nil {
			return medians, err
		}
	}
	for c := range medians {
		var values []float64
		for _, result := range results[1:] {
			values = append(values, result[c])
		}
		medians[c] = median(values)
	}
	return medians, nil
}

// trial is one life of one agent.
type trial struct {
	t       acptest.T
	model   *acptest.Model
	project string
	editor  *acptest.Editor
	session *acptest.Session
	figures *figures
}

func (r *trial) launch(a agent, home string) {
	const prompt = "BENCH-FIRST"
	cmd := a.command(r.model.Serve(r.t), home, r.project)
	start := time.Now()
	r.editor = acptest.Launch(r.t, cmd, &acptest.Options{Timeout: patience, Permission: acptest.AllowOnce})
	r.session = r.editor.NewSession(r.project)
	r.figures[ready] = millisecondsSince(start)

	first := r.session.Start(prompt)
	r.editor.Await("the first text", func() bool { return strings.Contains(r.session.Text(), "ok") || first.Ended() })
	r.figures[firstText] = millisecondsSince(start)
	first.Wait()
	if !strings.Contains(r.session.Text(), "ok") {
		r.t.Fatalf("the answer was %q, and not the model's", r.session.Text())
	}
	r.figures[memory] = r.family().megabytes()

	i := slices.IndexFunc(r.model.Requests(), func(request turn.Request) bool { return answers(request, prompt) })
	if i < 0 {
		r.t.Fatalf("no model request had both the prompt and tools")
	}
	r.figures[firstRequest] = float64(len(r.model.HTTPRequests()[i].Body)) / 1024
}

func (r *trial) converse() {
	times := make([]float64, turns)
	for i := range times {
		times[i] = timed(func() { r.session.Start("Again.").Wait() })
	}
	r.figures[oneTurn] = median(times)

	var fresh *acptest.Session
	before := r.family().megabytes()
	for range extraSessions {
		fresh = r.editor.NewSession(r.project)
		fresh.Start("Hello.").Wait()
	}
	r.figures[sessionMemory] = max(0, r.family().megabytes()-before) / extraSessions

	r.figures[oneCommand] = r.timeCommands(fresh)

	r.script("BENCH-STREAM", acptest.Say(slices.Repeat([]string{"word "}, deltas)...))
	r.figures[longAnswer] = timed(func() { fresh.Start("BENCH-STREAM").Wait() })
	if strings.Count(fresh.Text(), "word") != deltas {
		r.figures[longAnswer] = math.NaN()
	}
}

func (r *trial) interrupt() {
	stalled := r.stall("BENCH-CANCEL")
	r.figures[cancel] = timed(func() {
		r.session.Cancel()
		_, _ = stalled.Result() // some agents answer a cancelled prompt with an error
	})
	r.stall("BENCH-EXIT")
}

// hangUp times the agent's exit, and ends whatever of it overstays.
func (r *trial) hangUp() {
	family := r.family()
	start := time.Now()
	defer time.AfterFunc(exitLimit, family.kill).Stop()
	_ = r.editor.HangUp() // the exit status is not what is measured
	for family.alive() && time.Since(start) < patience {
		time.Sleep(100 * time.Microsecond)
	}
	r.figures[exit] = millisecondsSince(start)
	if time.Since(start) >= exitLimit {
		r.figures[exit] = math.Inf(1)
	}
}

// stall starts a turn whose answer begins and never ends.
func (r *trial) stall(prompt string) *acptest.Turn {
	asked := r.script(prompt, acptest.Reply(acptest.Say("Well, "), acptest.Stall(nil)))
	running := r.session.Start(prompt)
	select {
	case <-asked:
	case <-time.After(patience):
		r.t.Fatalf("the model was never asked to answer %s", prompt)
	}
	time.Sleep(settling)
	return running
}

// script sets the answer to a prompt, and returns a channel that is closed when the model is asked for it.
func (r *trial) script(prompt string, step acptest.Step) <-chan struct{} {
	asked := make(chan struct{})
	announce := sync.OnceFunc(func() { close(asked) })
	r.model.SetDefault(acptest.Func(func(request turn.Request) acptest.Step {
		if !answers(request, prompt) {
			return acptest.Say("ok")
		}
		announce()
		return step
	}))
	return asked
}

// answers tells the request for a prompt's answer from side requests, such as for a title, which offer no tools.
func answers(request turn.Request, prompt string) bool {
	for _, message := range request.Messages {
		if strings.Contains(message.Text(), prompt) {
			return len(request.Tools) > 0
		}
	}
	return false
}

func (r *trial) family() family { return familyOf(r.editor.Process().Pid) }

func timed(action func()) float64 {
	start := time.Now()
	action()
	return millisecondsSince(start)
}

func millisecondsSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

// median is NaN if any value is, so that one bad run can't hide.
func median(values []float64) float64 {
	if slices.ContainsFunc(values, math.IsNaN) {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
