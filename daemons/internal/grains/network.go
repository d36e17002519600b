package grains

import (
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

func interfaces() *value.Map {
	hardware, by4, by6, both := value.NewMap(), value.NewMap(), value.NewMap(), value.NewMap()
	var all4, all6 []netip.Addr
	links, _ := net.Interfaces()
	for _, link := range links {
		v4, v6 := addresses(link)
		all4, all6 = append(all4, v4...), append(all6, v6...)
		if link.Flags&net.FlagLoopback != 0 {
			link.HardwareAddr = make(net.HardwareAddr, 6) // Go leaves out an address of all zeros
		}
		hardware.Set(link.Name, link.HardwareAddr.String())
		by4.Set(link.Name, addressList(v4))
		by6.Set(link.Name, addressList(v6))
		both.Set(link.Name, addressList(slices.Concat(v4, v6)))
	}
	return value.NewMap("hwaddr_interfaces", hardware, "ip4_interfaces", by4, "ip6_interfaces", by6,
		"ip_interfaces", both, "ipv4", addressSet(all4), "ipv6", addressSet(all6))
}

func addresses(link net.Interface) (v4, v6 []netip.Addr) {
	addrs, _ := link.Addrs()
	for _, a := range addrs {
		switch prefix, err := netip.ParsePrefix(a.String()); {
		case err != nil:
		case prefix.Addr().Is4():
			v4 = append(v4, prefix.Addr())
		default:
			v6 = append(v6, prefix.Addr())
		}
	}
	return v4, v6
}

func addressList(addrs []netip.Addr) *value.List {
	list := value.NewList()
	for _, a := range addrs {
		list.Append(a.Unmap().String())
	}
	return list
}

func addressSet(addrs []netip.Addr) *value.List {
	slices.SortFunc(addrs, netip.Addr.Compare)
	return addressList(slices.Compact(addrs))
}

// gateways gives each default route's next hop, or true if it has none.
func gateways(h hostFS) *value.Map {
	const reject = 0x200 // RTF_REJECT
	var v4, v6 any = false, false
	for line := range strings.Lines(h.read("proc/net/route")) {
		// interface, destination, gateway, flags, references, uses, metric, mask
		if f := strings.Fields(line); len(f) > 7 && f[1] == "00000000" && f[7] == "00000000" {
			n, _ := strconv.ParseUint(f[2], 16, 32)
			v4 = nextHop(binary.NativeEndian.AppendUint32(nil, uint32(n)))
			break
		}
	}
	for line := range strings.Lines(h.read("proc/net/ipv6_route")) {
		// destination, length, source, length, next hop, metric, references, uses, flags
		if f := strings.Fields(line); len(f) > 8 && f[1] == "00" {
			if flags, _ := strconv.ParseUint(f[8], 16, 32); flags&reject == 0 {
				raw, _ := hex.DecodeString(f[4])
				v6 = nextHop(raw)
				break
			}
		}
	}
	return value.NewMap("ip_gw", v4 != false || v6 != false, "ip4_gw", v4, "ip6_gw", v6)
}

func nextHop(raw []byte) any {
	if addr, ok := netip.AddrFromSlice(raw); ok && !addr.IsUnspecified() {
		return addr.String()
	}
	return true
}

func resolvConf(h hostFS) *value.Map {
	text, ok := h.lookup("run/systemd/resolve/resolv.conf", "etc/resolv.conf")
	if !ok {
		return nil
	}
	var servers, v4, v6, sortlist, search, options []string
	var domain string
	for line := range strings.Lines(text) {
		f := strings.Fields(line)
		if i := slices.IndexFunc(f, func(w string) bool { return w[0] == '#' || w[0] == ';' }); i >= 0 {
			f = f[:i]
		}
		if len(f) < 2 {
			continue
		}
		switch strings.ToLower(f[0]) {
		case "nameserver":
			addr, err := netip.ParseAddr(f[1])
			if err != nil || slices.Contains(servers, addr.String()) {
				continue
			}
			if servers = append(servers, addr.String()); addr.Is4() {
				v4 = append(v4, addr.String())
			} else {
				v6 = append(v6, addr.String())
			}
		case "domain":
			domain = f[1]
		case "search":
			search = f[1:]
		case "sortlist":
			sortlist = append(sortlist, f[1:]...)
		case "options":
			options = append(options, f[1])
		}
	}
	return value.NewMap("dns", value.NewMap("nameservers", servers, "ip4_nameservers", v4, "ip6_nameservers", v6,
		"sortlist", sortlist, "domain", domain, "search", search, "options", options))
}
