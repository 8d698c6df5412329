package acp

import (
	"github.com/acpagent/acp-agent/acp/internal/rpc"
	"github.com/acpagent/acp-agent/acp/internal/wire"
)

const (
	reloadMethod = "reload-credentials"
	setupMethod  = "setup"
)

// authMethods always has one that the agent handles, since some clients offer no terminal.
func (c *connection) authMethods() []wire.AuthMethod {
	reload := wire.AuthMethod{ID: reloadMethod, Name: "Reread the settings", Description: "Use the API key that is now in the agent's settings"}
	if !c.offers.terminalAuth || len(c.server.SetupArgs) == 0 {
		return []wire.AuthMethod{reload}
	}
	setup := wire.AuthMethod{ID: setupMethod, Type: "terminal", Name: "Set up", Description: "Pick a provider and enter its key", Args: c.server.SetupArgs}
	return []wire.AuthMethod{setup, reload}
}

func (c *connection) login(request *rpc.Request) error {
	params, err := decode[wire.LoginParams](request)
	if err != nil {
		return err
	}
	if params.MethodID != reloadMethod {
		return wire.InvalidParams("there is no authentication method %.40q; use %q", params.MethodID, reloadMethod)
	}
	if err := c.registry.Authenticate(); err != nil {
		return err
	}
	c.setLoggedOut(false)
	request.Reply(nil)
	return nil
}

// logout ends this connection's use of the credentials. It leaves them stored, since other connections share them.
func (c *connection) logout(request *rpc.Request) error {
	c.setLoggedOut(true)
	request.Reply(nil)
	return nil
}

func (c *connection) setLoggedOut(out bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loggedOut = out
}

func (c *connection) checkLogin() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loggedOut {
		return wire.Errorf(wire.CodeAuthRequired, "this connection is logged out; log in with %q", reloadMethod)
	}
	return nil
}
