"""Run jobs through Python Salt's own job code, and describe its functions.

Reads {"config": path, "calls": [[fun, arg...]], "functions": [name]} from
standard input, and writes results, signatures and grains to standard output.
"""

import inspect
import json
import socket
import sys
import tempfile
import types
from typing import Any

import salt.client
import salt.config
import salt.loader
import salt.minion


def no_dns(*_args: Any, **_kwargs: Any) -> Any:
    raise socket.gaierror("tests resolve no names")


def signature(function: Any) -> dict[str, Any]:
    positional, keyword, defaults, varargs = [], [], {}, False
    for p in inspect.signature(function).parameters.values():
        if p.kind is p.VAR_POSITIONAL:
            varargs = True
        elif p.kind is p.KEYWORD_ONLY:
            keyword.append(p.name)
        elif p.kind is not p.VAR_KEYWORD:
            positional.append(p.name)
        if p.default is not p.empty:
            plain = isinstance(p.default, (str, int, float))
            defaults[p.name] = p.default if plain else None
    return {
        "positional": positional,
        "keyword": keyword,
        "defaults": defaults,
        "varargs": varargs,
    }


def run_job(minion: Any, call: list[Any]) -> dict[str, Any]:
    results: list[dict[str, Any]] = []
    minion._return_pub = lambda ret, **_: results.append(ret)
    job = {"jid": "20000101000000000000", "fun": call[0], "arg": call[1:], "ret": ""}
    salt.minion.Minion._thread_return(minion, minion.opts, job)
    result = {key: results[0][key] for key in ("return", "retcode", "success")}
    default = getattr(minion.functions.get(call[0]), "__outputter__", None)
    if out := results[0].get("out", default):
        result["out"] = out
    copy: dict[str, Any] = json.loads(json.dumps(result))
    return copy


def main() -> None:
    for name in ("getaddrinfo", "gethostbyaddr", "gethostbyname"):
        setattr(socket, name, no_dns)
    request = json.load(sys.stdin)
    opts = salt.config.minion_config(request["config"])
    opts["local"] = True
    minion = salt.client.Caller(mopts=opts).sminion
    grains = json.loads(json.dumps(minion.opts["grains"]))
    minion.connected = True
    minion.gen_modules = lambda: None
    minion._return_retry_timer = lambda **_: 1
    minion._execute_job_function = types.MethodType(salt.minion.Minion._execute_job_function, minion)
    with tempfile.TemporaryDirectory() as minion.proc_dir:
        results = [run_job(minion, call) for call in request["calls"]]
    loader = salt.loader.minion_mods(opts)
    signatures = {name: signature(loader[name].func) for name in request["functions"]}
    json.dump({"results": results, "signatures": signatures, "grains": grains}, sys.stdout)


if __name__ == "__main__":
    main()
