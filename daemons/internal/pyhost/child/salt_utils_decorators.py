"""Stands in for salt.utils.decorators."""

import functools
from typing import Any, Callable

memoize = functools.lru_cache(maxsize=None)


def depends(*dependencies: Any, fallback_function: Any = None) -> Callable[[Any], Any]:
    """Offer a function only if each dependency is True, or a name that its module has imported."""

    def decide(function: Any) -> Any:
        if all(needed is True or function.__globals__.get(needed) for needed in dependencies):
            return function
        if fallback_function is None:
            return None
        return functools.wraps(function)(lambda *args, **kwargs: fallback_function(*args, **kwargs))

    return decide
