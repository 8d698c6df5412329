package turn

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/markdown"
)

// maxNamedFiles is how many of a refused turn's files are named.
const maxNamedFiles = 20

// fallBackAfterRefusal hands a refused step to the fallback model, and reports whether there is one.
func (l *loop) fallBackAfterRefusal(ctx context.Context, reason string) bool {
	if !l.fallBack() {
		return false
	}
	l.warn(ctx, "%s This turn goes on with the fallback model %s.", l.engine.redact(describeRefusal(reason)), l.currentModel().Info().ID())
	return true
}

// afterRefusal takes the turn out of the model's context, since the provider would refuse every later
// request that held it. What the turn did to files stays, so the user and the model are both told of that.
func (l *loop) afterRefusal(ctx context.Context, r reply) (Stop, error) {
	events := []history.Event{{Retract: l.id}}
	why := describeRefusal(r.reason) + " Rephrase it, or pick another model."
	if files := l.changedFiles(); files != "" {
		why += " The turn's changes stay in " + files + "."
		// The note belongs to no run, so that it isn't taken out with this one.
		note := hiddenMessage(l.engine.forModel("[A turn that the provider refused is left out here. It had changed " + files + ". Read a file before you rely on it.]"))
		events = append(events, history.Event{Message: &note})
	}
	if err := l.thread.log.Stage(events...); err != nil {
		return "", err
	}
	return l.stopEarly(ctx, StopRefusal, why)
}

func describeRefusal(reason string) string {
	if reason == "" {
		return "The provider refused this request."
	}
	return "The provider refused this request: " + strings.TrimSuffix(reason, ".") + "."
}

// changedFiles lists the files that the run's turn has changed so far. It is empty if there are none.
func (r *Run) changedFiles() string {
	var changes []history.FileChange
	for _, event := range r.engine.log.Recent() {
		if event.Change != nil && event.Run == r.turn {
			changes = append(changes, *event.Change)
		}
	}
	paths := changedPaths(changes)
	var names []string
	for _, path := range paths[:min(len(paths), maxNamedFiles)] {
		names = append(names, markdown.Code(strings.TrimPrefix(path, r.engine.policy.roots[0]+string(filepath.Separator))))
	}
	if more := len(paths) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
