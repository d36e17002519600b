"""Values as lines of JSON. wire.go is the other side, and describes the form."""

import base64
import datetime
import json
from collections import abc
from typing import Any, Dict

TAG = "\x00"
TIME = "%Y-%m-%dT%H:%M:%S.%f"


def flatten(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, abc.Mapping):
        if all(isinstance(key, str) for key in value) and TAG not in value:
            return {key: flatten(item) for key, item in value.items()}
        return {TAG: ["dict"] + [flatten(part) for pair in value.items() for part in pair]}
    if isinstance(value, (bytes, bytearray)):
        return {TAG: ["bytes", base64.b64encode(value).decode("ascii")]}
    if isinstance(value, tuple):
        return {TAG: ["tuple"] + [flatten(item) for item in value]}
    if isinstance(value, datetime.datetime):
        return {TAG: ["datetime", value.replace(tzinfo=None).isoformat(timespec="microseconds")]}
    if isinstance(value, (abc.Sequence, abc.Set, abc.ValuesView, abc.Iterator)):
        return [flatten(item) for item in value]
    return str(value)


def restore(pairs: Dict[str, Any]) -> Any:
    if TAG not in pairs:
        return pairs
    name, *content = pairs[TAG]
    if name == "dict":
        return dict(zip(content[::2], content[1::2]))
    if name == "bytes":
        return base64.b64decode(content[0])
    if name == "datetime":
        return datetime.datetime.strptime(content[0], TIME)
    return tuple(content)


def encode(message: Dict[str, Any]) -> bytes:
    text = json.dumps(flatten(message), ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "replace") + b"\n"


def decode(line: bytes) -> Any:
    return json.loads(line.decode("utf-8"), object_hook=restore)
