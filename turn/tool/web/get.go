package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/acpagent/acp-agent/internal/netguard"
)

const (
	maxBodyBytes   = 5 << 20
	maxHeaderBytes = 256 << 10
)

// page is one response.
type page struct {
	address     *url.URL
	status      int
	redirect    string
	contentType string
	length      int64 // as the server states it, or negative
	body        []byte
	truncated   bool
}

type proxyFunc func(*http.Request) (*url.URL, error)

// get makes one request, and follows no redirect.
func get(ctx context.Context, address *url.URL, proxyFor proxyFunc, limit time.Duration) (*page, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it took more than %v", networkTime))
	defer cancel()
	got, err := exchange(ctx, address, proxyFor)
	if err == nil {
		return got, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return nil, fmt.Errorf("fetching from %s: %w", address.Host, err)
}

func exchange(ctx context.Context, address *url.URL, proxyFor proxyFunc) (*page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "acp-agent")
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	if password, ok := address.User.Password(); ok {
		request.SetBasicAuth(address.User.Username(), password)
	}
	transport, err := transportFor(request, proxyFor)
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	got := &page{address: address, status: response.StatusCode, contentType: response.Header.Get("Content-Type"), length: response.ContentLength}
	if location := response.Header.Get("Location"); location != "" && response.StatusCode/100 == 3 {
		got.redirect = location
		return got, nil
	}
	if isMedia(got.mediaType()) {
		return got, nil
	}
	got.body, err = io.ReadAll(io.LimitReader(response.Body, maxBodyBytes+1))
	if len(got.body) > maxBodyBytes {
		got.truncated = true
		got.body = got.body[:maxBodyBytes]
	}
	return got, err
}

// transportFor returns a transport for this one request, so that no connection escapes the guard by being reused.
func transportFor(request *http.Request, proxyFor proxyFunc) (*http.Transport, error) {
	proxy, err := proxyFor(request)
	if err != nil {
		return nil, errors.New("the proxy variable is not a valid URL")
	}
	host := request.URL.Hostname()
	transport := &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaderBytes}
	if proxy == nil {
		transport.DialContext = netguard.Dialer(host).DialContext
		return transport, nil
	}
	transport.Proxy = http.ProxyURL(proxy)
	return transport, netguard.CheckProxied(request.Context(), host)
}
