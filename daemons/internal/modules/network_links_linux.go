package modules

import (
	"encoding/binary"
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

var scopes = map[uint8]string{unix.RT_SCOPE_UNIVERSE: "global", unix.RT_SCOPE_SITE: "site", unix.RT_SCOPE_LINK: "link", unix.RT_SCOPE_HOST: "host"}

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
			Prefix: netip.PrefixFrom(ip, int(header[1])), scope: scopes[header[3]],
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
