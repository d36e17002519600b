"""Stands in for salt.utils.versions."""

import operator
import re
from typing import Any, Tuple

OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


class LooseVersion:
    """A version whose runs of digits compare as numbers."""

    def __init__(self, vstring: str) -> None:
        self.vstring = vstring
        self.version = [int(part) if part.isdigit() else part for part in re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)]

    def _key(self) -> Tuple[Any, ...]:
        return tuple((isinstance(part, str), part) for part in self.version)

    def _compare(self, other: Any) -> int:
        ours, theirs = self._key(), LooseVersion(str(other))._key()
        return (ours > theirs) - (ours < theirs)

    def __str__(self) -> str:
        return self.vstring

    def __hash__(self) -> int:
        return hash(self._key())

    def __eq__(self, other: object) -> bool:
        return self._compare(other) == 0

    def __lt__(self, other: Any) -> bool:
        return self._compare(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._compare(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._compare(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._compare(other) >= 0


def version_cmp(pkg1: Any, pkg2: Any, ignore_epoch: bool = False) -> int:
    first, second = (str(v).split(":", 1)[-1] if ignore_epoch else str(v) for v in (pkg1, pkg2))
    return LooseVersion(first)._compare(second)


def compare(ver1: Any = "", oper: str = "==", ver2: Any = "", cmp_func: Any = None, ignore_epoch: bool = False) -> bool:
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return order is not None and oper in OPERATORS and bool(OPERATORS[oper](order, 0))
