"""Stands in for salt.utils.data."""

import contextlib
from collections import abc
from typing import Any, Dict, Iterator, Tuple

import brine_channel


def _places(data: Any, part: Any) -> Iterator[Tuple[Any, Any]]:
    """Yield each container and key that one part of a path may mean, the likeliest first."""
    if isinstance(data, list):
        with contextlib.suppress(ValueError):
            part = int(part)
        yield from ((item, part) for item in data if isinstance(item, dict))
    yield data, part
    if isinstance(data, abc.Mapping) and isinstance(part, str):
        with contextlib.suppress(Exception):  # it is not YAML
            yield data, brine_channel.ask("yaml_load", text=part)


def traverse_dict_and_list(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    for part in key if isinstance(key, (list, tuple)) else str(key).split(delimiter):
        for container, index in _places(data, part):
            with contextlib.suppress(LookupError, TypeError):
                data = container[index]
                break
        else:
            return default
    return data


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
