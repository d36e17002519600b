// Package pyip reads and classifies IP addresses as Python's ipaddress does.
package pyip

import (
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Address is an IP address, and the length of its prefix if it was given one.
type Address struct {
	netip.Addr
	Bits int // -1 if absent
}

// Parse reads text that holds an address, with or without a prefix length or a
// dotted mask after a slash.
func Parse(v any) (Address, bool) {
	text, _ := v.(string)
	host, mask, hasMask := strings.Cut(text, "/")
	ip, err := netip.ParseAddr(host)
	if err != nil || !hasMask {
		return Address{ip, -1}, err == nil
	}
	if dotted, err := netip.ParseAddr(mask); err == nil && dotted.Is4() && ip.Is4() {
		b := dotted.As4()
		n := uint32(b[0])<<24 | uint32(b[1])<<16 | uint32(b[2])<<8 | uint32(b[3])
		return Address{ip, bits.OnesCount32(n)}, bits.LeadingZeros32(^n) == bits.OnesCount32(n)
	}
	n, err := strconv.ParseUint(mask, 10, 8)
	return Address{ip, int(n)}, err == nil && int(n) <= ip.BitLen()
}

func (a Address) String() string {
	if a.Bits < 0 {
		return a.Addr.String()
	}
	return fmt.Sprintf("%s/%d", a.Addr, a.Bits)
}

// Prefix keeps the host bits.
func (a Address) Prefix() netip.Prefix {
	if a.Bits < 0 {
		return netip.PrefixFrom(a.Addr, a.BitLen())
	}
	return netip.PrefixFrom(a.Addr, a.Bits)
}

func (a Address) within(networks string) bool {
	return slices.ContainsFunc(strings.Fields(networks), func(network string) bool {
		return netip.MustParsePrefix(network).Contains(a.WithZone(""))
	})
}

// Is reports whether the address has the property that an option names.
func (a Address) Is(option string) bool {
	const private = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31 192.0.2.0/24 " +
		"192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 " +
		"::/127 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10"
	switch option {
	case "private":
		return a.within(private)
	case "global", "public":
		return !a.within(private)
	case "link-local", "linklocal", "link_local", "ll":
		return a.IsLinkLocalUnicast()
	case "loopback", "lo":
		return a.IsLoopback()
	case "multicast":
		return a.IsMulticast()
	case "reserved":
		return a.within("240.0.0.0/4") || a.Is6() && !a.within("2000::/3 fc00::/7 fe80::/9 ff00::/8")
	case "site-local", "site_local", "sl":
		return a.within("fec0::/10")
	case "unspecified":
		return a.IsUnspecified()
	}
	return true
}
