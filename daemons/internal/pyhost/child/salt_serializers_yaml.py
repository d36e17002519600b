"""Stands in for salt.serializers.yaml."""

from typing import Any

import salt.utils.yaml

available = True
deserialize = salt.utils.yaml.safe_load


def serialize(obj: Any, **options: Any) -> str:
    options.setdefault("allow_unicode", False)
    text: str = salt.utils.yaml.safe_dump(obj, **options)
    return text[:-5] if text.endswith("\n...\n") else text[:-1]
