package turn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/paths"
)

// Mode is how much an agent may do without asking.
type Mode string

// The modes.
const (
	ModeAsk          Mode = "ask"          // reading inside the roots is free; the rest asks
	ModeAcceptEdits  Mode = "accept-edits" // edits inside the roots are free too
	ModePlan         Mode = "plan"         // nothing changes
	ModeAuto         Mode = "auto"         // edits and sandboxed commands are free
	ModeUnrestricted Mode = "unrestricted" // only deny rules and protected files stand in the way
)

// Modes lists the modes.
func Modes() []Mode { return []Mode{ModeAsk, ModeAcceptEdits, ModePlan, ModeAuto, ModeUnrestricted} }

// Rules decide on tool calls ahead of the mode. Their methods may be called concurrently.
type Rules interface {
	// Check rules on an access by a session that works in cwd.
	Check(cwd string, access Access) Ruling
	// Save keeps the Proposal of a [Ruling] for the project at cwd.
	Save(cwd string, rules []string) error
}

// Ruling is what [Rules] say of an access.
type Ruling struct {
	Decision Decision
	// Reason names the rule that denies, or says why the user must be asked.
	Reason string
	// Proposal is the rules that would allow an undecided access from now on, if any safely can.
	Proposal []string
}

// Decision is the verdict of a [Ruling].
type Decision int

// The decisions of a ruling.
const (
	Undecided Decision = iota // the mode decides
	Allow
	Deny
	MustAsk // in every mode
)

var (
	errPlanMode = errors.New("the session is in plan mode, where nothing may change: read and search, then present a plan")
	errRejected = errors.New("the user rejected this call. Don't try it another way; ask what they want instead")
)

// authorize returns nil if the call may go ahead, after asking the user if need be.
func (r *Run) authorize(ctx context.Context, access Access, card history.Card) error {
	ruling, err := r.decide(access)
	if err != nil || ruling.Decision == Allow {
		return err
	}
	if r.fork != nil {
		return errors.New("that needs the user's permission, which can't be asked here; stay inside the project")
	}
	request := Permission{Subagent: r.subagent, Card: card, Reason: cmp.Or(ruling.Reason, access.Reason), Rules: ruling.Proposal}
	consent, err := r.engine.user.Permit(ctx, request)
	switch {
	case err != nil:
		return fmt.Errorf("asking for permission: %w", err)
	case consent == AllowAlways && len(ruling.Proposal) > 0:
		if err := r.engine.agent.Rules.Save(r.Cwd(), ruling.Proposal); err != nil {
			r.warn(ctx, "Allowed once, since the rule could not be saved: %v", err)
		}
	case consent != AllowOnce && consent != AllowAlways:
		return errRejected
	}
	return nil
}

// decide applies the policy. What it neither allows nor refuses is for the user.
func (r *Run) decide(access Access) (Ruling, error) {
	if r.fork != nil && !r.fork.permits(access.Effect) {
		return Ruling{}, r.fork.refusal
	}
	engine, effect := r.engine, access.Effect
	mode, ruling := engine.Settings().Mode, engine.ruling(access)
	learns := effect == EffectLearn || effect == EffectForget
	switch {
	case ruling.Decision == Deny:
		return Ruling{}, fmt.Errorf("the user's rules deny this: %s", ruling.Reason)
	case effect == EffectNone, effect == EffectSession, learns && r.fork != nil && ruling.Decision != MustAsk:
		return Ruling{Decision: Allow}, nil
	case mode == ModePlan && effect != EffectRead && effect != EffectFetch:
		return Ruling{}, errPlanMode
	case engine.isProtected(access):
		return Ruling{Decision: MustAsk, Reason: "This file controls what git or the agent runs, or holds its secrets."}, nil
	case ruling.Decision == MustAsk:
		return Ruling{Decision: MustAsk, Reason: ruling.Reason}, nil
	case engine.isFree(mode, access):
		return Ruling{Decision: Allow}, nil
	case (effect == EffectRead || effect == EffectWrite) && !paths.Within(access.Target, engine.roots...):
		ruling.Reason = access.Target + " is outside the project."
	}
	return ruling, nil
}

func (e *Engine) isFree(mode Mode, access Access) bool {
	if mode == ModeUnrestricted {
		return true
	}
	editsAreFree := mode == ModeAcceptEdits || mode == ModeAuto
	switch access.Effect {
	case EffectRead:
		return paths.Within(access.Target, e.roots...)
	case EffectWrite:
		return editsAreFree && paths.Within(access.Target, e.roots...)
	case EffectLearn, EffectForget:
		return editsAreFree
	case EffectExecute:
		return mode == ModeAuto && access.Sandboxed
	default:
		return false
	}
}

func (e *Engine) isProtected(access Access) bool {
	if access.Effect != EffectRead && access.Effect != EffectWrite {
		return false
	}
	return paths.Within(paths.Fold(access.Target), e.protected()...) || access.Effect == EffectWrite && paths.ControlsGit(access.Target)
}

func (e *Engine) ruling(access Access) Ruling {
	if e.agent.Rules == nil || access.Effect == EffectNone || access.Effect == EffectSession {
		return Ruling{}
	}
	return e.agent.Rules.Check(e.workspace.Cwd, access)
}
