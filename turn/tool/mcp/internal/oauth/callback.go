package oauth

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/acpagent/acp-agent/internal/clip"
)

const (
	callbackPath = "/callback"
	// pageTime is how long the browser has to take the last page.
	pageTime = time.Second
)

// callback is the page that the authorization server sends the user's browser back to.
type callback struct {
	state   string
	server  http.Server
	serving sync.WaitGroup

	once    sync.Once
	query   url.Values
	arrived chan struct{} // closed once query is set
}

func serveCallback(listener net.Listener, state string) *callback {
	c := &callback{state: state, arrived: make(chan struct{})}
	c.server.Handler = c
	c.server.ReadHeaderTimeout = requestTime
	c.server.ErrorLog = log.New(io.Discard, "", 0)
	c.serving.Go(func() { _ = c.server.Serve(listener) }) // it ends with stop
	return c
}

// ServeHTTP ignores a request without this login's state, so that no other page or program can end the login.
func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if r.URL.Path != callbackPath || query.Get("state") != c.state {
		http.Error(w, "This is not the login that acp-agent is waiting for.", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "You can close this page and go back to acp-agent.")
	c.once.Do(func() {
		c.query = query
		close(c.arrived)
	})
}

func (c *callback) result(ctx context.Context) (*auth.AuthorizationResult, error) {
	select {
	case <-c.arrived:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if c.query.Get("code") == "" {
		reason := strings.TrimSpace(c.query.Get("error") + " " + c.query.Get("error_description"))
		return nil, fmt.Errorf("the authorization server refused: %q", clip.Line(reason, 300))
	}
	return &auth.AuthorizationResult{Code: c.query.Get("code"), State: c.state, Iss: c.query.Get("iss")}, nil
}

func (c *callback) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), pageTime)
	defer cancel()
	if c.server.Shutdown(ctx) != nil {
		c.server.Close()
	}
	c.serving.Wait()
}
