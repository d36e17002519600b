package target

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// ipcidr compiles an address or a network, to be sought in the grain ipv4 or
// ipv6.
func (m *Matcher) ipcidr(text string) (expr, error) {
	host, mask, isNetwork := strings.Cut(text, "/")
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return nil, errors.New("it is not an IP address or network")
	}
	contains := func(a netip.Addr) bool { return a == addr }
	if isNetwork {
		network := netip.PrefixFrom(addr, maskLength(mask, addr.Is4()))
		if !network.IsValid() {
			return nil, fmt.Errorf("%.50q is not a valid netmask", mask)
		}
		if network != network.Masked() {
			return nil, fmt.Errorf("it has host bits set; the network is %s", network.Masked())
		}
		contains = func(a netip.Addr) bool { return network.Contains(a.WithZone("")) }
	}
	grain := "ipv6"
	if addr.Is4() {
		grain = "ipv4"
	}
	m.needs[grains].add(grain)
	hasAddress := func(d *value.Map) bool {
		items, ok := value.Items(d.Get(grain))
		if !ok {
			items = []any{d.Get(grain)}
		}
		return slices.ContainsFunc(items, func(item any) bool {
			text, _ := item.(string)
			a, err := netip.ParseAddr(text)
			return err == nil && contains(a)
		})
	}
	return func(s *subject) verdict { return s.test(grains, hasAddress) }, nil
}

// maskLength reads "24" or, for IPv4, "255.255.255.0" or "0.0.0.255". It
// returns -1 for anything else.
func maskLength(mask string, is4 bool) int {
	if n, err := strconv.ParseUint(mask, 10, 8); err == nil {
		return int(n)
	}
	addr, err := netip.ParseAddr(mask)
	if err != nil || !is4 || !addr.Is4() {
		return -1
	}
	word := binary.BigEndian.Uint32(addr.AsSlice())
	for _, w := range [...]uint32{word, ^word} {
		if ones := bits.OnesCount32(w); ones+bits.TrailingZeros32(w) == 32 {
			return ones
		}
	}
	return -1
}
