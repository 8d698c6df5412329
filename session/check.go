package session

import (
	"context"
	"fmt"
	"strings"

	"github.com/acpagent/acp-agent/turn"
)

// checkOff is the argument of /check that leaves the project with none.
const checkOff = "off"

// check shows the session's check, or sets it.
func (s *Session) check(_ context.Context, argument string) (turn.Reply, error) {
	if argument == "" {
		command, err := s.engine.Check()
		if command == "" {
			return turn.Reply{Text: "There is no check. Name the command that must pass before a turn is done, as in `/check make test`."}, err
		}
		return turn.Reply{Text: fmt.Sprintf("The check is %s. `/check COMMAND` changes it, and `/check off` removes it.", code(command))}, err
	}
	command := withoutBackticks(argument)
	text := fmt.Sprintf("The check is now %s. It runs, without asking, when a turn that changed files is about to end.", code(command))
	if command == checkOff {
		command = ""
		text = "There is now no check."
	}
	lasting, err := s.engine.SetCheck(command)
	if lasting {
		return turn.Reply{Text: text + " That is saved for this project."}, nil
	}
	return turn.Reply{Text: text + " That holds for this session."}, err
}

// withoutBackticks takes a command as it is pasted from Markdown. A shell would run its output.
func withoutBackticks(command string) string {
	if strings.Count(command, "`") == 2 && strings.HasPrefix(command, "`") && strings.HasSuffix(command, "`") {
		return strings.TrimSpace(strings.Trim(command, "`"))
	}
	return command
}
