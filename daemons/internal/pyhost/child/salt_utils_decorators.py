"""Stands in for salt.utils.decorators."""

import functools
from typing import Any, Callable, Dict


def memoize(function: Callable[..., Any]) -> Callable[..., Any]:
    """Remember results by the text of their arguments, which need not be hashable."""
    results: Dict[str, Any] = {}

    @functools.wraps(function)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        key = repr((args, sorted(kwargs.items())))
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return remembering


def depends(*dependencies: Any, fallback_function: Any = None) -> Callable[[Any], Any]:
    """Offer a function only if each dependency is True, or a name that its module has imported."""

    def decide(function: Any) -> Any:
        if all(needed is True or function.__globals__.get(needed) for needed in dependencies):
            return function
        if fallback_function is None:
            return None
        return functools.wraps(function)(lambda *args, **kwargs: fallback_function(*args, **kwargs))

    return decide
