package turn

import "github.com/acpagent/acp-agent/history"

// AfterUndo tells the extensions that the files of these changes were taken back or brought back.
func (e *Engine) AfterUndo(changes []history.FileChange) {
	for _, features := range e.extensions.features {
		if features.AfterUndo != nil {
			logPanic(e.logger, func() { features.AfterUndo(changes) })
		}
	}
}
