package history

// CheckStatus is what came of the command that decides whether a turn is done.
type CheckStatus string

// The verdicts of a check.
const (
	CheckPassed CheckStatus = "passed"
	CheckFailed CheckStatus = "failed"
	CheckNotRun CheckStatus = "not_run"
)

// Check is a verdict on a turn's files. With a Card it is that of one run of the command.
// Without, it is the turn's last, on its final files.
type Check struct {
	Command string      `json:"command"`
	Status  CheckStatus `json:"status"`
}
