package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"
)

const (
	maxBodyBytes   = 5 << 20
	maxHeaderBytes = 256 << 10
	lookupTime     = 2 * time.Second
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
	if got.truncated = len(got.body) > maxBodyBytes; got.truncated {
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
		transport.DialContext = guardedDialer(host).DialContext
		return transport, nil
	}
	transport.Proxy = http.ProxyURL(proxy)
	return transport, checkProxied(request.Context(), host, net.DefaultResolver.LookupNetIP)
}

// guardedDialer checks the very address that is about to be connected to, so a name can't change its answer in between.
func guardedDialer(host string) *net.Dialer {
	return &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		destination, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return checkDestination(host, destination.Addr())
	}}
}

// checkProxied is what is left of the guard when a proxy does the dialling.
// A name that doesn't resolve here is let through: often only the proxy can resolve it.
func checkProxied(ctx context.Context, host string, lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	ips, _ := lookup(ctx, "ip", host)
	for _, ip := range ips {
		if err := checkDestination(host, ip); err != nil {
			return err
		}
	}
	return nil
}
