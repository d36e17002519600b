"""Usage: calls.py CALLS OUT. Does in one process what many salt-calls would.

CALLS is a JSON list of [configuration folder, function, argument...]. For the
nth, OUT/n.json gets the return and OUT/n.status the return code, unless the
function raises; then OUT/n.log says why.
"""

import importlib
import json
import pathlib
import sys
from typing import Any


def salt(name: str) -> Any:
    return importlib.import_module("salt." + name)


def start(folder: str) -> Any:
    opts = salt("config").minion_config(folder + "/minion")
    opts.update(__cli="salt-call", conf_file=folder + "/minion")
    return salt("minion").SMinion(opts)


def call(minion: Any, fun: str, words: list[str]) -> tuple[Any, int]:
    context = minion.functions.pack["__context__"]
    context["retcode"] = 0
    args, kwargs = salt("utils.args").parse_input(words, condition=False)
    return minion.functions[fun](*args, **kwargs), context["retcode"]


def main() -> None:
    out = pathlib.Path(sys.argv[2])
    current, minion = "", None
    for n, (folder, fun, *words) in enumerate(json.loads(pathlib.Path(sys.argv[1]).read_text())):
        if folder != current:
            current, minion = folder, start(folder)
        try:
            result, status = call(minion, fun, words)
            (out / f"{n}.json").write_text(json.dumps({"local": result}, default=repr))
        except Exception as error:  # noqa: BLE001
            (out / f"{n}.log").write_text(str(error))
            status = 1
        (out / f"{n}.status").write_text(str(status))


main()
