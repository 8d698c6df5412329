package turn

import (
	"errors"
	"slices"

	"github.com/acpagent/acp-agent/history"
)

// The most model calls in a loop of each kind of fork.
const (
	reviewCalls       = 16
	sideQuestionCalls = 6
)

// role is what a run may do, show and read. It is decided when the run is made, and never changes.
// The functions in this file are all the kinds of run that there are.
type role struct {
	origin   history.Origin
	maxCalls int
	// subagent is the id that the run's updates and questions go under, and empty for the session's own.
	subagent string
	// depth counts the subagents that the run is inside.
	depth int

	// leads is set if the run's conversation is the session's. Only such a run reads the inbox,
	// looks for new tools, and tells the user how full the context is.
	leads bool
	// screensPrompts is set if the run's prompts are the user's, which hooks may block.
	screensPrompts bool
	// owesAnswer is set if somebody waits for the run's last message, so that an empty one won't do.
	owesAnswer bool
	// shows picks the updates that the user sees.
	shows func(Update) bool
	// fork is set for a run on a snapshot of another's conversation.
	fork *fork
}

// fork limits a run on a snapshot. Such a run sends its parent's exact system prompt, tools,
// effort and cache key, so that the provider's cache pays for most of it. What it may do is
// therefore checked per call, not by hiding tools. It never asks, waits for or disturbs the user.
type fork struct {
	effects []Effect
	// refusal tells the model why a call with any other effect didn't run.
	refusal error
}

var errInFork = errors.New("that is not available here; only reading, searching and learning are")

func (f *fork) permits(effect Effect) bool { return slices.Contains(f.effects, effect) }

func liveRole(limits Limits) role {
	return role{origin: history.OriginLive, maxCalls: limits.CallsPerTurn, leads: true, screensPrompts: true, owesAnswer: true, shows: everything}
}

func subagentRole(limits Limits, id string, parent role) role {
	return role{origin: history.OriginSubagent, maxCalls: limits.CallsPerTurn, subagent: id, depth: parent.depth + 1, owesAnswer: true, shows: everything}
}

// detachedRole keeps all of its parent's limits, and shows no more than the tool calls.
func detachedRole(limits Limits, parent role) role {
	detached := parent
	detached.maxCalls = limits.CallsPerTurn
	detached.leads = false
	detached.shows = func(u Update) bool {
		return parent.shows(u) && u.MessageID == "" && u.Message == nil && u.Plan == nil && u.Compaction == nil
	}
	return detached
}

// inspectorRole has a fork's limits without a snapshot, and is on record as the subagent that it is.
func inspectorRole(limits Limits, parent role) role {
	inspector := detachedRole(limits, parent)
	inspector.origin = history.OriginSubagent
	inspector.screensPrompts = false
	inspector.fork = &fork{
		effects: []Effect{EffectNone, EffectRead},
		refusal: errors.New("this run can't do that; it can only read and search"),
	}
	return inspector
}

// reviewRole may forget only if the user asked for the review.
func reviewRole(subagent string, requested bool) role {
	limits := &fork{
		effects: []Effect{EffectNone, EffectRead, EffectLearn},
		refusal: errors.New("a review can't do that; it can only read, search, add to memory, and create or patch its own skills"),
	}
	if requested {
		limits.effects = append(limits.effects, EffectForget)
	}
	return role{origin: history.OriginReview, maxCalls: reviewCalls, subagent: subagent, shows: nothing, fork: limits}
}

func sideQuestionRole() role {
	limits := &fork{
		effects: []Effect{EffectNone, EffectRead},
		refusal: errors.New("a side question can't do that; it can only read and search"),
	}
	return role{origin: history.OriginSideQuestion, maxCalls: sideQuestionCalls, screensPrompts: true, owesAnswer: true, shows: answerOnly, fork: limits}
}

func everything(Update) bool   { return true }
func nothing(Update) bool      { return false }
func answerOnly(u Update) bool { return u.MessageID != "" || u.Notice != nil }
