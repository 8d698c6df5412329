package session

import (
	"context"

	"github.com/google/uuid"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

// inspectedNote tells the model where the answer that follows it came from.
const inspectedNote = "[This command ran apart from the conversation, and changed nothing. Its report follows as your reply.]"

// inspect runs a turn whose work is done in another context. The conversation gets the prompt and the report alone.
func (s *Session) inspect(ctx context.Context, prompt Prompt, task string) (turn.Report, error) {
	if err := s.entitle(prompt.Message); err != nil {
		return turn.Report{}, err
	}
	var findings string
	report, err := s.engine.Run(ctx, func(ctx context.Context, run *turn.Run) error {
		asked := prompt.Message.Clone()
		asked.Blocks = append(asked.Blocks, history.Block{Kind: history.BlockText, Text: inspectedNote, Hidden: true})
		err := s.stream.log.Stage(history.Event{Run: run.ID(), Message: &asked})
		s.inserted(prompt)
		if err != nil {
			return err
		}
		findings, err = run.Inspect(ctx, task)
		if err != nil {
			return err
		}
		answer := history.Message{ID: uuid.NewString(), Role: history.RoleAssistant, Blocks: []history.Block{history.Text(findings)}}
		s.client.Show(ctx, turn.Update{Message: &answer})
		return s.stream.log.Stage(history.Event{Run: run.ID(), Message: &answer})
	})
	if err == nil {
		report.Stop = turn.StopEndTurn
		report.Answer = findings
	}
	return report, err
}
