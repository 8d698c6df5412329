package turn

import "github.com/acpagent/acp-agent/history"

// AfterUndo calls each extension's [Features.AfterUndo]. It is for package session, which moves the files.
func (e *Engine) AfterUndo(changes []history.FileChange) {
	for _, features := range e.extensions.features {
		if features.AfterUndo != nil {
			logPanic(e.logger, func() { features.AfterUndo(changes) })
		}
	}
}
