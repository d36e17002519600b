package grains

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/brine/brine/framing/value"
)

// Resolver is the part of *net.Resolver that grains use.
type Resolver interface {
	LookupCNAME(ctx context.Context, host string) (string, error)
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

// hostNames falls back on the kernel's name for a host that does not resolve.
func hostNames(ctx context.Context, r Resolver, core *value.Map) *value.Map {
	fqdn := core.Text("localhost")
	if name, err := r.LookupCNAME(ctx, fqdn); err == nil && name != "" {
		fqdn = strings.TrimSuffix(name, ".")
	}
	var v4, v6 []netip.Addr
	addrs, _ := r.LookupNetIP(ctx, "ip", fqdn)
	for _, a := range addrs {
		if a.Unmap().Is4() {
			v4 = append(v4, a)
		} else {
			v6 = append(v6, a)
		}
	}
	host, domain, _ := strings.Cut(fqdn, ".")
	return value.NewMap("fqdn", fqdn, "host", host, "domain", domain, "fqdn_ip4", addressSet(v4), "fqdn_ip6", addressSet(v6))
}

// reverseNames finds the names of the host's addresses, loopback aside.
func reverseNames(ctx context.Context, cfg Config, core *value.Map) *value.Map {
	var names []string
	if !cfg.Opts.Bool("enable_fqdns_grains") {
		return value.NewMap("fqdns", names)
	}
	var mu sync.Mutex
	var lookups errgroup.Group
	lookups.SetLimit(8)
	for _, text := range slices.Concat(core.Strings("ipv4"), core.Strings("ipv6")) {
		if addr, err := netip.ParseAddr(text); err != nil || addr.IsLoopback() {
			continue
		}
		lookups.Go(func() error {
			if found, _ := cfg.Resolver.LookupAddr(ctx, text); len(found) > 0 {
				mu.Lock()
				defer mu.Unlock()
				names = append(names, strings.TrimSuffix(found[0], "."))
			}
			return nil
		})
	}
	_ = lookups.Wait() // an address without a name is not an error
	slices.Sort(names)
	return value.NewMap("fqdns", slices.Compact(names))
}
