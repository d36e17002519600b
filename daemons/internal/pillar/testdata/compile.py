"""Compile pillars with Python Salt: a JSON list of requests in, one of results out."""

import json
import sys
from typing import Any

import salt.config
import salt.pillar


def plain(data: Any) -> Any:
    """Return data in built-in types, which print alike everywhere."""
    if isinstance(data, dict):
        return {key: plain(item) for key, item in data.items()}
    if isinstance(data, list):
        return [plain(item) for item in data]
    return data


def compile_one(request: dict[str, Any]) -> dict[str, Any]:
    """Return a pillar's text and, apart from it, its errors."""
    opts = salt.config.master_config(request["config"])
    if any("git" in ext for ext in opts["ext_pillar"]):
        opts["__role"] = "minion"  # so that it fetches for itself
    pillar = plain(
        salt.pillar.Pillar(
            opts,
            request["grains"],
            request["grains"]["id"],
            request.get("saltenv"),
            pillarenv=request.get("pillarenv"),
            ext=request.get("ext"),
            pillar_override=request.get("override"),
            extra_minion_data=request.get("extra"),
        ).compile_pillar()
    )
    errors = pillar.pop("_errors", [])
    return {"pillar": repr(pillar), "errors": errors}


if __name__ == "__main__":
    json.dump([compile_one(request) for request in json.load(sys.stdin)], sys.stdout)
