package config

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// resolveTimeout is the longest that a name server can delay a minion's start.
const resolveTimeout = 2 * time.Second

// A host is what an id is guessed from.
type host struct {
	name  string
	hosts string // the text of /etc/hosts
	// resolve returns the names of name's first address. It may be nil.
	resolve   func(ctx context.Context, name string) []string
	addresses func() ([]net.Addr, error)
}

// hostID guesses an id for this host. Only a minion asks a name server: every
// command on a master loads the configuration, and none depends on the id.
func hostID(l *loader) string {
	// Either source may be missing, and then the others decide.
	name, _ := os.Hostname()
	hosts, _ := readBounded("/etc/hosts")
	h := host{name: name, hosts: string(hosts), addresses: net.InterfaceAddrs}
	if l.role == RoleMinion {
		h.resolve = resolveNames
	}
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	defer cancel()
	id := h.id(ctx)
	if ctx.Err() != nil {
		l.notice(slog.LevelWarn, "id", "is %s, as no name server gave the host's full name in %v", id, resolveTimeout)
	}
	return id
}

// id returns the first name or address that means something to other hosts.
func (h host) id(ctx context.Context) string {
	loopback := regexp.MustCompile(`^(localhost|ip6-|ipv6-|127\.\d|0\.0\.0\.0|::1|fe0[02]::|1.0.0.*ip6.arpa|$)`)
	var table [][]string
	for line := range strings.Lines(h.hosts) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 1 {
			table = append(table, words)
		}
	}
	candidates := []string{h.fullName(ctx, table), h.name}
	for _, row := range table {
		if strings.HasPrefix(row[0], "127.") || row[0] == "::1" {
			candidates = append(candidates, row[1:]...)
		}
	}
	for _, name := range candidates {
		if !loopback.MatchString(name) {
			return name
		}
	}
	addrs, _ := h.addresses() // without any, the last resort applies
	for _, addr := range addrs {
		if p, err := netip.ParsePrefix(addr.String()); err == nil && p.Addr().Is4() && !p.Addr().IsLoopback() {
			return p.Addr().String()
		}
	}
	return "localhost"
}

// fullName follows Python's getfqdn: from the name to its address, and from
// there to the first name that has a dot.
func (h host) fullName(ctx context.Context, table [][]string) string {
	var names []string
	own := slices.IndexFunc(table, func(row []string) bool {
		return slices.ContainsFunc(row[1:], func(name string) bool { return strings.EqualFold(name, h.name) })
	})
	if own >= 0 {
		first := slices.IndexFunc(table, func(row []string) bool { return row[0] == table[own][0] })
		names = table[first][1:]
	} else if h.resolve != nil && h.name != "" {
		names = h.resolve(ctx, h.name)
	}
	for _, name := range names {
		if name = strings.TrimSuffix(name, "."); strings.Contains(name, ".") {
			return name
		}
	}
	if len(names) > 0 {
		return strings.TrimSuffix(names[0], ".")
	}
	return h.name
}

// resolveNames uses Go's own resolver, since the C library's cannot be stopped.
func resolveNames(ctx context.Context, name string) []string {
	resolver := net.Resolver{PreferGo: true}
	addrs, err := resolver.LookupHost(ctx, name)
	if err != nil || len(addrs) == 0 {
		return nil
	}
	names, _ := resolver.LookupAddr(ctx, addrs[0]) // an address need not have a name
	return names
}
