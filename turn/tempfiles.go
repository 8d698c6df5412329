package turn

import "github.com/acpagent/acp-agent/internal/paths"

// TempFiles are a session's own temporary files, such as the /tmp of its commands' sandbox.
// Tools use them as freely as the roots, and changes to them are not on the record.
// The methods may be called concurrently.
type TempFiles interface {
	// Locate returns the temporary file that a resolved path outside the roots stands for, if it stands for one.
	Locate(env *Env, path string) (actual string, ok bool)
	// Name is the reverse of Locate. It reports false for any other file.
	Name(actual string) (path string, ok bool)
}

// Name returns the path by which the model knows a resolved one. They differ only for [TempFiles].
func (e *Env) Name(resolved string) string {
	if name, ok := e.run.engine.policy.tempName(resolved); ok {
		return name
	}
	return resolved
}

// locateTemp goes on from a resolved path to the temporary file that it stands for, if any.
func (e *Env) locateTemp(resolved string) (string, error) {
	const maxHops = 8 // a link among the temporary files may lead back to them by that name
	policy := e.run.engine.policy
	for range maxHops {
		if policy.temp == nil || policy.holds(resolved) {
			break
		}
		actual, ok := policy.temp.Locate(e, resolved)
		if !ok {
			break
		}
		var err error
		if resolved, err = paths.Resolve(e.Cwd(), actual); err != nil {
			return resolved, err
		}
	}
	return resolved, nil
}

func (p *policy) tempName(path string) (string, bool) {
	if p.temp == nil {
		return "", false
	}
	return p.temp.Name(path)
}

// holds reports whether a resolved path is the session's own: in a root, or one of its temporary files.
func (p *policy) holds(path string) bool {
	_, isTemp := p.tempName(path)
	return isTemp || paths.Within(path, p.roots...)
}

// tempFiles returns those of the first extension that has any.
func (x *extensions) tempFiles() TempFiles {
	for _, features := range x.features {
		if features.TempFiles != nil {
			return features.TempFiles
		}
	}
	return nil
}
