package turn

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// toolset is the tools of a turn, in the order that the model is shown them. It never changes.
type toolset struct {
	tools []Tool
	specs []ToolSpec
	fixed int // how many are there for the whole session
}

func (s *toolset) add(tools []Tool) {
	for _, tool := range tools {
		spec := tool.Spec()
		if _, _, taken := s.find(spec.Name); !taken {
			s.tools, s.specs = append(s.tools, tool), append(s.specs, spec)
		}
	}
}

func (s *toolset) find(name string) (Tool, ToolSpec, bool) {
	i := slices.IndexFunc(s.specs, func(spec ToolSpec) bool { return spec.Name == name })
	if i < 0 {
		return nil, ToolSpec{}, false
	}
	return s.tools[i], s.specs[i], true
}

func (s *toolset) unknown(name string) error {
	names := make([]string, len(s.specs))
	for i, spec := range s.specs {
		names[i] = spec.Name
	}
	return fmt.Errorf("there is no tool %q; the tools are: %s", name, strings.Join(names, ", "))
}

// currentTools returns the tools of the latest turn, or before the first those that are fixed.
// Where two have one name the first wins, so an agent's own tool replaces an extension's.
func (e *Engine) currentTools() (*toolset, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.tools != nil {
		return e.tools, nil
	}
	var err error
	e.tools, err = recovered(e.logger, func() (*toolset, error) {
		set := &toolset{}
		set.add(e.agent.Tools)
		for _, features := range e.features {
			set.add(features.Tools)
		}
		set.fixed = len(set.tools)
		return set, nil
	})
	return e.tools, err
}

// refreshTools asks the extensions for the tools that come and go.
func (e *Engine) refreshTools(ctx context.Context) (*toolset, error) {
	current, err := e.currentTools()
	if err != nil {
		return nil, err
	}
	return recovered(e.logger, func() (*toolset, error) {
		n := current.fixed
		set := &toolset{tools: current.tools[:n:n], specs: current.specs[:n:n], fixed: n}
		for _, features := range e.features {
			if features.MoreTools != nil {
				set.add(features.MoreTools(ctx))
			}
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.tools = set
		return set, nil
	})
}

// takeTools fixes the tools of a loop. Only the session's own turns look for
// new ones: a subagent has its parent's, and a fork must match the cached prefix.
func (r *Run) takeTools(ctx context.Context) (err error) {
	tools := r.tools.Load()
	if r.thread == r.engine.main {
		tools, err = r.engine.refreshTools(ctx)
	} else if tools == nil {
		tools, err = r.engine.currentTools()
	}
	r.tools.Store(tools)
	return err
}

// HasTool reports whether the session has a tool of this name.
func (e *Engine) HasTool(name string) bool {
	tools, err := e.currentTools()
	if err != nil {
		return false
	}
	_, _, ok := tools.find(name)
	return ok
}
