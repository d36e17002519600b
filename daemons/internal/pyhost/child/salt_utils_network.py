"""Stands in for salt.utils.network."""

import functools
import ipaddress
import socket
from typing import Any, Callable, Optional

import brine_world

interfaces = functools.partial(brine_world.built_in, "network.interfaces")
ip_addrs = functools.partial(brine_world.built_in, "network.ip_addrs")
ip_addrs6 = functools.partial(brine_world.built_in, "network.ip_addrs6")
get_fqhostname = socket.getfqdn


def _parses(parse: Callable[[Any], Any]) -> Callable[[Any], bool]:
    def test(text: Any) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return test


is_ip, is_ipv4, is_ipv6 = map(_parses, (ipaddress.ip_address, ipaddress.IPv4Address, ipaddress.IPv6Address))


def in_subnet(cidr: str, addr: Any = None) -> bool:
    if not _parses(ipaddress.ip_network)(cidr):
        return False
    addresses = [addr] if isinstance(addr, str) else addr or ip_addrs() + ip_addrs6()
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for address in addresses)


def calc_net(ipaddr: str, netmask: Any = None) -> str:
    return str(ipaddress.ip_network(ipaddr if netmask is None else f"{ipaddr}/{netmask}", strict=False))


def mac2eui64(mac: str, prefix: Optional[str] = None) -> Optional[str]:
    """Return the interface identifier for a MAC address, within a network if one is given.

    As in Salt the universal bit is set, not inverted, so that a host keeps its address.
    """
    digits = "".join(c for c in mac if c not in ".:-").lower()
    identifier = int(digits[:6] + "fffe" + digits[6:], 16) | (2 << 56)
    if prefix is None:
        return ":".join(f"{identifier >> shift & 0xFFFF:04x}" for shift in (48, 32, 16, 0))
    try:
        network = ipaddress.ip_network(prefix, strict=False)
        return f"{network[identifier]}/{network.prefixlen}"
    except (ValueError, IndexError):
        return None
