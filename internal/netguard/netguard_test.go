package netguard

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The guard is called as a function: nothing here is dialled.
func TestTheGuardLetsOnlyALiteralLeadInside(t *testing.T) {
	guard := func(host, ip string) error {
		return Dialer(host).Control("tcp", netip.AddrPortFrom(netip.MustParseAddr(ip), 80).String(), nil)
	}
	for _, ip := range []string{"127.0.0.1", "::1", "0.0.0.0", "::", "10.1.2.3", "172.16.0.1", "192.168.0.1", "100.64.0.1", "fd12::1",
		"::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"} {
		assert.ErrorContains(t, guard("public.test", ip), "private or loopback", ip)
		assert.NoError(t, guard(ip, ip))
	}
	for _, ip := range []string{"169.254.169.254", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200", "224.0.0.1"} {
		assert.ErrorContains(t, guard("public.test", ip), "never", ip)
		assert.ErrorContains(t, guard(ip, ip), "never", ip)
	}
	assert.NoError(t, guard("public.test", "203.0.113.1"))
	assert.NoError(t, guard("app.localhost", "127.0.0.1"))
	assert.Error(t, guard("localhost", "10.0.0.1"))
	assert.Error(t, guard("2130706433", "127.0.0.1"))
}

func TestNamesAreCheckedBehindAProxy(t *testing.T) {
	assert.ErrorContains(t, checkProxied(t.Context(), "public.test", func(context.Context, string, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("10.0.0.1")}, nil
	}), "10.0.0.1")
	assert.NoError(t, checkProxied(t.Context(), "public.test", func(context.Context, string, string) ([]netip.Addr, error) {
		return nil, errors.New("no such host")
	}))
}
