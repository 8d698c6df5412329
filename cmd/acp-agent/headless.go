package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/acpagent/acp-agent/cmd/acp-agent/internal/console"
	"github.com/acpagent/acp-agent/internal/client"
)

// headless is one turn, with this program as both the agent and its editor.
type headless struct {
	server *server
	view   *console.View
	permit func(context.Context, client.Permission) (string, error)
	cwd    string
	// sessionID names a stored session to continue. For a new one, prompt sets it.
	sessionID string
	// overrides are config options, by id, that replace those picked in the stored session.
	overrides map[string]string
}

func (a *app) newView(answer io.Writer, progress *os.File, cwd string) *console.View {
	color := console.IsTerminal(progress) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && os.Getenv("TERM") != ""
	return console.NewView(console.ViewOptions{Answer: answer, Progress: progress, Color: color, Cwd: cwd})
}

// prompt returns the stop reason. The end of ctx cancels the turn as an editor would, so that it is recorded as cancelled.
func (h *headless) prompt(ctx context.Context, text string) (stopReason string, err error) {
	h.server.quiet = true
	requests, toServer := io.Pipe()
	fromServer, replies := io.Pipe()
	served := make(chan error, 1)
	go func() {
		defer replies.Close()
		defer requests.Close()
		served <- h.server.Serve(context.WithoutCancel(ctx), requests, replies)
	}()
	conn := client.New(fromServer, toServer, client.Options{Update: h.view.Update, Permission: h.permit})
	defer func() {
		err = errors.Join(err, toServer.Close(), <-served)
		<-conn.Done()
	}()

	if err := h.open(ctx, conn); err != nil {
		return "", err
	}
	turn := conn.Prompt(h.sessionID, client.Text(text))
	select {
	case <-turn.Done():
	case <-ctx.Done():
		_ = conn.Cancel(h.sessionID) // if the connection has ended, so has the turn
	}
	return turn.Wait(context.WithoutCancel(ctx))
}

func (h *headless) open(ctx context.Context, conn *client.Conn) error {
	_, err := conn.Initialize(ctx, client.Hello{
		Info: client.Implementation{Name: programName, Version: version},
		// Otherwise notices would come as the agent's words, and end up on stdout.
		Capabilities: json.RawMessage(`{"session":{"notices":{}}}`),
	})
	switch {
	case err != nil:
	case h.sessionID == "":
		h.sessionID, _, err = conn.NewSession(ctx, client.Setup{Cwd: h.cwd})
	default:
		err = h.resume(ctx, conn)
	}
	return err
}

// resume sets only the options that differ, since a session keeps what is set.
func (h *headless) resume(ctx context.Context, conn *client.Conn) error {
	result, err := conn.ResumeSession(ctx, h.sessionID, client.Setup{Cwd: h.cwd})
	if err != nil {
		return err
	}
	var resumed struct {
		ConfigOptions []struct{ ID, CurrentValue string }
	}
	err = json.Unmarshal(result, &resumed)
	for _, option := range resumed.ConfigOptions {
		if wanted, ok := h.overrides[option.ID]; ok && err == nil && wanted != option.CurrentValue {
			_, err = conn.SetOption(ctx, h.sessionID, option.ID, wanted)
		}
	}
	return err
}
