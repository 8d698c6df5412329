package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/acpagent/acp-agent/acp/internal/wire"
)

// Agent is what an agent says of itself in the handshake.
type Agent struct {
	Name, Version string
	// Protocol is the version that the connection speaks.
	Protocol    int
	AuthMethods []AuthMethod
	// Raw is the whole answer, with the agent's capabilities.
	Raw json.RawMessage
}

// AuthMethod is a way to log in, for [Conn.Authenticate].
type AuthMethod struct {
	ID, Name, Description string
}

// Initialize makes the handshake, which [Launch] and [Dial] do themselves.
func (c *Conn) Initialize(ctx context.Context) error {
	asked := cmp.Or(c.options.Protocol, 1)
	params := dialectOf(asked).hello(c.options)
	params.ProtocolVersion = &asked
	// The version takes effect before the next line is read.
	_, err := c.start(ctx, wire.MethodInitialize, params, c.adopt).Wait(ctx)
	if chosen := c.Agent().Protocol; err == nil && chosen > latestProtocol {
		return fmt.Errorf("the agent speaks version %d of the protocol, and this client knows 1 and 2", chosen)
	}
	return err
}

func (c *Conn) adopt(result json.RawMessage, err error) {
	if err != nil {
		return
	}
	d := dialectOf(decodeLeniently[wire.InitializeResultV1](result).ProtocolVersion)
	agent := d.agent(result)
	agent.Raw = result
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dialect = d
	c.agent = agent
}

// Agent returns what the handshake told of the agent.
func (c *Conn) Agent() Agent {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.agent
}

func (c *Conn) speaks() dialect {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dialect
}

// Authenticate logs in with one of the [Agent]'s methods. An agent asks for that with [CodeAuthRequired].
func (c *Conn) Authenticate(ctx context.Context, methodID string) error {
	return c.Call(ctx, c.speaks().loginMethod(), wire.LoginParams{MethodID: methodID}, nil)
}

// decodeLeniently reads as much of a message as has the expected types. Agents add
// to the protocol and lag behind it, and the caller keeps the raw JSON for the rest.
func decodeLeniently[T any](data json.RawMessage) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}
