"""Stands in for salt.utils.yaml, with Brine's reader and writer."""

from typing import Any

import salt.exceptions

import brine_channel


class YAMLError(Exception):
    pass


def safe_load(stream: Any) -> Any:
    text = stream.read() if hasattr(stream, "read") else stream
    try:
        return brine_channel.ask("yaml_load", text=text.decode("utf-8") if isinstance(text, bytes) else text)
    except salt.exceptions.CommandExecutionError as exc:
        raise YAMLError(str(exc)) from None


def safe_dump(data: Any, stream: Any = None, **options: Any) -> Any:
    known = {
        "default_flow_style": None,
        "allow_unicode": True,
        "sort_keys": True,
        "indent": 0,
        "width": 0,
        "explicit_start": False,
        "explicit_end": False,
    }
    for name in options.keys() - known.keys():
        raise TypeError(f"Brine's stand-in for salt.utils.yaml does not support {name}")
    text = brine_channel.ask("yaml_dump", data=data, **dict(known, **options))
    if stream is None:
        return text
    stream.write(text)
    return None


load, dump = safe_load, safe_dump
