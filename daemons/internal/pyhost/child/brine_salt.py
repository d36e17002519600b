"""Python Salt as a library: its loader, kept from signing in and from the keys."""

import functools
import importlib.machinery
import os
import re
import sys
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional, Tuple

import brine_channel
import brine_forward
import brine_world
from brine_channel import Message
from brine_world import Function

# For each kind: Salt's tag, and its setting for further folders.
KINDS = {
    "modules": ("module", "module_dirs"),
    "states": ("states", "states_dirs"),
    "runners": ("runners", "runner_dirs"),
    "pillar": ("pillar", "pillar_dirs"),
    "renderers": ("render", "render_dirs"),
}

installed = False
loaders: Dict[str, Any] = {}
injected: Dict[str, Message] = {}


def install() -> None:
    global installed
    installed = True
    sys.meta_path.insert(0, Guard())


def reset() -> None:
    loaders.clear()


def loader(kind: str) -> Any:
    if kind not in loaders:
        loaders[kind] = new_loader(kind)
    return loaders[kind]


def new_loader(kind: str) -> Any:
    """Return a loader of Salt's and its extensions' modules, without the site's."""
    import salt.config
    import salt.loader

    on_master = brine_world.opts.get("__role") == "master"
    brine_world.add_defaults(salt.config.DEFAULT_MASTER_OPTS if on_master else salt.config.DEFAULT_MINION_OPTS)
    opts = dict(brine_world.opts, grains=dict(brine_world.grains), pillar=dict(brine_world.pillar))
    bare = dict(opts, extension_modules=os.devnull, utils_dirs=[], **{setting: [] for _, setting in KINDS.values()})
    if kind == "utils":
        return salt.loader.utils(bare, context=brine_world.context)
    tag, setting = KINDS[kind]
    pack = brine_world.variables(kind, for_salt=True)
    pack.update(__utils__=loader("utils"), __file_client__=None)
    if kind == "states":
        pack["__serializers__"] = salt.loader.serializers(bare)
    return salt.loader.LazyLoader(salt.loader._module_dirs(bare, kind, ext_type_dirs=setting), opts, tag=tag, pack=pack)


def load(kind: str, name: str) -> Tuple[Dict[str, Function], str]:
    """Return the functions of a module, or why it has none."""
    if not installed:
        return {}, ""
    source = loader(kind)
    # Left to itself, the loader would import every module in search of a missing one.
    stems = candidates(source, name)
    for stem in stems:
        if stem not in source.loaded_files:
            source._load_module(stem)
    functions = {key: bound(kind, source, key) for key in list(source._dict) if key.startswith(name + ".")}
    if functions or not stems:
        return functions, ""
    reason = source.missing_modules.get(name, source.missing_modules.get(stems[0]))
    return {}, f"'{name}' __virtual__ returned False" + ("" if reason is None else f": {reason}")


def candidates(source: Any, name: str) -> List[str]:
    """Return the files that have a module's name, or may load under it."""
    naming = re.compile(rb"(?:__virtual\w+ = .*|return )[\"']" + re.escape(name.encode()) + rb"[\"']")
    stems = [name] if name in source.file_mapping else []
    for stem, (path, *_) in source.file_mapping.items():
        path = os.path.join(path, "__init__.py") if os.path.isdir(path) else path
        if stem != name and os.path.isfile(path):
            with open(path, "rb") as file:
                text = file.read()
            if b"__virtual" in text and name.encode() in text and naming.search(text):
                stems.append(stem)
    return stems


def bound(kind: str, source: Any, name: str) -> Function:
    """Return a function that runs in its loader, with the settings of the moment."""
    plain = source._dict[name]
    module = sys.modules.get(plain.__module__)
    if module is not None and plain.__module__.startswith(source.loaded_base_name):
        brine_world.add_defaults(vars(module).get("__orig_opts__", {}))
        vars(module)["__opts__"] = brine_world.opts

    @functools.wraps(plain)
    def function(*args: Any, **kwargs: Any) -> Any:
        source.opts["test"] = bool(brine_world.opts.get("test"))
        source.inject_globals = injected.get(kind, {})
        return source[name](*args, **kwargs)

    return function


def template_engine(name: str) -> Optional[Function]:
    if not installed:
        return None
    import salt.utils.templates

    engine: Optional[Function] = salt.utils.templates.TEMPLATE_REGISTRY.get(name)
    return engine


class Session:
    """Stands for Salt's sign-in. Brine puts its own token on each request."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def gen_token(self, clear: Any) -> bytes:
        return b""


class Relay:
    """Stands for Salt's channel to the master, and sends on Brine's."""

    auth = Session()

    def send(self, load: Message, *args: Any, raw: bool = False, **kwargs: Any) -> Any:
        fields = {key: item for key, item in load.items() if key not in ("cmd", "id", "tok")}
        reply = brine_channel.ask("master", cmd=load["cmd"], load=fields)
        if raw and isinstance(reply, dict):  # a piece of a file
            return {key.encode(): item.encode() if isinstance(item, str) else item for key, item in reply.items()}
        return reply

    def close(self) -> None:
        pass

    def __enter__(self) -> "Relay":
        return self

    def __exit__(self, *exc: Any) -> None:
        pass


def refuse(*args: Any, **kwargs: Any) -> None:
    import salt.exceptions

    raise salt.exceptions.CommandExecutionError("Under Brine, Python Salt may not sign in or use the master's keys")


def guard_crypt(crypt: Any) -> None:
    crypt.SAuth = Session
    crypt.AsyncAuth.__new__ = refuse
    crypt.MasterKeys.__init__ = refuse


def guard_channels(client: Any) -> None:
    factory = client.ReqChannel.factory

    def relay(opts: Any, **kwargs: Any) -> Any:
        # The master's local clients send in the clear, with no key of their own.
        return factory(opts, **kwargs) if kwargs.get("crypt") == "clear" else Relay()

    client.ReqChannel.factory = staticmethod(relay)


def guard_runners(runner: Any) -> None:
    """Salt's own runners would read a Python master's caches."""

    def cmd(self: Any, fun: str, arg: Any = None, pub_data: Any = None, kwarg: Any = None, **how: Any) -> Any:
        return brine_world.runner(fun, arg or (), kwarg)

    runner.RunnerClient.cmd = cmd


def guard_client(client: Any) -> None:
    """Before 3008, Salt's client cannot read a bus in the bare framing, and would wait for ever."""
    import salt.exceptions
    import salt.version

    def deaf(*args: Any, **kwargs: Any) -> None:
        raise salt.exceptions.CommandExecutionError(
            "This Python Salt's client can wait for returns only with cmd(), or with ipc_framing: prefixed"
        )

    if salt.version.__version_info__[0] < 3008 and brine_world.opts.get("ipc_framing") != "prefixed":
        client.LocalClient.cmd = brine_world.run_on_minions
        client.LocalClient.get_iter_returns = deaf


GUARDS: Dict[str, Callable[[Any], None]] = {
    "salt": brine_forward.complete,
    "salt.utils": brine_forward.complete,
    "salt.crypt": guard_crypt,
    "salt.channel.client": guard_channels,
    "salt.client": guard_client,
    "salt.runner": guard_runners,
}


class Guard:
    """Changes those modules as they are imported, whoever imports them."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[importlib.machinery.ModuleSpec]:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in GUARDS else None
        if spec is not None:
            source: Any = spec.loader
            execute = source.exec_module

            def guarded(module: ModuleType) -> None:
                execute(module)
                GUARDS[name](module)

            source.exec_module = guarded
        return spec
