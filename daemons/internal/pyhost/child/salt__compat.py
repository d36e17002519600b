"""Stands in for salt._compat."""

import ipaddress

__all__ = ["ipaddress"]
