"""Usage: calls.py CALLS OUT. Does what many salt-calls would, but starts up once.

CALLS is a JSON list of [configuration folder, function, argument...]. For the
nth, OUT/n.status gets the return code and OUT/n.json the return, unless the
function raises; then OUT/n.log says why.
"""

import importlib
import json
import os
import pathlib
import sys
from typing import Any


def salt(name: str) -> Any:
    return importlib.import_module("salt." + name)


def start(folder: str) -> Any:
    opts = salt("config").minion_config(folder + "/minion")
    opts.update(__cli="salt-call", conf_file=folder + "/minion")
    return salt("minion").SMinion(opts)


def call(minion: Any, function: Any, words: list[str], out: pathlib.Path) -> None:
    args, kwargs = salt("utils.args").parse_input(words, condition=False)
    try:
        result = function(*args, **kwargs)
        out.with_suffix(".json").write_text(json.dumps({"local": result}, default=repr))
        status = minion.functions.pack["__context__"].get("retcode", 0)
    except Exception as error:  # noqa: BLE001
        out.with_suffix(".log").write_text(str(error))
        status = 1
    out.with_suffix(".status").write_text(str(status))


def main() -> None:
    calls = json.loads(pathlib.Path(sys.argv[1]).read_text())
    current = ""
    minion: Any = None
    for n, (folder, fun, *words) in enumerate(calls):
        if folder != current:
            current, minion = folder, start(folder)
        function = minion.functions[fun]
        # As in a minion, each call has a process of its own: one can affect the next.
        if os.fork() == 0:
            call(minion, function, words, pathlib.Path(sys.argv[2], str(n)))
            os._exit(0)
        os.wait()


main()
