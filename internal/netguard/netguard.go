// Package netguard decides where a connection that a model caused may lead. The
// tool fetch_url and the sandbox's proxy share it, so a rule means the same for both.
package netguard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const lookupTime = 2 * time.Second

var errForbidden = errors.New("a link-local, multicast or cloud metadata address, which is never fetched")

// Refused reports whether it was the guard that stopped a connection.
func Refused(err error) bool {
	_, internal := errors.AsType[*InternalError](err)
	return internal || errors.Is(err, errForbidden)
}

// CheckURL refuses what may never be fetched. It rewrites the host in the one spelling
// that rules are matched against: lower case, with a port only if that isn't the default.
func CheckURL(address *url.URL) error {
	if address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("the URL must start with http:// or https://")
	}
	host := strings.ToLower(address.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil {
		if err := checkDestination(host, ip); err != nil {
			return err
		}
		host = ip.Unmap().String()
		if ip.Unmap().Is6() {
			host = "[" + host + "]"
		}
	} else if host == "" || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-._") != "" {
		return errors.New("the URL needs a host name in ASCII; write an international one in its xn-- form")
	}
	if address.Port() != "" {
		port, err := strconv.ParseUint(address.Port(), 10, 16)
		if err != nil {
			return fmt.Errorf("%s is not a port", address.Port())
		}
		if address.Scheme == "http" && port != 80 || address.Scheme == "https" && port != 443 {
			host += ":" + strconv.FormatUint(port, 10)
		}
	}
	address.Host = host
	return nil
}

// Dialer returns a dialer for one host. It checks the very address that is about to be
// connected to, so a name can't change its answer in between.
func Dialer(host string) *net.Dialer {
	return &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		destination, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return checkDestination(host, destination.Addr())
	}}
}

// CheckProxied is what is left of the guard when a proxy does the dialling.
// A name that doesn't resolve here is let through: often only the proxy can resolve it.
func CheckProxied(ctx context.Context, host string) error {
	return checkProxied(ctx, host, net.DefaultResolver.LookupNetIP)
}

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

// checkDestination says whether a URL with this host may lead to ip. The user approved
// the host as it is written, so only one that shows it may lead inside their network.
func checkDestination(host string, ip netip.Addr) error {
	ip = embeddedIPv4(ip.WithZone(""))
	if isForbidden(ip) {
		return fmt.Errorf("%s is %w", ip, errForbidden)
	}
	_, notLiteral := netip.ParseAddr(host)
	if !isInternal(ip) || notLiteral == nil || IsLocalhost(host) && ip.IsLoopback() {
		return nil
	}
	return &InternalError{Host: host, IP: ip}
}

// InternalError says that a name leads inside the user's network.
type InternalError struct {
	Host string
	IP   netip.Addr
}

func (e *InternalError) Error() string {
	return fmt.Sprintf("%s leads to %s, a private or loopback address, which is fetched only if the URL names it", e.Host, e.IP)
}

// IsLocalhost reports whether a lower-case name is one of those that are reserved for the loopback interface.
func IsLocalhost(host string) bool {
	name := strings.TrimSuffix(host, ".")
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func isForbidden(ip netip.Addr) bool {
	switch ip.String() {
	case "100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254":
		return true // metadata services outside the link-local ranges
	}
	return ip.IsLinkLocalUnicast() || ip.IsMulticast()
}

func isInternal(ip netip.Addr) bool {
	for _, block := range []string{"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "240.0.0.0/4", "::/96", "64:ff9b:1::/48", "fec0::/10"} {
		if netip.MustParsePrefix(block).Contains(ip) {
			return true
		}
	}
	return ip.IsLoopback() || ip.IsPrivate()
}

// embeddedIPv4 returns the IPv4 address that a mapped, NAT64 or 6to4 address stands for, or else ip.
func embeddedIPv4(ip netip.Addr) netip.Addr {
	bytes := ip.As16()
	switch {
	case netip.MustParsePrefix("64:ff9b::/96").Contains(ip):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case netip.MustParsePrefix("2002::/16").Contains(ip):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return ip.Unmap()
}
