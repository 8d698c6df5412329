package shell

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/tool/shell/internal/readonly"
	"github.com/acpagent/acp-agent/turn/workspace"
)

// considerLooking marks the access of a command that only looks, and gives the command the sandbox for that.
// It then runs unasked and, since it can change nothing, unwatched.
//
// Even such a command needs one, since a repository's config can make git status run any program.
func considerLooking(ctx context.Context, env *turn.Env, l *launch, action *turn.Action) {
	if l.TTY || runtime.GOOS == "windows" {
		return
	}
	project := env.Project()
	line := readonly.Parse(l.Command, readonly.Project{Dir: l.dir, Roots: project.Roots(), Readable: env.Readable})
	if line == nil {
		return
	}
	access := &action.Access
	defer func() { l.showsNoSecrets = access.ReadOnly && line.ShowsNoSecrets() }()
	if env.Mode() == turn.ModeUnrestricted {
		access.ReadOnly = line.NeedsNoSandbox(ctx, project.SearchPath(ctx, workspace.Command{}))
		access.Harmless = access.ReadOnly
		return
	}
	if access.Sandboxed && (!line.StaysInside() || line.MissesOutside() || project.Rules().Incomplete) {
		return // it is free as it is
	}
	access.ReadOnly = true
	if file := line.Unreadable(); file != "" {
		// The rules expand no star, and whoever approves "cat .e*" can't see what it matches.
		action.MoreAccess = []turn.Access{{Effect: turn.EffectRead, Target: file}}
	}
	if l.OutsideSandbox || !line.StaysInside() {
		return
	}
	err := errors.New("it can't enforce this agent's rules")
	if !project.Rules().Incomplete {
		err = project.CanConfine()
	}
	switch {
	case err == nil:
		l.confinement = workspace.LookOnly
		access.Sandboxed = true
		access.Harmless = true
	case line.NeedsNoSandbox(ctx, project.SearchPath(ctx, workspace.Command{})):
		access.Harmless = true
	default:
		access.Reason = fmt.Sprintf("This only looks, but asks because the sandbox is not available: %v.", err)
	}
}
