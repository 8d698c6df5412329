package client

import (
	"encoding/json"
	"errors"
	"strings"
)

// Update is one session/update. The fields that a kind doesn't have are empty.
type Update struct {
	SessionID string
	// Kind is the protocol's name for it, such as "agent_message_chunk".
	Kind      string
	MessageID string
	// Text is the text of a message, a thought or a chunk of either, or the title of a notice.
	Text string
	// Replaces is set if Text takes the place of the message's text so far.
	Replaces bool
	// State, StopReason and Error are those of a state_update.
	State      string
	StopReason string
	Error      *Error
	// Raw is the update object.
	Raw json.RawMessage
}

type contentBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// blockText is the text of one content block, or of a list of them.
type blockText string

func (t *blockText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		var block contentBlock
		err := json.Unmarshal(data, &block)
		*t = blockText(block.Text)
		return err
	}
	var blocks []contentBlock
	err := json.Unmarshal(data, &blocks)
	var text strings.Builder
	for _, block := range blocks {
		text.WriteString(block.Text)
	}
	*t = blockText(text.String())
	return err
}

func parseUpdate(params json.RawMessage) (Update, error) {
	var outer struct {
		SessionID string          `json:"sessionId"`
		Update    json.RawMessage `json:"update"`
	}
	if err := json.Unmarshal(params, &outer); err != nil {
		return Update{}, err
	}
	var wire struct {
		Kind       string     `json:"sessionUpdate"`
		MessageID  string     `json:"messageId"`
		Content    *blockText `json:"content"`
		Title      string     `json:"title"`
		State      string     `json:"state"`
		StopReason string     `json:"stopReason"`
		Error      *Error     `json:"error"`
	}
	// Other kinds use these names for values of other types, which are left in Raw.
	_ = json.Unmarshal(outer.Update, &wire)
	if outer.SessionID == "" || wire.Kind == "" {
		return Update{}, errors.New("an update needs a session and a kind")
	}
	update := Update{
		SessionID: outer.SessionID, Kind: wire.Kind, MessageID: wire.MessageID,
		State: wire.State, StopReason: wire.StopReason, Error: wire.Error, Raw: outer.Update,
	}
	switch {
	case update.Kind == "notice":
		update.Text = wire.Title
	case wire.Content != nil:
		update.Text = string(*wire.Content)
		update.Replaces = update.MessageID != "" && !strings.HasSuffix(update.Kind, "_chunk")
	}
	return update, nil
}
