"""Does what Brine requests."""

import copy
import functools
import inspect
import io
import linecache
import os
import sys
from types import ModuleType
from typing import Any, Callable, Dict, Mapping, Optional, Sequence, Set

import brine_channel
import brine_loader
import brine_salt
import brine_world
from brine_channel import Message
from brine_world import Function

generation: Optional[int] = None
# The state modules whose mod_init has said that it is done.
initialised: Set[str] = set()


def handle(request: Message) -> Message:
    global generation
    if request["generation"] != generation:
        generation = request["generation"]
        brine_loader.reset(request["utils"])
    opts = brine_world.opts
    test, opts["test"] = opts.get("test"), request["test"]
    umask = os.umask(request["umask"]) if "umask" in request else None
    try:
        return HANDLERS[request["do"]](request)
    finally:
        opts["test"] = test
        if umask is not None:
            os.umask(umask)


def load(request: Message) -> Message:
    loaded = brine_loader.load(request["unit"])
    functions = {name: describe(function) for name, function in loaded.functions.items()}
    return {
        "return": {
            "functions": functions,
            "refusal": loaded.refusal,
            "broken": loaded.broken,
            "loading": loaded.loading,
        }
    }


def describe(function: Function) -> Message:
    outputters = getattr(sys.modules.get(function.__module__), "__outputter__", {})
    about: Message = {
        "doc": function.__doc__ or "",
        "outputter": outputters.get(getattr(function, "__name__", ""), ""),
        "params": [],
    }
    for name, param in inspect.signature(function).parameters.items():
        if param.kind == param.VAR_POSITIONAL:
            about["varargs"] = name
        elif param.kind == param.VAR_KEYWORD:
            about["kwargs"] = name
        else:
            default = {} if param.default is param.empty else {"default": param.default}
            about["params"].append(dict(default, name=name, keyword=param.kind == param.KEYWORD_ONLY))
    return about


def requested(request: Message) -> Function:
    return brine_loader.function(request["unit"], request["name"])


def call(request: Message) -> Message:
    variables = request["globals"]
    if "__tag__" in variables:
        variables["__jid_event__"] = brine_world.JobEvents(variables["__tag__"])
    outer = brine_world.context.pop("retcode", 0)
    try:
        with brine_loader.injecting(request["unit"]["kind"], variables):
            result = requested(request)(*request["args"], **request["kwargs"])
        return {"return": result, "retcode": brine_world.context.get("retcode", 0)}
    finally:
        brine_world.context["retcode"] = outer


def ext_pillar(request: Message) -> Message:
    """Return an external pillar's data, and the pillar that it was given, which it may have changed."""
    return {"return": {"found": call(request)["return"], "given": request["args"][1]}}


class Fetched:
    """A part of the state run, which is fetched only if it is read."""

    def __init__(self, what: str) -> None:
        self.content = functools.lru_cache(maxsize=None)(lambda: brine_channel.ask(what))

    def __iter__(self) -> Any:
        return iter(self.content())

    def __len__(self) -> int:
        return len(self.content())

    def __getitem__(self, key: Any) -> Any:
        return self.content()[key]


class Chunks(Fetched, Sequence[Any]):
    """__lowstate__."""


class Results(Fetched, Mapping[str, Any]):
    """__running__."""


def state(request: Message) -> Message:
    module = request["name"].partition(".")[0]
    variables = dict(request["globals"], __low__=request["low"], __instance_id__=str(os.getpid()))
    variables.update(__lowstate__=Chunks("chunks"), __running__=Results("running"))
    try:
        with brine_loader.injecting("states", variables):
            init = brine_loader.load(request["unit"]).functions.get(module + ".mod_init")
            if init and module not in initialised and init(request["low"]):
                initialised.add(module)
            return {"return": requested(request)(**request["kwargs"])}
    except Exception as exc:
        return {"error": "crashed", "text": "An exception occurred in this state: " + brine_channel.trace(exc)}


def grain(request: Message) -> Message:
    function = requested(request)
    known = copy.deepcopy(dict(brine_world.grains))
    for part in request["earlier"]:
        known.update(part)
    offered = {"grains": known, "proxy": None}
    return {
        "return": function(**{key: offered[key] for key in inspect.signature(function).parameters if key in offered})
    }


def template_variables(request: Message) -> Message:
    given = brine_world.variables("modules")
    variables = {name: given[f"__{name}__"] for name in ("salt", "grains", "pillar", "opts")}
    return dict(variables, **request["vars"])


def script(request: Message) -> Message:
    """Run a #!py file, or a template whose engine is py."""
    path, source = request["path"], request["data"]
    module = ModuleType(os.path.basename(path).partition(".")[0])
    variables = brine_world.variables("modules")
    variables.update(
        __utils__=brine_loader.Utilities(), __env__=request["saltenv"], __sls__=request["sls"], __file__=path
    )
    vars(module).update(variables)
    linecache.cache[path] = (len(source), None, source.splitlines(True), path)
    try:
        exec(compile(source, path, "exec"), vars(module))
        # As in Salt these come after the file's own names, so that salt is not the package.
        vars(module).update(variables, **template_variables(request))
        if not callable(getattr(module, "run", None)):
            return {"error": "failed", "text": "the file defines no function run()"}
        return {"return": module.run()}
    except Exception as exc:
        return {"error": "failed", "text": brine_channel.trace(exc)}


def render(request: Message) -> Message:
    data, keywords = request["data"], dict(request["vars"], tmplpath=request["path"])
    if request["options"]:
        keywords["argline"] = request["options"]
    saltenv, sls = keywords.pop("saltenv"), keywords.pop("sls")
    result = requested(request)(io.StringIO(data) if isinstance(data, str) else data, saltenv, sls, **keywords)
    if hasattr(result, "read"):
        result.seek(0)
        result = result.read()
    return {"return": result}


def template(request: Message) -> Message:
    engine = brine_salt.template_engine(request["engine"])
    if engine is None:
        return {"error": "unavailable", "text": ""}
    outcome = engine(request["data"], from_str=True, to_str=True, **template_variables(request))
    return {"return": outcome["data"]} if outcome["result"] else {"error": "failed", "text": outcome["data"]}


HANDLERS: Dict[str, Callable[[Message], Message]] = {
    handler.__name__: handler for handler in (load, call, ext_pillar, state, grain, script, render, template)
}
