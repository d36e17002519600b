"""Stands in for salt.utils.platform."""

import platform
import sys
from typing import Callable


def _is(prefix: str) -> Callable[[], bool]:
    return lambda: sys.platform.startswith(prefix)


is_linux, is_darwin, is_windows, is_sunos, is_aix = map(_is, ("linux", "darwin", "win", "sunos", "aix"))
is_freebsd, is_netbsd, is_openbsd = map(_is, ("freebsd", "netbsd", "openbsd"))


def is_proxy() -> bool:
    """Brine has no proxy minions."""
    return False


def is_aarch64() -> bool:
    return platform.machine().startswith(("aarch64", "arm64"))
