"""Stands in for the import of one of Salt's execution modules, such as salt.modules.file."""

import functools
import sys
from types import ModuleType
from typing import Any

import brine_world

# Grain modules call these private ones, having no __salt__.
QUIET = {"_run_quiet": "run", "_run_all_quiet": "run_all", "_retcode_quiet": "retcode"}


class Forwarder(ModuleType):
    def __getattr__(self, name: str) -> Any:
        module = self.__name__.rpartition(".")[2].replace("cmdmod", "cmd")
        if module == "cmd" and name in QUIET:
            return functools.partial(brine_world.built_in, "cmd." + QUIET[name], output_loglevel="quiet")
        if name.startswith("_"):
            raise AttributeError(f"Brine's stand-in for {self.__name__} has no {name}")
        return functools.partial(brine_world.built_in, f"{module}.{name.rstrip('_')}")


def forward(name: str) -> None:
    sys.modules[name].__class__ = Forwarder
