package modules

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

func networkHostModule() module.Module[*Env] {
	return module.New("network",
		module.Func("interfaces", "Return each interface's state and addresses.",
			func(context.Context, *Env, module.None) (*value.Map, error) { return describeLinks() }),
		ofInterface("interface", "Return an interface's IPv4 addresses, with their masks.", func(m *value.Map) any { return m.Get("inet") }),
		ofInterface("hw_addr", "Return an interface's hardware address.", func(m *value.Map) any { return m.Get("hwaddr") }).Alias("hwaddr"),
		ofInterface("interface_ip", "Return an interface's first IPv4 address.", func(m *value.Map) any {
			if inet := m.List("inet"); len(inet) > 0 {
				return inet[0].(*value.Map).Get("address")
			}
			return nil
		}),
		module.Func("ip_addrs", "List the host's IPv4 addresses.", networkIPAddrs).Alias("ipaddrs"),
		module.Func("ip_addrs6", "List the host's IPv6 addresses.",
			func(_ context.Context, _ *Env, a addressFilter) ([]string, error) { return a.list(netip.Addr.Is6) }).Alias("ipaddrs6"),
		module.Func("subnets", "List the host's IPv4 networks.", func(_ context.Context, _ *Env, a struct {
			Interfaces []string `salt:"interfaces" doc:"Only those of this interface, or of a list of them."`
		}) ([]string, error) {
			return subnets(a.Interfaces, netip.Addr.Is4)
		}),
		module.Func("subnets6", "List the host's IPv6 networks.",
			func(context.Context, *Env, module.None) ([]string, error) { return subnets(nil, netip.Addr.Is6) }),
		module.Func("in_subnet", "Report whether the host has an address in a network.", func(_ context.Context, _ *Env, a cidrArg) (bool, error) {
			found, err := addressFilter{CIDR: a.CIDR}.list(netip.Addr.IsValid)
			return len(found) > 0, err
		}),
		module.Func("get_hostname", "Return the kernel's name for the host.",
			func(context.Context, *Env, module.None) (string, error) { return os.Hostname() }),
		module.Func("get_fqdn", "Return the host's full name.", networkGetFQDN),
		module.Func("routes", "List the routes.", networkRoutes),
		module.Func("default_route", "List the default routes.", func(ctx context.Context, env *Env, a familyArg) (*value.List, error) {
			routes, err := networkRoutes(ctx, env, a)
			return value.NewList(slices.DeleteFunc(routes.Items, func(v any) bool {
				route := v.(*value.Map)
				return route.Text("netmask") != "0.0.0.0" && route.Text("destination") != "::/0"
			})...), err
		}),
		module.Func("connect", "Report whether a TCP port takes connections.", networkConnect),
	)
}

// ofInterface describes a function that picks from one interface's description.
func ofInterface(name, doc string, pick func(*value.Map) any) module.Function[*Env] {
	return module.Func(name, doc, func(_ context.Context, _ *Env, a struct {
		Name string `salt:"iface,required" doc:"The interface."`
	}) (any, error) {
		links, err := describeLinks()
		if !links.Has(a.Name) { // a result in Salt, not an error
			return fmt.Sprintf(`Interface "%s" not in available interfaces: "%s"`, a.Name, strings.Join(texts(links.Keys()), `", "`)), err
		}
		if v := pick(links.Map(a.Name)); v != nil {
			return v, err
		}
		return "", err
	})
}

// prefixes returns, in order, the wanted addresses of the interfaces that match
// one of the globs, or of all.
func prefixes(globs []string, wanted func(netip.Addr) bool) (found []netip.Prefix, _ error) {
	links, err := readLinks()
	for _, l := range links {
		if len(globs) > 0 && !slices.ContainsFunc(globs, func(glob string) bool { return pyre.Glob(glob, l.name) }) {
			continue
		}
		for _, a := range l.addrs {
			if wanted(a.Addr()) {
				found = append(found, a.Prefix)
			}
		}
	}
	slices.SortFunc(found, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	return found, err
}

type addressFilter struct {
	Interface commaList `salt:"interface" doc:"Only those of the interfaces that match these globs."`
	Loopback  bool      `salt:"include_loopback" default:"false" doc:"List loopback addresses too."`
	CIDR      string    `salt:"cidr" doc:"Only those in this network."`
}

func (f addressFilter) list(wanted func(netip.Addr) bool) (addrs []string, err error) {
	var network netip.Prefix
	if f.CIDR != "" {
		if network, err = parseNetwork(f.CIDR); err != nil {
			return nil, err
		}
	}
	found, err := prefixes(f.Interface, func(ip netip.Addr) bool {
		return wanted(ip) && (f.Loopback || !ip.IsLoopback()) && (f.CIDR == "" || network.Contains(ip))
	})
	for _, p := range found {
		addrs = append(addrs, p.Addr().String())
	}
	return slices.Compact(addrs), err
}

func networkIPAddrs(_ context.Context, _ *Env, a struct {
	addressFilter
	Type string `salt:"type" doc:"public or private, for only those. cidr overrules it."`
}) ([]string, error) {
	if !slices.Contains([]string{"", "public", "private"}, a.Type) {
		return nil, module.Invalidf("type must be public or private")
	}
	return a.list(func(ip netip.Addr) bool {
		host, _ := parseHost(ip.String())
		return ip.Is4() && (a.Type == "" || a.CIDR != "" || host.Is("private") == (a.Type == "private"))
	})
}

func subnets(names []string, family func(netip.Addr) bool) (networks []string, _ error) {
	found, err := prefixes(names, func(ip netip.Addr) bool { return family(ip) && !ip.IsLoopback() })
	for i, p := range found {
		found[i] = p.Masked()
	}
	slices.SortFunc(found, netip.Prefix.Compare)
	for _, p := range slices.Compact(found) {
		networks = append(networks, p.String())
	}
	return networks, err
}

// networkGetFQDN takes the first name with a dot among those of the host's address.
func networkGetFQDN(ctx context.Context, _ *Env, _ module.None) (string, error) {
	host, err := os.Hostname()
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	r := resolverAt("")
	var names []string
	if addrs, _ := r.LookupHost(ctx, host); len(addrs) > 0 {
		names, _ = r.LookupAddr(ctx, addrs[0])
	}
	for i, name := range names {
		if name = strings.TrimSuffix(name, "."); strings.Contains(name, ".") {
			return name, err
		} else if i == 0 {
			host = name
		}
	}
	return host, err
}

type familyArg struct {
	Family string `salt:"family" doc:"inet or inet6, for only those."`
}

func networkRoutes(_ context.Context, _ *Env, a familyArg) (*value.List, error) {
	routes := value.NewList()
	if a.Family != "" && a.Family != "inet" && a.Family != "inet6" {
		return routes, module.Failf("Invalid address family %s", a.Family)
	}
	add := func(family, destination, gateway, netmask, hexFlags, device string) {
		bits, _ := strconv.ParseUint(hexFlags, 16, 32)
		flags := "U"
		if bits&sys.RTF_GATEWAY != 0 {
			flags += "G"
		}
		if cmp.Or(a.Family, family) == family && bits&sys.RTF_UP != 0 && bits&sys.RTF_REJECT == 0 {
			routes.Append(value.NewMap("addr_family", family, "destination", destination, "gateway", gateway, "netmask", netmask, "flags", flags, "interface", device))
		}
	}
	v4 := func(digits string) string {
		n, _ := strconv.ParseUint(digits, 16, 32)
		return net.IP(binary.NativeEndian.AppendUint32(nil, uint32(n))).String()
	}
	v6 := func(digits string) string {
		raw, _ := hex.DecodeString(digits)
		return net.IP(raw).String()
	}
	rows, err := procRows("/proc/net/route", 8)
	for _, f := range rows { // interface, destination, gateway, flags, references, uses, metric, mask
		add("inet", v4(f[1]), v4(f[2]), v4(f[7]), f[3], f[0])
	}
	rows, err6 := procRows("/proc/net/ipv6_route", 10)
	for _, f := range rows { // destination, length, source, length, next hop, metric, references, uses, flags, interface
		if bits, _ := strconv.ParseUint(f[1], 16, 8); !strings.HasPrefix(f[0], "ff") {
			add("inet6", fmt.Sprintf("%s/%d", v6(f[0]), bits), v6(f[4]), "", f[8], f[9])
		}
	}
	return routes, cmp.Or(err, ignoreMissing(err6))
}

func networkConnect(ctx context.Context, _ *Env, a struct {
	Host    string  `salt:"host,required" doc:"A name or an address."`
	Port    string  `salt:"port" doc:"The port."`
	Timeout float64 `salt:"timeout,keyword" default:"5" doc:"Seconds to wait."`
	Family  string  `salt:"family,keyword" doc:"ipv4 or ipv6, to use only that."`
	_       any     `salt:"proto,keyword,unsupported" default:"tcp"`
}) (*value.Map, error) {
	result := func(ok bool, format string, args ...any) (*value.Map, error) {
		return value.NewMap("result", ok, "comment", fmt.Sprintf(format, args...)), nil
	}
	limit, err := duration("timeout", a.Timeout)
	if err != nil {
		return nil, err
	} else if a.Port == "" {
		return result(false, "Required argument, port, is missing.")
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	addrs, _ := resolverAt("").LookupNetIP(ctx, "ip"+strings.TrimPrefix(a.Family, "ipv"), a.Host)
	if len(addrs) == 0 {
		return result(false, "Unable to resolve host %s on tcp port %s", a.Host, a.Port)
	}
	addr := addrs[0].Unmap().String()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(addr, a.Port))
	if err != nil {
		return result(false, "Unable to connect to %s (%s) on tcp port %s", a.Host, addr, a.Port)
	}
	conn.Close()
	return result(true, "Successfully connected to %s (%s) on tcp port %s", a.Host, addr, a.Port)
}
