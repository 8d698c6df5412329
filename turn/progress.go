package turn

import "context"

// Progress tells the user how a task stands. Its methods are quick, and may be called concurrently and after the task's end.
type Progress interface {
	// Ending says in a few words how the work ended, such as "exit code 1". Until then it is empty.
	Ending() string
	// LatestOutput returns the last few kilobytes that the work has written.
	LatestOutput() string
}

// StartWithProgress is [Env.Start] for work whose output and ending the user can see, in /jobs.
func (e *Env) StartWithProgress(title string, progress Progress, work func(ctx context.Context) string) (string, error) {
	task := Task{Title: title, Progress: progress}
	if e.card.Command != "" && e.terminal.detach() {
		task.Terminal = e.card.CallID
	}
	return e.start(task, work)
}
