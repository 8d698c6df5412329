package workspace

import (
	"context"
	"slices"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn/workspace/internal/tree"
)

const (
	// firstMoments is how long a job is watched as a command is, unless its turn ends first.
	// Even a server may begin by changing files, as in "rm dev.db; npm start".
	firstMoments = 5 * time.Second
	// lastMoments is how far back from its end a job that has outlived its turn is taken to have changed files.
	// By then the user is at work again, and what they saved earlier must not be taken for the job's.
	lastMoments = 5 * time.Second
	// churnBytes is more than a person types into an ignored file such as .env. A larger one is a server's log or
	// database, and a version of that for each command would fill the store.
	churnBytes = 1 << 20
)

// JobEnding is how a [Job] has ended, which says how much of what changed beside it is its work.
type JobEnding int

const (
	// JobServed is a server that was stopped. It ran beside the user's own work, and has only its first moments.
	JobServed JobEnding = iota
	// JobStopped is work that was cut short. It also has what changed during its turn.
	JobStopped
	// JobFinished ended by itself. If that was after its turn, it also has its last moments.
	JobFinished
)

// Job is a command that goes on in the background. It can't be watched for all its life, since a server runs for hours
// beside the user's own work. Only its end tells whether it was started to get something done, which belongs to its turn.
type Job struct {
	project *Project
	began   State
	// watched is set if its call was. A command that only looks is not, and nothing is its work.
	watched bool
	// endWatch ends the first moments, and timer calls it in time.
	endWatch func()
	timer    *time.Timer
	// since is the state from which on its changes have not been reported. The record's mu guards it.
	since State
	// kept has the paths that [record.enterUnowned] has put on record for it. The record's busy guards it.
	kept map[string]bool
}

// BeginJob is called when a command of the project's author goes on in the background. The caller must end the job.
func (p *Project) BeginJob() *Job {
	j := &Job{project: p, since: p.Now(), began: p.Now(), kept: make(map[string]bool)}
	j.endWatch, j.watched = p.prolongWatch()
	j.timer = time.AfterFunc(firstMoments, j.endWatch)
	if j.watched {
		p.record.mu.Lock()
		defer p.record.mu.Unlock()
		p.record.jobs = append(p.record.jobs, j)
	}
	return j
}

// End puts the job's changes on record, and returns them. It can't be cancelled, since a stopped job still owes its record.
func (j *Job) End(ctx context.Context, how JobEnding) Diff {
	p, r := j.project, j.project.record
	ctx = context.WithoutCancel(ctx)
	j.timer.Stop()
	j.endWatch()
	_ = r.busy.Acquire(ctx, 1) // only a context can make it fail
	defer r.busy.Release(1)
	if j.watched && p.Now().whole {
		_ = r.withStore(ctx, func() error { return j.record(ctx, how) }) // if it fails, undo still names the job
	}
	r.mu.Lock()
	r.jobs = slices.DeleteFunc(r.jobs, func(other *Job) bool { return other == j })
	since := j.since
	r.mu.Unlock()
	r.leaveBoardIfIdle()
	if j.watched && p.Now().whole {
		_ = r.withStore(ctx, func() error { // or a later process would take the job for killed, which only names more files
			r.save()
			return nil
		})
	}
	changed, _ := p.Changed(since)
	return changed
}

// record takes a last look, and enters what the job has changed since its first moments. It runs inside withStore.
func (j *Job) record(ctx context.Context, how JobEnding) error {
	r, author := j.project.record, j.project.author
	if how == JobServed {
		return r.catchUp(ctx, r.tree.CatchUp)
	}
	if err := r.enterDescribed(author, j.found()); err != nil {
		return err
	}
	turn, goesOn := r.turnOf(author)
	switch n := len(r.watches); {
	case n > 0:
		return r.creditTo(ctx, r.watches[n-1].author)
	case goesOn:
		return r.creditTo(ctx, author)
	case how == JobStopped: // as by the end of the session, just before which the user tends to save
		return r.catchUp(ctx, r.tree.CatchUp)
	}

	found, err := r.tree.Scan(ctx, turn.began, time.Time{})
	var late, others []tree.Change
	for _, c := range r.withoutOthers(found) {
		if r.tree.ChangedSince(c, time.Now().Add(-lastMoments)) {
			late = append(late, c)
		} else {
			others = append(others, c)
		}
	}
	r.enterUnowned(link{changes: r.describe(others, false), blind: err != nil})
	defer r.save()
	return r.enter(author, late)
}

// found returns what scans have handed to the job. A change to a path that its turn has changed since is marked
// as overtaken. Those come last and newest first, so that each finds its successor in place. The caller holds busy.
func (j *Job) found() []history.FileChange {
	var links []*link
	for l := j.began.at.next; l != nil; l = l.next {
		links = append(links, l)
	}
	var latest, overtaken []history.FileChange
	changedSince := make(map[string]bool)
	for _, l := range slices.Backward(links) {
		for _, change := range slices.Backward(l.changes) {
			switch {
			case l.author.Turn == j.project.author.Turn:
				changedSince[change.Path] = true
			case !slices.Contains(l.jobs, j):
			case changedSince[change.Path] && len(change.MovedFrom) == 0:
				change.Overtaken = true
				overtaken = append(overtaken, change)
			default:
				latest = append(latest, change)
			}
		}
	}
	slices.Reverse(latest)
	return append(latest, overtaken...)
}

// enterUnowned makes a new state of changes that nobody is known to have made. Any job may have, so each
// keeps on record what the files held before. It runs inside withStore.
func (r *record) enterUnowned(l link) {
	r.advance(l)
	r.mu.Lock()
	jobs := slices.Clone(r.jobs)
	r.mu.Unlock()
	for _, j := range jobs {
		_ = r.keepBeside(j.project.author, l.changes, j.kept) // the log keeps what its store refuses
	}
}

// keepBeside puts on record what files held before they changed beside an author's job, and adds their paths to kept.
// The user's last save may be what the job replaces next, so each version counts. Of an ignored file past churnBytes,
// only the first does, and one that is deleted. It runs inside withStore.
func (r *record) keepBeside(author Author, changes []history.FileChange, kept map[string]bool) error {
	var beside []history.FileChange
	for _, c := range changes {
		size, _ := r.contents.Size(stepOf(c, Forward).from.Sum)
		isChurn := kept[c.Path] && c.Kind == history.ChangeIgnored && size > churnBytes && !c.Deleted
		if !c.Created && c.GitDirBytes == 0 && !c.IsDir() && !isChurn {
			kept[c.Path] = true
			beside = append(beside, history.FileChange{Path: c.Path, Deleted: true, Watched: true, Modes: c.Modes, BeforeSum: c.BeforeSum})
		}
	}
	if len(beside) == 0 {
		return nil
	}
	r.need(beside)
	return r.options.Log.Append(history.Event{Run: author.Turn, Watched: &history.Watched{CallID: author.Call, Beside: beside}})
}

// LookBesideJobs puts on record what has changed beside the jobs that still run, if any do.
func (p *Project) LookBesideJobs(ctx context.Context) {
	p.record.mu.Lock()
	running := len(p.record.jobs) > 0
	p.record.mu.Unlock()
	if running && p.Now().whole {
		_, _ = p.Mark(ctx) // if it fails, undo still names the jobs
	}
}

// leaveJobs is called as a turn ends. The user is at work again, so its jobs' first moments
// are over, and what they have changed up to now must be told from what changes next.
func (p *Project) leaveJobs() {
	r := p.record
	r.mu.Lock()
	jobs := slices.DeleteFunc(slices.Clone(r.jobs), func(j *Job) bool { return j.project.author.Turn != p.author.Turn })
	r.mu.Unlock()
	for _, j := range jobs {
		j.endWatch()
	}
	if len(jobs) > 0 && r.busy.Acquire(r.lifetime, 1) == nil {
		if len(r.watches) == 0 && r.tree.Covers() {
			_ = r.withStore(r.lifetime, func() error { // if it fails, undo still names the jobs
				_, err := r.scanForJobs(r.lifetime)
				return err
			})
		}
		r.busy.Release(1)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range jobs {
		j.since = r.now
	}
}

// jobsAtWork returns the jobs whose turn goes on.
func (r *record) jobsAtWork() []*Job {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.jobs), func(j *Job) bool {
		_, goesOn := r.turns[j.project.author.Turn]
		return !goesOn
	})
}

// scanForJobs hands what has changed outside any watch to the jobs at work, and reports whether there are any.
// It scans as after a command, so that what undo must leave is marked, and the files that a new
// pattern uncovers don't seem new. It runs inside withStore.
func (r *record) scanForJobs(ctx context.Context) (scanned bool, err error) {
	jobs := r.jobsAtWork()
	if len(jobs) == 0 || !r.tree.Covers() {
		return false, nil
	}
	turn, _ := r.turnOf(jobs[0].project.author)
	found, err := r.tree.Scan(context.WithoutCancel(ctx), turn.began, time.Time{})
	changes := r.describe(r.withoutOthers(found), true)
	r.need(changes) // or a collection could erase their contents before the job has ended
	r.enterUnowned(link{changes: changes, jobs: jobs, blind: err != nil})
	return true, err
}
