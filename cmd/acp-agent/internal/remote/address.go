package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

const addressForms = "unix:PATH, ws://HOST:PORT/acp or wss://HOST:PORT/acp"

// An address is a parsed endpoint. For a Unix socket, path is the file's.
type address struct {
	scheme, host, port, path string
}

// parseAddress never quotes text in an error: a mistaken address may hold a token.
func parseAddress(text string) (address, error) {
	if path, ok := strings.CutPrefix(text, "unix:"); ok {
		return parseSocketPath(path)
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "ws" && u.Scheme != "wss" || u.Host == "" {
		return address{}, errors.New("the address must be " + addressForms)
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return address{}, errors.New("the address can't have credentials, a query or a fragment: the token goes in ACP_AGENT_TOKEN")
	}
	a := address{scheme: u.Scheme, host: u.Hostname(), port: cmp.Or(u.Port(), "80"), path: cmp.Or(u.Path, "/acp")}
	if a.scheme == "wss" {
		a.port = cmp.Or(u.Port(), "443")
	}
	if !validHost(a.host) {
		return address{}, errors.New("the address's host must be an ASCII name, an IPv4 address, or an IPv6 address in brackets")
	}
	if _, err := strconv.ParseUint(a.port, 10, 16); err != nil {
		return address{}, errors.New("the address's port must be at most 65535")
	}
	if a.path == healthPath || a.path == metricsPath {
		return address{}, fmt.Errorf("the path %s is reserved: use /acp", a.path)
	}
	return a, nil
}

func validHost(host string) bool {
	name := host
	if ip, err := netip.ParseAddr(host); err == nil {
		name = ip.Zone()
	}
	return !strings.ContainsFunc(name, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_", r)
	})
}

func parseSocketPath(path string) (address, error) {
	if strings.HasPrefix(path, "///") {
		path = "/" + strings.TrimLeft(path, "/")
	}
	switch {
	case path == "":
		return address{}, errors.New("unix: needs the path of a socket")
	case path[0] == '@' || strings.ContainsRune(path, 0):
		return address{}, errors.New("an abstract socket can't be made owner-only: give unix: a file's path")
	}
	return address{scheme: "unix", path: path}, nil
}

func (a address) String() string {
	if a.scheme == "unix" {
		return "unix:" + a.path
	}
	return (&url.URL{Scheme: a.scheme, Host: a.hostPort(), Path: a.path}).String()
}

func (a address) hostPort() string { return net.JoinHostPort(a.host, a.port) }

// checkPlaintext refuses to put the token and the conversation on a network unencrypted.
func (a address) checkPlaintext(allowed bool) error {
	if a.scheme != "ws" || allowed || strings.EqualFold(a.host, "localhost") {
		return nil
	}
	if ip, err := netip.ParseAddr(a.host); err == nil && ip.IsLoopback() {
		return nil
	}
	return fmt.Errorf("%s isn't a loopback address, so the token would travel unencrypted: use wss://, or set allow_plaintext", a)
}
