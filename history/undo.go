package history

import "slices"

// Turn is a prompt and all that came of it, as undo and redo move it.
type Turn struct {
	// Run is the id that an [Event]'s Undo or Redo names.
	Run    string
	Prompt string
	// Changes are the turn's file-tool writes, oldest first.
	Changes []FileChange
	// Commands are those that ran. Their effects can't be undone.
	Commands []string
}

// LastTurn returns the latest turn that is not undone.
func LastTurn(events []Event) (Turn, bool) {
	undone := undoneRuns(events)
	for _, e := range slices.Backward(events) {
		if isPrompt(e) && undone[e.Run] == 0 {
			return turnOf(events, e.Run), true
		}
	}
	return Turn{}, false
}

// LastUndone returns the turn that a redo would bring back. A new prompt leaves none.
func LastUndone(events []Event) (Turn, bool) {
	undone := undoneRuns(events)
	for _, e := range slices.Backward(events) {
		if isPrompt(e) {
			break
		}
		if e.Undo != "" && undone[e.Undo] == e.Seq {
			return turnOf(events, e.Undo), true
		}
	}
	return Turn{}, false
}

func isPrompt(e Event) bool {
	return e.Run != "" && e.Message != nil && e.Message.Role == RoleUser && !e.Message.Aside
}

// undoneRuns gives, for each run that is undone now, the event that undid it.
func undoneRuns(events []Event) map[string]int64 {
	undone := make(map[string]int64)
	for _, e := range events {
		if e.Undo != "" {
			undone[e.Undo] = e.Seq
		} else if e.Redo != "" {
			delete(undone, e.Redo)
		}
	}
	return undone
}

func turnOf(events []Event, run string) Turn {
	turn := Turn{Run: run}
	for _, e := range events {
		switch {
		case e.Run != run:
		case isPrompt(e) && turn.Prompt == "":
			turn.Prompt = e.Message.Text()
		case e.Change != nil:
			turn.Changes = append(turn.Changes, *e.Change)
		case e.Card != nil && e.Card.Command != "":
			turn.Commands = append(turn.Commands, e.Card.Command)
		}
	}
	return turn
}
