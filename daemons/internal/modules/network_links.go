package modules

import (
	"net"
	"net/netip"
	"strconv"

	"github.com/brine/brine/framing/value"
)

// link is a network interface. The net package does not tell its parent, or
// its addresses' labels and scopes, so the kernel is asked directly.
type link struct {
	index, parent uint32
	name, hwaddr  string
	up            bool
	addrs         []linkAddr
}

type linkAddr struct {
	netip.Prefix
	broadcast any // text or None
	label     string
	scope     string
	secondary bool
}

// describeLinks returns the interfaces in the form of network.interfaces.
func describeLinks() (*value.Map, error) {
	links, err := readLinks()
	names, all := map[uint32]string{}, value.NewMap()
	for _, l := range links {
		names[l.index] = l.name
	}
	for _, l := range links {
		m := value.NewMap("up", l.up)
		if parent, ok := names[l.parent]; ok {
			m.Set("parent", parent)
		}
		if l.hwaddr != "" {
			m.Set("hwaddr", l.hwaddr)
		}
		for _, a := range l.addrs {
			group, fields := a.describe()
			m.Set(group, value.NewList(append(m.List(group), fields)...))
		}
		all.Set(l.name, m)
	}
	return all, err
}

func (a linkAddr) describe() (group string, fields *value.Map) {
	if a.Addr().Is6() {
		return "inet6", value.NewMap("address", a.Addr().String(), "prefixlen", strconv.Itoa(a.Bits()), "scope", a.scope)
	}
	group, fields = "inet", value.NewMap()
	if a.secondary {
		group, fields = "secondary", value.NewMap("type", "inet")
	}
	fields.Update(value.NewMap("address", a.Addr().String(), "netmask", net.IP(net.CIDRMask(a.Bits(), 32)).String(), "broadcast", a.broadcast, "label", a.label))
	return group, fields
}
