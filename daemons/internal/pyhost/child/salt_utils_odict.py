"""Stands in for salt.utils.odict."""

from collections import OrderedDict

__all__ = ["OrderedDict"]
