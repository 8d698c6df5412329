package main

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/acpagent/acp-agent/acp/client"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/internal/wording"
	"github.com/acpagent/acp-agent/turn"
)

// refusals are the questions that were answered with no, since there was nobody to ask.
type refusals struct {
	// host is one that a command wanted to reach, which its work often doesn't need: npm looks for an update.
	host, other atomic.Bool
}

func (r *refusals) note(question client.Permission) {
	if isAboutHost(question) {
		r.host.Store(true)
	} else {
		r.other.Store(true)
	}
}

// verdictError is nil only if a turn that the model ended is done. The order of the cases is that of the exit codes'
// weight: a failure, then a refusal that may have cut the work short, then a pass that wants a review.
func verdictError(result *runResult, outcome *client.Outcome, refused *refusals, mode turn.Mode, allowTestChanges bool) error {
	status := client.CheckNotNeeded
	if outcome != nil && outcome.Check != nil {
		status = outcome.Check.Status
	}
	passed := status == client.CheckPassed || status == client.CheckPassedWithChangedTests
	switch {
	case outcome != nil && outcome.CommandFailed:
		return errors.New("the command failed")
	case status == client.CheckFailed:
		return exitError{errors.New("the check failed on the final files"), exitCheckFailed}
	case status == client.CheckNotRun && refused.other.Load():
		return exitError{errors.New("the check was not run, and a call was refused for lack of a terminal; " +
			"allow it with `--allow RULE`"), exitNotAllowed}
	case !passed && status != client.CheckNotNeeded:
		return exitError{errors.New("the check could not be run on the final files"), exitCheckFailed}
	case result.Objection != "":
		return exitError{fmt.Errorf("a stop hook still objects: %s", clip.Line(result.Objection, 300)), exitCheckFailed}
	case refused.other.Load() || refused.host.Load() && !passed:
		return exitError{errors.New("a call was refused for lack of a terminal; allow it with `--allow RULE`" + freerModes(mode)), exitNotAllowed}
	case status == client.CheckPassedWithChangedTests && !allowTestChanges:
		return exitError{fmt.Errorf("the check passed only after changes to %s; review them, or give `--allow-test-changes`",
			clip.Line(strings.Join(wording.AtMost(result.Check.ChangedTests, 10), ", "), 1000)), exitChangedTests}
	}
	return nil
}

// freerModes ends the advice for a refused call with the modes that ask less than this one. It never suggests unrestricted.
func freerModes(mode turn.Mode) string {
	const advice = ", or with a `--mode` in which it is free, such as "
	switch mode {
	case turn.ModeAuto, turn.ModeUnrestricted:
		return ""
	case turn.ModeAcceptEdits:
		return advice + "`auto`"
	default:
		return advice + "`accept-edits` or `auto`"
	}
}

// modeOf returns the mode that a session was last set to from this side.
func modeOf(session *client.Session) turn.Mode {
	for _, option := range session.Options {
		if option.ID == "mode" {
			return turn.Mode(option.Value)
		}
	}
	return turn.Mode(session.Mode)
}
