"""Stands in for salt.loader, of which external pillars use the matchers."""

import functools
from typing import Any, Dict

import brine_channel

TARGET_TYPES = ("compound", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre", "pillar", "pillar_pcre")


def matchers(opts: Dict[str, Any]) -> Dict[str, Any]:
    def match(kind: str, tgt: Any, opts: Any = opts, minion_id: Any = None) -> Any:
        minion = {"id": minion_id or opts["id"], "grains": opts.get("grains"), "pillar": opts.get("pillar")}
        return brine_channel.ask("match", tgt=tgt, tgt_type=kind, **minion)

    return {f"{kind}_match.match": functools.partial(match, kind) for kind in TARGET_TYPES}
