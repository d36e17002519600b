"""Record Python's answers: python record.py > python.json

The values match samples in python_test.go, in order.
"""

import json
from datetime import datetime

VALUES: list[object] = [
    None, False, True, 0, 1, -1, 2**53, 2**53 + 1, 2**63 - 1, -(2**63), 2**63, 2**64 + 1, -(2**70),
    0.0, -0.0, 1.0, 0.1, -1.5, 1e-4, 9.9e-5, 1e15, 1e16, 1e100, 5e-324,
    2.0**53, 2.0**63, -(2.0**63), 2.0**64, -(2.0**70), float("inf"), float("-inf"),
    "", "1", "a", "None", "b'a'", "it's", '"', "'\"", "\\\n\r\t\x00\x1b\x7f",
    "\xe9\u4e16\U0001f600", "\x85\xa0\xad\u200b\u2028\ue000\U000e0001",
    b"", b"a", b"it's", b"'\"\\\n\x00\x7f\x80\xff",
    datetime(2024, 2, 29), datetime(2024, 2, 29, 1, 2, 3), datetime(987, 1, 2, 3, 4, 0, 50),
    (), (1,), (True,), (1.0,), ("1",), (1.5,), ("1.5",), ("a",), (b"a",), ("a", "b"), ("a','b",),
    ((1,), 2), ((1, 2),), (None,), ([],),
    [], [1], [True], [1, "a", [None, b"a"]],
    {}, {"a": 1, "b": 2}, {"b": 2.0, "a": True}, {"a": 1, "c": 2}, {"a": None}, {"b": None},
    {1: [], (2,): {}}, {True: [], (2.0,): {}},
]


def hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def answers(value: object) -> dict[str, object]:
    return {
        "repr": repr(value),
        "str": str(value),
        "type": type(value).__name__,
        "truth": bool(value),
        "hashable": hashable(value),
        "equal": [i for i, other in enumerate(VALUES) if value == other],
    }


print("[\n" + ",\n".join(json.dumps(answers(value)) for value in VALUES) + "\n]")
