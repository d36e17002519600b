package modules

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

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
	scope     uint8
	secondary bool
}

// dump gives each message of a routing table to each, with its attributes by type.
func dump(table int, kind uint16, each func(header []byte, attrs map[uint16][]byte)) error {
	raw, err := syscall.NetlinkRIB(table, syscall.AF_UNSPEC)
	if err != nil {
		return err
	}
	messages, err := syscall.ParseNetlinkMessage(raw)
	for _, m := range messages {
		if m.Header.Type != kind {
			continue
		}
		list, err := syscall.ParseNetlinkRouteAttr(&m)
		if err != nil {
			return err
		}
		attrs := map[uint16][]byte{}
		for _, a := range list {
			attrs[a.Attr.Type] = a.Value
		}
		each(m.Data, attrs)
	}
	return err
}

func readLinks() (links []*link, err error) {
	number, byIndex := binary.NativeEndian.Uint32, map[uint32]*link{}
	err = dump(unix.RTM_GETLINK, unix.RTM_NEWLINK, func(header []byte, attrs map[uint16][]byte) { // struct ifinfomsg
		l := &link{
			index: number(header[4:]), up: number(header[8:])&unix.IFF_UP != 0,
			name: unix.ByteSliceToString(attrs[unix.IFLA_IFNAME]), hwaddr: net.HardwareAddr(attrs[unix.IFLA_ADDRESS]).String(),
		}
		if parent := attrs[unix.IFLA_LINK]; len(parent) == 4 && attrs[unix.IFLA_LINK_NETNSID] == nil {
			l.parent = number(parent)
		}
		links, byIndex[l.index] = append(links, l), l
	})
	if err != nil {
		return nil, err
	}
	err = dump(unix.RTM_GETADDR, unix.RTM_NEWADDR, func(header []byte, attrs map[uint16][]byte) { // struct ifaddrmsg
		ip, ok := netip.AddrFromSlice(attrs[unix.IFA_LOCAL])
		if !ok {
			ip, ok = netip.AddrFromSlice(attrs[unix.IFA_ADDRESS])
		}
		a := linkAddr{
			Prefix: netip.PrefixFrom(ip, int(header[1])), scope: header[3],
			label: unix.ByteSliceToString(attrs[unix.IFA_LABEL]), secondary: ip.Is4() && header[2]&unix.IFA_F_SECONDARY != 0,
		}
		if broadcast, ok := netip.AddrFromSlice(attrs[unix.IFA_BROADCAST]); ok {
			a.broadcast = broadcast.String()
		}
		if l := byIndex[number(header[4:])]; ok && l != nil {
			l.addrs = append(l.addrs, a)
		}
	})
	return links, err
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
		scope := map[uint8]string{unix.RT_SCOPE_UNIVERSE: "global", unix.RT_SCOPE_SITE: "site", unix.RT_SCOPE_LINK: "link", unix.RT_SCOPE_HOST: "host"}
		return "inet6", value.NewMap("address", a.Addr().String(), "prefixlen", strconv.Itoa(a.Bits()), "scope", scope[a.scope])
	}
	group, fields = "inet", value.NewMap()
	if a.secondary {
		group, fields = "secondary", value.NewMap("type", "inet")
	}
	fields.Update(value.NewMap("address", a.Addr().String(), "netmask", net.IP(net.CIDRMask(a.Bits(), 32)).String(), "broadcast", a.broadcast, "label", a.label))
	return group, fields
}
