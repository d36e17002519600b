"""Modules of Salt's whose attributes are found when they are used."""

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

import brine_world

# Grain modules call these private ones, having no __salt__.
QUIET = {"_run_quiet": "run", "_run_all_quiet": "run_all", "_retcode_quiet": "retcode"}


class Forwarder(ModuleType):
    """Stands in for one of Salt's execution modules, such as salt.modules.file."""

    def __getattr__(self, name: str) -> Any:
        module = self.__name__.rpartition(".")[2].replace("cmdmod", "cmd")
        if module == "cmd" and name in QUIET:
            return functools.partial(brine_world.built_in, "cmd." + QUIET[name], output_loglevel="quiet")
        if name.startswith("_"):
            raise AttributeError(f"Brine's stand-in for {self.__name__} has no {name}")
        return functools.partial(brine_world.built_in, f"{module}.{name.rstrip('_')}")


def forward(name: str) -> None:
    sys.modules[name].__class__ = Forwarder


class Package(ModuleType):
    """In Salt's daemons nearly all of salt.utils has been imported, and code relies on that."""

    def __getattr__(self, name: str) -> ModuleType:
        if name.startswith("__"):
            raise AttributeError(name)
        try:
            return importlib.import_module(f"{self.__name__}.{name}")
        except ModuleNotFoundError as exc:
            raise AttributeError(str(exc)) from None


def complete(package: ModuleType) -> None:
    package.__class__ = Package
