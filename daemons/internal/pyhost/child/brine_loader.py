"""Loads the site's modules by Salt's rules."""

import contextlib
import functools
import importlib
import importlib.util
import inspect
import os
import site
import sys
from types import ModuleType
from typing import Any, Dict, Iterator, List, Optional, Tuple

import brine_channel
import brine_salt
import brine_trust
import brine_world
from brine_channel import Message, Unavailable
from brine_world import Function

# Salt's decorators read a module's kind from its name.
PREFIX = "salt.loaded.ext."
TAGS = {"modules": "module", "renderers": "render"}


class Loaded:
    """What came of loading a unit: a file of the site's, or a module of Salt's."""

    def __init__(self) -> None:
        self.functions: Dict[str, Function] = {}
        self.module: Optional[ModuleType] = None
        self.refusal = ""
        self.broken = False
        self.loading = True


units: Dict[Tuple[str, str, str], Loaded] = {}
# The variables of the call in progress, such as __env__, by kind of module.
injected: Dict[str, Message] = {}
utils_dirs: List[str] = []


def reset(dirs: List[str]) -> None:
    """Forget what was loaded, so that new files and packages are seen."""
    if units:
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__") or ""
            if name.startswith(PREFIX) or any(path.startswith(os.path.join(d, "")) for d in utils_dirs):
                del sys.modules[name]
        for folder in site.getsitepackages():
            if os.path.isdir(folder):
                site.addsitedir(folder)
    units.clear()
    brine_salt.reset()
    utils_dirs[:] = dirs
    sys.path.extend(d for d in dirs if d not in sys.path)
    sys.path_importer_cache.clear()
    importlib.invalidate_caches()


def load(unit: Message) -> Loaded:
    kind, name, path = key = unit["kind"], unit["name"], unit["path"]
    if key in units:
        return units[key]
    loaded = units[key] = Loaded()
    try:
        if path:
            load_file(loaded, kind, name, path)
        else:
            loaded.functions, loaded.refusal = brine_salt.load(kind, name)
    except (Exception, SystemExit) as exc:
        reason = str(exc) if isinstance(exc, ImportError) else brine_channel.trace(exc).strip()
        loaded.functions, loaded.broken = {}, True
        loaded.refusal = f"'{name}' could not be loaded: {reason}"
    finally:
        loaded.loading = False
    return loaded


def function(unit: Message, name: str) -> Function:
    loaded = load(unit)
    if name not in loaded.functions:
        raise Unavailable(loaded.refusal or f"'{name}' is not available.")
    return loaded.functions[name]


def load_file(loaded: Loaded, kind: str, stem: str, path: str) -> None:
    module = loaded.module = execute(kind, stem, path)
    init = vars(module).get("__init__")
    if inspect.isfunction(init):
        init(brine_world.opts)
    name, loaded.refusal = virtual_name(module, stem)
    if loaded.refusal:
        return
    aliases = getattr(module, "__func_alias__", {})
    for attribute in getattr(module, "__load__", getattr(module, "__all__", dir(module))):
        found = getattr(module, attribute)
        if not attribute.startswith("_") and is_offered(found, kind):
            for module_name in (name, *getattr(module, "__virtual_aliases__", ())):
                loaded.functions.setdefault(f"{module_name}.{aliases.get(attribute, attribute)}", found)
    decorators = sys.modules.get("salt.utils.decorators")
    if brine_salt.installed and decorators:
        decorators.Depends.enforce_dependencies(loaded.functions, TAGS.get(kind, kind), stem)


def is_offered(found: Any, kind: str) -> bool:
    """Leave out what a module merely imports, or any caller could have os.system called."""
    if not inspect.isfunction(found) and not isinstance(found, functools.partial):
        return False
    return kind == "utils" or str(getattr(found, "__module__", "")).startswith(PREFIX)


def execute(kind: str, stem: str, path: str) -> ModuleType:
    brine_trust.check(path)
    spec = importlib.util.spec_from_file_location(f"{PREFIX}{TAGS.get(kind, kind)}.{stem}", path)
    if spec is None:
        raise ImportError(f"{path} is not a module")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    given = dict(brine_world.variables(kind), __utils__=Utilities(), **injected.get(kind, {}))
    vars(module).update(given)
    # While it loads, a module can import those beside it.
    folder = os.path.dirname(os.path.dirname(path) if spec.submodule_search_locations else path)
    sys.path.append(folder)
    try:
        with open(path, "rb") as source:  # never a compiled copy, which may be of an earlier version
            exec(compile(source.read(), path, "exec"), vars(module))
    finally:
        sys.path.remove(folder)
    if module.__opts__ is not brine_world.opts:
        brine_world.add_defaults(module.__opts__)
    if kind == "grains":  # Salt gives these no __salt__, so some make their own
        del given["__salt__"]
    vars(module).update(given)
    return module


def virtual_name(module: ModuleType, stem: str) -> Tuple[str, str]:
    """Return the name under which a module loads, or why it does not."""
    if not inspect.isfunction(getattr(module, "__virtual__", None)):
        return stem, ""
    verdict, reason = module.__virtual__(), None
    if isinstance(verdict, tuple):
        verdict, reason = (*verdict, None)[:2]
    name = getattr(module, "__virtualname__", verdict)
    if not isinstance(name, str) or verdict == stem:
        name = stem
    if verdict:
        return name, ""
    return name, f"'{name}' __virtual__ returned False" + ("" if reason is None else f": {reason}")


@contextlib.contextmanager
def injecting(kind: str, variables: Message) -> Iterator[None]:
    """Give the modules of a kind further variables for the time of a call."""

    def give(values: Message) -> None:
        injected[kind] = brine_salt.injected[kind] = values
        for (its_kind, _, _), loaded in units.items():
            if its_kind == kind and loaded.module is not None:
                vars(loaded.module).update(values)

    before = injected.get(kind, {})
    give(dict(before, **variables))
    try:
        yield
    finally:
        give(before)


class Utilities:
    """__utils__: the functions of the site's _utils, and then those of salt.utils."""

    def __getitem__(self, name: str) -> Any:
        module, _, attribute = name.partition(".")
        for unit in sorted(brine_channel.ask("utils"), key=lambda unit: unit["name"] != module):
            loaded = load(unit)
            if name in loaded.functions:
                return loaded.functions[name]
            if loaded.broken and unit["name"] == module:
                raise Unavailable(loaded.refusal)
        if brine_salt.installed:
            return brine_salt.loader("utils")[name]
        try:
            return getattr(importlib.import_module("salt.utils." + module), attribute)
        except (ImportError, AttributeError):
            raise Unavailable(f"'{name}' is not available.") from None

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default
