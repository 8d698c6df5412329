// Package api is what the four wire formats share: the HTTP exchange, the assembly of an
// answer, the classification of failures, and the memory of what a provider has refused.
package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/model"
)

const (
	maxErrorSize = 1 << 20
	maxBodySize  = 64 << 20
)

// sharedClient keeps one pool of connections for all models.
var sharedClient = sync.OnceValue(func() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     90 * time.Second,
		// Pings find a connection that died while the machine slept, which would otherwise stall every call.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}}
})

// Client reaches one model. Its methods may be called concurrently.
type Client struct {
	config   model.Config
	provider model.Provider // zero for a name of the embedder's own
	header   http.Header
	memory   memory
}

// New returns a client whose provider defaults to fallback.
// It takes over header, which holds the format's own headers and the key.
func New(config model.Config, fallback string, header http.Header) *Client {
	config.Provider = cmp.Or(config.Provider, fallback)
	provider, _ := model.Lookup(config.Provider)
	config.BaseURL = cmp.Or(strings.TrimSpace(config.BaseURL), provider.BaseURL)
	config.Name = cmp.Or(config.Name, provider.DefaultModel)
	config.APIKey, config.Headers = strings.TrimSpace(config.APIKey), config.Headers.Clone()
	if config.FirstTokenTimeout <= 0 {
		config.FirstTokenTimeout = 10 * time.Minute
	}
	if config.StallTimeout <= 0 {
		config.StallTimeout = 5 * time.Minute
	}
	header.Set("User-Agent", "acp-agent")
	for name, values := range config.Headers {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return &Client{config: config, provider: provider, header: header}
}

// NewOpenAI is [New] for either of OpenAI's formats, which Azure serves with a header and a path of its own.
func NewOpenAI(config model.Config, fallback string) *Client {
	if config.Provider != "azure" {
		return New(config, fallback, KeyHeader("Authorization", "Bearer ", config.APIKey))
	}
	// Azure's portal shows a resource's address without the path of the API.
	if base, err := url.Parse(config.BaseURL); err == nil && base.Host != "" && strings.Trim(base.Path, "/") == "" {
		config.BaseURL = base.JoinPath("openai/v1").String()
	}
	return New(config, fallback, KeyHeader("Api-Key", "", config.APIKey))
}

// KeyHeader returns the header that carries key after prefix. It is empty if there is no key.
func KeyHeader(name, prefix, key string) http.Header {
	header := http.Header{}
	if key = strings.TrimSpace(key); key != "" {
		header.Set(name, prefix+key)
	}
	return header
}

// WithoutVersion drops from a base URL the version that a format adds itself, and users often add too.
func WithoutVersion(baseURL, version string) string {
	return strings.TrimSuffix(strings.TrimRight(baseURL, "/"), version)
}

// Info implements part of [turn.Model].
func (c *Client) Info() turn.ModelInfo {
	return turn.ModelInfo{Provider: c.config.Provider, Name: c.config.Name, ContextWindow: c.config.ContextWindow, Price: c.config.Price}
}

// open makes one request, and returns the body of a successful response.
func (c *Client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	var connection net.Conn
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { connection = got.Conn }})
	request, err := c.newRequest(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	client := *cmp.Or(c.config.HTTPClient, sharedClient())
	// A redirect would be a second request, and might take the key and the conversation to another host.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return nil, networkFailure(request.URL, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		if body != nil && connection != nil && response.ProtoMajor == 1 && response.Header.Get("Server") == "llama.cpp" {
			return lastBody{response.Body, connection}, nil
		}
		return response.Body, nil
	}
	defer response.Body.Close()
	if target, err := response.Location(); err == nil && response.StatusCode < http.StatusBadRequest {
		return nil, refused(turn.FailureFatal, fmt.Sprintf("%s redirects to %s: if you trust that address, set base_url to match", bare(request.URL), bare(target)))
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorSize)) // the status says enough if this fails
	return nil, httpFault(response, text)
}

// lastBody takes its connection with it. llama.cpp promises to keep a connection
// but drops it just after a stream, so a request that followed at once would be lost.
type lastBody struct {
	io.ReadCloser
	connection net.Conn
}

func (b lastBody) Close() error { return errors.Join(b.ReadCloser.Close(), b.connection.Close()) }

func (c *Client) newRequest(ctx context.Context, method, path string, body []byte) (*http.Request, error) {
	address, err := c.address(path)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, refused(turn.FailureFatal, err.Error())
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "text/event-stream")
	}
	maps.Copy(request.Header, c.header)
	request.Host = cmp.Or(c.header.Get("Host"), request.Host)
	return request, nil
}

// check finds the mistakes in the configuration that no request is needed to see.
func (c *Client) check() error {
	if _, err := c.address(""); err != nil {
		return err
	}
	ownService := c.provider.NeedsKey && strings.TrimRight(c.config.BaseURL, "/") == c.provider.BaseURL
	// Extra headers, or the embedder's own client, may bring credentials of another kind.
	if ownService && c.config.APIKey == "" && len(c.config.Headers) == 0 && c.config.HTTPClient == nil {
		return refused(turn.FailureAuth, fmt.Sprintf("%s needs an API key: set %s", c.provider.Name, c.provider.KeyVariables[0]))
	}
	return nil
}

// address joins the base URL and a path, and the queries of both.
func (c *Client) address(path string) (string, error) {
	if c.config.BaseURL == "" {
		return "", refused(turn.FailureFatal, fmt.Sprintf("provider %s has no address of its own: set base_url", c.config.Provider))
	}
	base, err := url.Parse(c.config.BaseURL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return "", refused(turn.FailureFatal, "base_url must be an http:// or https:// address, such as http://localhost:8080/v1")
	}
	path, query, _ := strings.Cut(path, "?")
	base.RawQuery = strings.Trim(base.RawQuery+"&"+query, "&")
	return base.JoinPath(path).String(), nil
}

// bare leaves out the parts of an address that may hold a secret.
func bare(address *url.URL) string { return address.Scheme + "://" + address.Host + address.Path }

// explain turns whatever ended an exchange into the error for the caller. The attempt is nil for a list.
func (c *Client) explain(ctx context.Context, err error, attempt *Attempt) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	failure, known := errors.AsType[*turn.ModelError](err)
	if reported, ok := errors.AsType[*fault](err); ok {
		failure = reported.classify(attempt)
	} else if !known {
		failure = transient("the connection to the provider broke: " + err.Error())
	}
	failure.Message = clip(c.redact(failure.Message))
	return failure
}

// redact removes everything in the configuration that may be a credential.
func (c *Client) redact(message string) string {
	// Shorter values are placeholders or settings, and would match parts of ordinary words.
	const shortestKey, shortestOther = 4, 8
	var secrets []string
	for _, values := range c.config.Headers {
		for _, value := range values {
			secrets = append(secrets, strings.Fields(value)...)
		}
	}
	if base, err := url.Parse(c.config.BaseURL); err == nil {
		password, _ := base.User.Password()
		secrets = append(secrets, password)
		for name, values := range base.Query() {
			if name != "api-version" {
				secrets = append(secrets, values...)
			}
		}
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortestOther })
	if len(c.config.APIKey) >= shortestKey {
		secrets = append(secrets, c.config.APIKey, url.QueryEscape(c.config.APIKey))
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		message = strings.ReplaceAll(message, secret, "[redacted]")
	}
	return message
}

func clip(message string) string {
	const maxMessage = 2000
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}
