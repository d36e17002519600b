"""Stands in for salt.runner."""

from typing import Any

import brine_world


class RunnerClient:
    def __init__(self, opts: Any) -> None:
        self.opts = opts

    def cmd(self, fun: str, arg: Any = None, pub_data: Any = None, kwarg: Any = None, print_event: bool = False) -> Any:
        return brine_world.runner(fun, arg or (), kwarg)
