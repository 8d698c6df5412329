package wire

import "github.com/acpagent/acp-agent/internal/jsonshape"

// A Limit bounds the shape of a message.
type Limit jsonshape.Limit

// Check returns an [*Error] if data is over the limit. It decodes nothing.
func (l Limit) Check(data []byte) error {
	if err := jsonshape.Limit(l).Check(data); err != nil {
		return InvalidParams("the message %v", err)
	}
	return nil
}
