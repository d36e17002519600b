package render

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/pyip"
	"github.com/brine/brine/framing/value"
)

// addresses returns those in v, one or a list, that have the options and the
// version, which is 4, 6 or None for both.
func addresses(s *jinja.State, v, options, version any) (found []pyip.Address, many bool) {
	items := []any{v}
	if many = slices.Contains([]string{"list", "tuple", "generator"}, jinja.TypeName(v)); many {
		items = s.Items(v)
	}
	var required []string
	if s.Truth(options) {
		required = strings.Fields(strings.ReplaceAll(s.Text(options), ",", " "))
	}
	for _, item := range items {
		s.Tick()
		a, ok := pyip.Parse(s.Export(item))
		if ok && (version == nil || a.Is4() == (s.Int(version) == 4)) && !slices.ContainsFunc(required, func(o string) bool { return !a.Is(o) }) {
			found = append(found, a)
		}
	}
	s.Charge(len(found), 2*slotCost)
	slices.SortStableFunc(found, func(a, b pyip.Address) int { return a.BitLen() - b.BitLen() })
	return found, many
}

func describeAll(s *jinja.State, found []pyip.Address, many bool, describe func(*jinja.State, pyip.Address) any) any {
	out := value.NewList()
	for _, a := range found {
		out.Append(describe(s, a))
	}
	switch {
	case many:
		return out
	case len(found) == 0:
		return nil
	}
	return out.Items[0]
}

func networkFilters() jinja.Funcs {
	test := func(version any) *jinja.Func {
		return jinja.Def("ip_addr options=None", func(s *jinja.State, a []any) any {
			found, many := addresses(s, a[0], a[1], version)
			return !many && len(found) == 1
		})
	}
	selector := func(version any) *jinja.Func {
		return jinja.Def("value options=None", func(s *jinja.State, a []any) any {
			found, many := addresses(s, a[0], a[1], version)
			return describeAll(s, found, many, func(_ *jinja.State, a pyip.Address) any { return a.String() })
		})
	}
	describer := func(describe func(*jinja.State, pyip.Address) any) *jinja.Func {
		return jinja.Def("value options=None version=None", func(s *jinja.State, a []any) any {
			found, many := addresses(s, a[0], a[1], a[2])
			return describeAll(s, found, many && len(found) > 0, describe)
		})
	}
	return jinja.Funcs{
		"is_ip": test(nil), "is_ipv4": test(int64(4)), "is_ipv6": test(int64(6)),
		"ipaddr": selector(nil), "ipv4": selector(int64(4)), "ipv6": selector(int64(6)),
		"ip_host":            describer(func(_ *jinja.State, a pyip.Address) any { return a.Prefix().String() }),
		"network_hosts":      describer(networkHosts),
		"network_size":       describer(networkSize),
		"ipwrap":             jinja.Def("data", ipWrap),
		"filter_by_networks": jinja.Def("values networks", filterByNetworks),
		"gen_mac": jinja.Def("prefix='AC:DE:48'", func(s *jinja.State, a []any) any {
			b := randomBytes(3)
			return fmt.Sprintf("%s:%02X:%02X:%02X", s.Str(a[0]), b[0], b[1], b[2])
		}),
		"mac_str_to_bytes": jinja.Def("mac_str", func(s *jinja.State, a []any) any {
			text := s.Text(a[0])
			if len(text) == len("00:00:00:00:00:00") {
				text = strings.ReplaceAll(text, text[2:3], "")
			}
			b, err := hex.DecodeString(text)
			if err != nil || len(b) != 6 {
				s.Failf("Invalid MAC address")
			}
			return b
		}),
	}
}

func networkSize(s *jinja.State, a pyip.Address) any {
	return s.Arith("**", int64(2), int64(a.BitLen()-a.Prefix().Bits()))
}

func networkHosts(s *jinja.State, a pyip.Address) any {
	network := a.Prefix().Masked()
	s.Charge(1<<min(a.BitLen()-network.Bits(), 40), 3*slotCost)
	var hosts []any
	for ip := network.Addr(); network.Contains(ip); ip = ip.Next() {
		hosts = append(hosts, ip.String())
	}
	switch {
	case len(hosts) <= 2:
		return hosts
	case a.Is4():
		return hosts[1 : len(hosts)-1]
	}
	return hosts[1:]
}

func ipWrap(s *jinja.State, a []any) any {
	wrap := func(v any) any {
		ip, ok := pyip.Parse(v)
		if !ok || ip.Is4() {
			return v
		}
		if ip.Bits >= 0 {
			s.Failf("'%s' does not appear to be an IPv4 or IPv6 address", ip)
		}
		return "[" + ip.String() + "]"
	}
	items, ok := value.Items(a[0])
	if !ok {
		return wrap(a[0])
	}
	out := value.NewList()
	for _, item := range items {
		out.Append(wrap(item))
	}
	return out
}

func filterByNetworks(s *jinja.State, a []any) any {
	if a[1] == nil {
		return a[0]
	}
	parse := func(v any) pyip.Address {
		s.Tick()
		ip, ok := pyip.Parse(v)
		if !ok {
			s.Failf("%s does not appear to be an IPv4 or IPv6 address", s.Repr(v))
		}
		return ip
	}
	networks := s.Items(a[1])
	filter := func(ips any) *value.List {
		out := value.NewList()
		for _, ip := range s.Items(ips) {
			for _, network := range networks {
				if parse(network).Prefix().Contains(parse(ip).Addr) {
					s.Charge(1, slotCost)
					out.Append(ip)
				}
			}
		}
		return out
	}
	byInterface, ok := a[0].(*value.Map)
	if !ok {
		return filter(a[0])
	}
	out := value.NewMap()
	for name, ips := range byInterface.All() {
		out.Set(name, filter(ips))
	}
	return out
}
