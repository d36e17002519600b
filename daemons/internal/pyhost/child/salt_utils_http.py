"""Stands in for salt.utils.http, with Brine's http.query."""

from typing import Any

import brine_world


def query(url: str, method: str = "GET", params: Any = None, data: Any = None, **options: Any) -> Any:
    options.pop("opts", None)  # Brine has them
    return brine_world.built_in("http.query", url, method=method, params=params, data=data, **options)
