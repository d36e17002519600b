"""Compile and run high data with Python Salt's State class.

Reads {"root": folder, "cases": [{"high": data, "test": bool}]} from standard
input, and writes each case's errors, chunks and results to standard output.
"""

import copy
import json
import sys
from typing import Any

import salt.config
import salt.state


def compiled(state: Any, high: Any) -> tuple[Any, Any]:
    high, errors = state.reconcile_extend(high)
    errors += state.verify_high(high)
    if not errors:
        high, errors = state.requisite_in(high)
    if errors:
        return [], errors
    chunks, errors = state.compile_high_data(state.apply_exclude(high))
    return chunks, errors


def answer(state: Any, case: dict[str, Any]) -> dict[str, Any]:
    chunks, errors = compiled(state, copy.deepcopy(case["high"]))
    if errors:
        return {"errors": errors}
    state.reset_run_num()
    state.pre = {}
    state.opts["test"] = state.states.opts["test"] = case["test"]
    return {"chunks": chunks, "results": state.call_high(case["high"])}


def main() -> None:
    request = json.load(sys.stdin)
    root = request["root"]
    overrides = {
        "id": "test",
        "root_dir": root,
        "master": "127.0.0.1",
        "file_client": "local",
        "file_roots": {"base": [root]},
        "pillar_roots": {"base": [root]},
    }
    opts = salt.config.apply_minion_config(overrides)
    opts["grains"] = {"id": "test", "os": "Debian", "kernel": "Linux"}
    state = salt.state.State(opts, initial_pillar={"unused": True})
    json.dump([answer(state, case) for case in request["cases"]], sys.stdout)


if __name__ == "__main__":
    main()
