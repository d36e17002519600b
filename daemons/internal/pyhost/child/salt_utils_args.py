"""Stands in for salt.utils.args."""

import shlex
from typing import Any, Dict, List

import salt.exceptions


def clean_kwargs(**kwargs: Any) -> Dict[str, Any]:
    return {key: item for key, item in kwargs.items() if not key.startswith("__")}


def invalid_kwargs(invalid: Any, raise_exc: bool = True) -> str:
    names = [f"{key}={item}" for key, item in invalid.items()] if isinstance(invalid, dict) else invalid
    message = "The following keyword arguments are not valid: " + ", ".join(names)
    if raise_exc:
        raise salt.exceptions.SaltInvocationError(message)
    return message


def shlex_split(s: Any, **kwargs: Any) -> Any:
    return shlex.split(s, **kwargs) if isinstance(s, str) else s


def split_input(val: Any, mapper: Any = None) -> List[Any]:
    items = val if isinstance(val, list) else [item.strip() for item in str(val).split(",")]
    return [mapper(item) if mapper else item for item in items]
