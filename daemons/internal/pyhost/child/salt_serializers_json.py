"""Stands in for salt.serializers.json."""

import json
from typing import Any

import salt.utils.json

available = True
serialize = salt.utils.json.dumps


def deserialize(stream_or_string: Any, **options: Any) -> Any:
    load: Any = json.load if hasattr(stream_or_string, "read") else json.loads
    return load(stream_or_string, **options)
