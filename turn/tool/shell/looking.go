package shell

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/acpagent/acp-agent/internal/process"
	"github.com/acpagent/acp-agent/internal/sandbox"
	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/shell/internal/readonly"
)

// considerLooking marks the access of a command that only looks, and gives the command the sandbox for that.
//
// Even such a command needs one, since a repository's config can make git status run any program.
func (t runTool) considerLooking(ctx context.Context, env *turn.Env, l *launch, action *turn.Action) {
	isFreeAnyway := l.policy != nil || env.Mode() == turn.ModeUnrestricted
	if !t.options.FreeLooking || isFreeAnyway || l.TTY || runtime.GOOS == "windows" {
		return
	}
	line := readonly.Parse(l.Command, readonly.Project{Dir: l.dir, Roots: env.Roots(), Readable: env.Readable})
	if line == nil {
		return
	}
	access := &action.Access
	access.ReadOnly = true
	if file := line.Unreadable(); file != "" {
		// The rules expand no star, and whoever approves "cat .e*" can't see what it matches.
		action.MoreAccess = []turn.Access{{Effect: turn.EffectRead, Target: file}}
	}
	if l.OutsideSandbox || !line.StaysInside() {
		return
	}
	policy, err := t.confinement.lookingPolicy(env)
	switch {
	case err == nil:
		l.policy = policy
		access.Sandboxed = true
		access.Harmless = true
	case line.NeedsNoSandbox(ctx, t.searchPath(ctx, env, l.dir)):
		access.Harmless = true
	default:
		access.Reason = fmt.Sprintf("This only looks, but asks because the sandbox is not available: %v.", err)
	}
}

func (t runTool) searchPath(ctx context.Context, env *turn.Env, dir string) []string {
	return filepath.SplitList(process.Spec{Env: t.environment(ctx, env, dir)}.SearchPath())
}

// lookingPolicy returns the sandbox in which a command can change nothing, or why there is none.
func (c *confinement) lookingPolicy(env *turn.Env) (*sandbox.Policy, error) {
	if _, enforced := c.workspace.Rules.(sandboxRules); c.workspace.Rules != nil && !enforced {
		return nil, errors.New("it can't enforce this agent's rules")
	}
	policy := c.policy(env)
	policy.LookOnly = true
	return policy, policy.Check()
}
