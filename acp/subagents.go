package acp

import (
	"slices"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/internal/clip"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// child is a subagent that the client was told of. Its id is a session's to the client until the root closes.
type child struct {
	turn.Child
	// parent is the id of the session that started it.
	parent string
}

type subagentUpdate struct {
	Kind      string `json:"sessionUpdate"`
	SessionID string `json:"sessionId"`
	Title     string `json:"title"`
	State     state  `json:"state,omitzero"`
}

// directedMessage is a message from one session to another.
type directedMessage struct {
	Kind      string         `json:"sessionUpdate"`
	MessageID string         `json:"messageId"`
	Sender    string         `json:"senderSessionId"`
	Recipient string         `json:"recipientSessionId"`
	Content   []contentBlock `json:"content"`
}

// target returns the session id that a subagent's messages bear.
func (v *view) target(subagent string) string {
	if subagent != "" && v.conn.offers.subagents {
		return subagent
	}
	return v.id
}

// child returns nil for an id that is no subagent's.
func (v *view) child(id string) *child {
	if i := slices.IndexFunc(v.children, func(c *child) bool { return c.ID == id }); i >= 0 {
		return v.children[i]
	}
	return nil
}

func (v *view) noteChild(parent string, reported turn.Child) {
	reported.Task = clip.Line(reported.Task, 100)
	if known := v.child(reported.ID); known != nil {
		known.Child = reported
		return
	}
	v.children = append(v.children, &child{Child: reported, parent: parent})
}

// isAtWork reports whether c or a descendant has yet to end.
func (v *view) isAtWork(c *child) bool {
	return !c.Done || slices.ContainsFunc(v.children, func(other *child) bool { return other.parent == c.ID && v.isAtWork(other) })
}

func (c *child) state() state {
	if c.Done {
		return idleState(c.Stop, c.Err)
	}
	return state{State: stateRunning}
}

// sendChild announces a subagent on its parent's session, or reports its state there.
func (v *view) sendChild(c *child, current state) {
	sendUpdate(v, c.parent, subagentUpdate{Kind: "subagent_update", SessionID: c.ID, Title: c.Task, State: current})
}

// sendTask shows what a subagent was asked as its parent's words, since they are not the user's.
func (v *view) sendTask(c *child, message history.Message) {
	sendUpdate(v, c.ID, directedMessage{Kind: "session_message", MessageID: message.ID, Sender: c.parent, Recipient: c.ID, Content: []contentBlock{}})
	for _, block := range message.Blocks {
		for _, piece := range writeBlock(block) {
			sendUpdate(v, c.ID, chunkUpdate{Kind: "session_message_chunk", MessageID: message.ID, Content: piece})
		}
	}
}

// rootOf returns the open session that a subagent belongs to, or nil if id is no subagent's.
func (c *connection) rootOf(id string) *session.Session {
	if _, err := c.registry.Get(id); err == nil || id == "" {
		return nil
	}
	for _, s := range c.registry.Sessions() {
		var found bool
		v := viewOf(s)
		if v.locked(func() { found = v.child(id) != nil }); found {
			return s
		}
	}
	return nil
}

// checkRestrictions refuses a request that names a subagent, unless it stops one of its calls or terminals.
func (c *connection) checkRestrictions(method, sessionID string) error {
	if method == "tool_call/cancel" || method == "terminal/cancel" || c.rootOf(sessionID) == nil {
		return nil
	}
	return invalidParams("%s is a subagent's session, which takes no %s", sessionID, method)
}
