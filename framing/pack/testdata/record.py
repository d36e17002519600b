"""Record what Salt packs: python record.py > python.json, with Salt installed."""

import hashlib
import json
from collections.abc import Callable
from datetime import datetime

import salt.payload

EDGES = [n + d for bits in (5, 7, 8, 15, 16, 31, 32, 63) for n in (2**bits, -(2**bits)) for d in (-1, 0)]
VALUES: list[object] = [
    None, False, True, 0, -1, *[n for n in EDGES if n >= -(2**63)], 2**64 - 1,
    0.0, -0.0, 1.0, 0.1, 1e300, float("inf"), float("nan"),
    "", "\xe9\u4e16\U0001f600", b"", b"text", b"\xff\x00",
    datetime(2024, 2, 29), datetime(2024, 2, 29, 1, 2, 3, 456),
    [], {}, [[], [{}], None, b"a", [b"\xff"]], {"z": 1, "a": 2, "m": {b"k": b"v"}},
    {1: "int", None: "none", 1.5: "float", b"\xff": "bytes", False: "bool"},
    {"fun": "cmd.run", "arg": ["ls", {"__kwarg__": True, "timeout": 5}], "tgt": "*"},
]
SIZED: dict[str, Callable[[int], object]] = {
    "str": lambda n: "x" * n,
    "bytes": lambda n: b"x" * n,
    "list": lambda n: [None] * n,
    "dict": lambda n: dict.fromkeys(range(n)),
}


def pack(value: object) -> bytes:
    return bytes(salt.payload.dumps(value, use_bin_type=True))


def rows(items: list[dict[str, object]]) -> str:
    return "[\n" + ",\n".join(json.dumps(item) for item in items) + "\n]"


values = rows([
    {"hex": pack(v).hex(), "repr": repr(v), "loose": repr(salt.payload.loads(pack(v)))} for v in VALUES
])
sizes = rows([
    {"type": name, "len": n, "sha256": hashlib.sha256(pack(make(n))).hexdigest()}
    for name, make in SIZED.items()
    for n in (15, 16, 31, 32, 255, 256, 65535, 65536)
])
print(f'{{"values": {values},\n"sizes": {sizes}}}')
