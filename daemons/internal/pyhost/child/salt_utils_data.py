"""Stands in for salt.utils.data."""

from collections import abc
from typing import Any, Dict

import brine_channel


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    path = delimiter.join(map(str, key)) if isinstance(key, (list, tuple)) else str(key)
    found = brine_channel.ask("traverse", data=data, key=path, delimiter=delimiter)
    return found[0] if found else default


def traverse_dict(data: Any, key: str, default: Any = None, delimiter: str = ":") -> Any:
    try:
        for part in key.split(delimiter):
            data = data[part]
    except (KeyError, IndexError, TypeError):
        return default
    return data


def compare_dicts(old: Any = None, new: Any = None) -> Dict[Any, Any]:
    old, new = old or {}, new or {}
    return {
        key: {"old": old.get(key, ""), "new": new.get(key, "")}
        for key in {**old, **new}
        if key not in old or key not in new or old[key] != new[key]
    }


def is_true(value: Any = None) -> bool:
    for number in (int, float):
        try:
            return number(value) > 0
        except (ValueError, TypeError):
            pass
    return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_list(value: Any) -> bool:
    return isinstance(value, list)


def decode(data: Any, encoding: Any = None, errors: str = "strict") -> Any:
    if isinstance(data, abc.Mapping):
        return {decode(key, encoding, errors): decode(item, encoding, errors) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [decode(item, encoding, errors) for item in data]
    return data.decode(encoding or "utf-8", errors) if isinstance(data, bytes) else data
