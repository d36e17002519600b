"""Stands in for salt.utils.json."""

import json
from typing import Any

load, loads = json.load, json.loads


def dumps(obj: Any, **options: Any) -> str:
    options.setdefault("ensure_ascii", False)
    return json.dumps(obj, **options)


def dump(obj: Any, fp: Any, **options: Any) -> None:
    fp.write(dumps(obj, **options))
