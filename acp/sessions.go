package acp

import (
	"path/filepath"
	"reflect"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/session"
	"github.com/acpagent/acp-agent/turn"
)

// setupResult answers session/new, load, resume and fork.
type setupResult struct {
	SessionID string         `json:"sessionId,omitempty"`
	Modes     *modeState     `json:"modes,omitempty"` // v1
	Options   []configOption `json:"configOptions"`
	Commands  []command      `json:"availableCommands,omitempty"` // v2
}

func (c *connection) newSession(request *Request) error {
	params, err := decode[setupParams](request)
	if err != nil {
		return err
	}
	return c.open(request, params, func(workspace turn.Workspace, client session.Client) (*session.Session, error) {
		return c.registry.New(c.work, workspace, client)
	})
}

func (c *connection) forkSession(request *Request) error {
	params, err := decodeSession[setupParams](request)
	if err != nil {
		return err
	}
	return c.open(request, params, func(workspace turn.Workspace, client session.Client) (*session.Session, error) {
		return c.registry.Fork(c.work, params.SessionID, workspace, client)
	})
}

// resumeSession serves session/load too.
func (c *connection) resumeSession(request *Request) error {
	params, err := decodeSession[setupParams](request)
	if err != nil {
		return err
	}
	if from := params.ReplayFrom; c.version == 2 && from != nil && from.Type != "start" {
		return invalidParams("replayFrom.type is %.40q; use start", from.Type)
	}
	return c.open(request, params, func(workspace turn.Workspace, client session.Client) (*session.Session, error) {
		s, err := c.registry.Get(params.SessionID)
		switch {
		case err == nil && c.version == 1 && s.Busy():
			return nil, session.ErrBusy
		case err == nil && sameWorkspace(s.Workspace(), workspace): // its tasks and servers go on
			return s, nil
		case err == nil && !c.server.RetainHistory:
			return nil, invalidParams("without retained history, a session resumes only with the directories and servers that it has")
		}
		return c.registry.Load(c.work, workspace, client)
	})
}

func sameWorkspace(a, b turn.Workspace) bool {
	for _, w := range []*turn.Workspace{&a, &b} {
		if w.Cwd = filepath.Clean(w.Cwd); len(w.Dirs) == 0 {
			w.Dirs = nil
		}
	}
	return reflect.DeepEqual(a, b)
}

func (c *connection) open(request *Request, params setupParams, open func(turn.Workspace, session.Client) (*session.Session, error)) error {
	if err := c.checkLogin(); err != nil {
		return err
	}
	workspace, err := params.workspace()
	if err != nil {
		return err
	}
	s, err := open(workspace, newView(c))
	if err != nil {
		return err
	}
	resumed := request.Method == "session/load" || request.Method == "session/resume"
	replay := request.Method == "session/load" || resumed && c.version == 2 && params.ReplayFrom != nil
	viewOf(s).attach(s, request, resumed, replay)
	return nil
}

func (c *connection) closeSession(request *Request) error {
	return c.end(request, c.registry.Release)
}

func (c *connection) deleteSession(request *Request) error {
	return c.end(request, func(id string) error { return c.registry.Delete(c.work, id) })
}

// end lets the session's last updates out, and none after the response.
func (c *connection) end(request *Request, end func(id string) error) error {
	params, err := decodeSession[sessionParams](request)
	if err != nil {
		return err
	}
	v, unknown := c.view(params.SessionID)
	err = end(params.SessionID)
	if unknown == nil {
		v.detach()
	}
	if err == nil {
		request.Reply(emptyResult)
	}
	return err
}

type listParams struct {
	Cwd    string `json:"cwd"`
	Cursor string `json:"cursor"`
}

type listResult struct {
	Sessions   []listedSession `json:"sessions"`
	NextCursor string          `json:"nextCursor,omitempty"`
}

type listedSession struct {
	SessionID string `json:"sessionId"`
	Cwd       string `json:"cwd"`
	Title     string `json:"title,omitempty"`
	UpdatedAt string `json:"updatedAt"`
}

func (c *connection) listSessions(request *Request) error {
	params, err := decode[listParams](request)
	if err != nil {
		return err
	}
	if params.Cwd != "" {
		if !filepath.IsAbs(params.Cwd) {
			return invalidParams("cwd %.200q is not an absolute path", params.Cwd)
		}
		params.Cwd = filepath.Clean(params.Cwd)
	}
	page, err := c.registry.List(c.work, history.Query{Cwd: params.Cwd, Cursor: params.Cursor})
	if err != nil {
		return err
	}
	result := listResult{Sessions: make([]listedSession, len(page.Sessions)), NextCursor: page.Next}
	for i, info := range page.Sessions {
		result.Sessions[i] = listedSession{SessionID: info.ID, Cwd: info.Cwd, Title: info.Title, UpdatedAt: timestamp(info.Updated)}
	}
	request.Reply(encode(result))
	return nil
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
