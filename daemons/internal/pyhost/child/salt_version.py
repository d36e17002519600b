"""Stands in for salt.version, with the release that Brine follows."""

import brine_world

__version__ = brine_world.salt_version
__version_info__ = tuple(int(part) for part in __version__.split("."))
