package modules

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyip"
	"github.com/brine/brine/framing/value"
)

func networkModule() module.Module[*Env] {
	ofAddress := func(name, doc string, fn func(pyip.Address) any) module.Function[*Env] {
		return module.Func(name, doc, func(_ context.Context, _ *Env, a addressArg) (any, error) {
			ip, err := parseHost(a.Address)
			if err != nil {
				return nil, err
			}
			return fn(ip), nil
		})
	}
	return module.New("network",
		module.Func("ip_in_subnet", "Report whether an address, or any in a list, is in a network.", networkInSubnet),
		module.Func("calc_net", "Return the network of an address that has a prefix length or a mask.", networkCalcNet),
		module.Func("convert_cidr", "Return a network's address, mask and broadcast address.", networkConvertCIDR),
		ofAddress("is_private", "Report whether an address is reserved for private use.", func(ip pyip.Address) any { return ip.Is("private") }),
		ofAddress("is_loopback", "Report whether an address is a loopback one.", func(ip pyip.Address) any { return ip.Is("loopback") }),
		ofAddress("reverse_ip", "Return the name of an address's PTR record.", reverseName),
	)
}

type addressArg struct {
	Address any `salt:"ip_addr,required" doc:"The address."`
}

type cidrArg struct {
	CIDR string `salt:"cidr,required" doc:"The network, such as 10.0.0.0/8."`
}

func parseHost(v any) (pyip.Address, error) {
	ip, ok := pyip.Parse(v)
	if !ok || ip.Bits >= 0 {
		return ip, fmt.Errorf("%s does not appear to be an IPv4 or IPv6 address", value.Repr(v))
	}
	return ip, nil
}

// parseNetwork drops the host bits.
func parseNetwork(text string) (netip.Prefix, error) {
	ip, ok := pyip.Parse(text)
	if !ok {
		return netip.Prefix{}, fmt.Errorf("%s does not appear to be an IPv4 or IPv6 network", value.Repr(text))
	}
	return ip.Prefix().Masked(), nil
}

// networkInSubnet, like Salt, logs a malformed network and takes it to hold nothing.
func networkInSubnet(_ context.Context, env *Env, a struct {
	addressArg
	cidrArg
}) (bool, error) {
	network, ok := pyip.Parse(a.CIDR)
	if !ok || network.Prefix() != network.Prefix().Masked() {
		env.Log.Error("A network is malformed or has host bits set, and holds no address", "cidr", a.CIDR)
		return false, nil
	}
	items, isList := value.Items(a.Address)
	if !isList {
		items = []any{a.Address}
	}
	for _, item := range items {
		if ip, err := parseHost(item); err != nil || network.Prefix().Contains(ip.WithZone("")) {
			return err == nil, err
		}
	}
	return false, nil
}

func networkCalcNet(_ context.Context, _ *Env, a struct {
	addressArg
	Netmask any `salt:"netmask" doc:"A prefix length or a dotted mask, if the address has none."`
}) (string, error) {
	text := value.Str(a.Address)
	if a.Netmask != nil {
		text += "/" + value.Str(a.Netmask)
	}
	network, err := parseNetwork(text)
	return network.String(), err
}

func networkConvertCIDR(_ context.Context, _ *Env, a cidrArg) (*value.Map, error) {
	network, err := parseNetwork(a.CIDR)
	if err != nil {
		return nil, err
	}
	mask, last := net.CIDRMask(network.Bits(), network.Addr().BitLen()), network.Addr().AsSlice()
	for i := range last {
		last[i] |= ^mask[i]
	}
	text := func(raw []byte) string {
		ip, _ := netip.AddrFromSlice(raw)
		return ip.String()
	}
	return value.NewMap("network", network.Addr().String(), "netmask", text(mask), "broadcast", text(last)), nil
}

func reverseName(ip pyip.Address) any {
	labels, zone := strings.Split(ip.String(), "."), ".in-addr.arpa"
	if ip.Is6() {
		labels, zone = strings.Split(fmt.Sprintf("%x", ip.AsSlice()), ""), ".ip6.arpa"
	}
	slices.Reverse(labels)
	return strings.Join(labels, ".") + zone
}
