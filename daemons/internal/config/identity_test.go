package config

import (
	"context"
	"net"
	"os"
	"testing"
	"testing/synctest"

	"github.com/brine/brine/framing/value"
)

func TestIDFromTheHost(t *testing.T) {
	addresses := func() ([]net.Addr, error) {
		mask := net.CIDRMask(8, 32)
		return []net.Addr{&net.IPNet{IP: net.IP{127, 0, 0, 1}, Mask: mask}, &net.IPNet{IP: net.IP{192, 0, 2, 1}, Mask: mask}}, nil
	}
	resolve := func(_ context.Context, name string) []string {
		return map[string][]string{"web": {"web.dns.example."}}[name]
	}
	for _, c := range []struct{ name, hosts, want string }{
		{"web", "127.0.0.1 localhost\n127.0.1.1 web web.example.com # own\n", "web.example.com"},
		{"web", "127.0.0.1 localhost localhost.localdomain\n127.0.0.1 web\n", "web"},
		{"web", "# 127.0.0.1 web\n", "web.dns.example"},
		{"db", "", "db"},
		{"localhost", "127.0.0.1 localhost box\n", "box"},
		{"localhost", "::1 localhost ip6-loopback\n", "192.0.2.1"},
	} {
		equal(t, c.hosts, host{c.name, c.hosts, resolve, addresses}.id(t.Context()), c.want)
	}
}

func TestSilentResolverGivesTheShortName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), resolveTimeout)
		defer cancel()
		silent := func(ctx context.Context, _ string) []string { <-ctx.Done(); return nil }
		equal(t, "id", host{name: "web", resolve: silent}.id(ctx), "web")
	})
}

func TestIDIsTrimmed(t *testing.T) {
	for want, i := range map[string]Identity{
		"web.eu.example.com": {MinionIDLowercase: true},
		"Web":                {MinionIDRemoveDomain: true},
		"Web.EU":             {MinionIDRemoveDomain: "Example.com"},
		"Web.EU.example.com": {MinionIDRemoveDomain: "ample.com"},
	} {
		equal(t, "id", i.trim("Web.EU.example.com"), want)
	}
}

func TestIDCache(t *testing.T) {
	root := t.TempDir()
	file := root + "/etc/salt/minion_id"
	must(t, (&Identity{idFile: file, guessed: "first"}).CacheID())
	id := func() string {
		m, err := LoadMinion(root, value.NewMap("root_dir", root))
		must(t, err)
		return m.ID
	}
	equal(t, "cached", id(), "first")
	must(t, os.WriteFile(file, []byte("\ufeff second \r\nthird"), 0o644))
	equal(t, "edited", id(), "second")

	m, err := LoadMinion(root, value.NewMap("root_dir", root, "id", "named"))
	must(t, err)
	must(t, m.CacheID())
	equal(t, "a set id is not cached", id(), "second")
}
