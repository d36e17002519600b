"""What Salt gives a module in its double-underscore variables."""

import os
from typing import Any, Callable, Dict, Iterator, Mapping, MutableMapping, Optional

import brine_channel
from brine_channel import Message, Unavailable

Function = Callable[..., Any]


class Data(Dict[Any, Any]):
    """A dictionary with the method by which Salt's variables give their content."""

    def value(self) -> Dict[Any, Any]:
        return dict(self)


# Each is only ever changed in place, since modules hold it.
opts: Dict[str, Any] = {}
grains, pillar, context = Data(), Data(), Data()
# Salt's states look for this in the module of a function that they got from __salt__.
__context__ = context

# What modules have given for settings that Brine may not have.
defaults: Dict[str, Any] = {}

salt_version = ""

# These change their first argument, which Brine has only a copy of.
IN_PLACE = ("defaults.merge", "defaults.update", "slsutil.update")


def add_defaults(given: Mapping[str, Any]) -> None:
    for key, default in given.items():
        opts.setdefault(key, defaults.setdefault(key, default))


def update(news: Message) -> None:
    test = opts.get("test")  # a request sets it, and nothing else may end a test run
    for name, held in (("opts", opts), ("grains", grains), ("pillar", pillar)):
        if name in news:
            held.clear()
            held.update(news[name])
    opts.update(grains=grains, pillar=pillar, test=test)
    add_defaults(defaults)
    if "environ" in news:  # only what has changed, since the code may have set variables too
        before, now = (set(map(os.fsdecode, news["environ"][when])) for when in ("before", "now"))
        for entry in before - now:
            os.environ.pop(entry.partition("=")[0], None)
        os.environ.update(entry.partition("=")[::2] for entry in now - before)


def call(kind: str, name: str, args: Any, kwargs: Message, **how: bool) -> Message:
    given = {key: item for key, item in kwargs.items() if not key.startswith("__pub_")}
    answer: Message = brine_channel.ask(
        "call", kind=kind, name=name, args=list(args), kwargs=given, test=bool(opts.get("test")), **how
    )
    if "retcode" in answer:
        context["retcode"] = answer["retcode"]
    dest, result = args[0] if args else kwargs.get("dest"), answer.get("value")
    if name in IN_PLACE and kwargs.get("in_place", True) and isinstance(dest, dict) and isinstance(result, dict):
        dest.update(result)
        answer["value"] = dest
    # An object that has crossed as its text, such as a sentinel for a default, comes back as itself.
    for arg in (*args, *given.values()) if isinstance(result, str) else ():
        if not isinstance(arg, (str, int, float, list, dict, type(None))) and result == str(arg):
            answer["value"] = arg
    return answer


def built_in(_name: str, *args: Any, **kwargs: Any) -> Any:
    """Call Brine's own execution function, even if the site has one of that name."""
    return call("modules", _name, args, kwargs, built_in=True)["value"]


class Functions(MutableMapping[str, Function]):
    """The functions of one kind, wherever each of them is."""

    def __init__(self, kind: str, for_salt: bool = False) -> None:
        self._kind, self._for_salt = kind, for_salt
        self._assigned: Dict[str, Function] = {}

    def __getitem__(self, name: str) -> Function:
        import brine_loader

        if name in self._assigned:
            return self._assigned[name]
        if not isinstance(name, str):
            raise KeyError(name)
        unit = brine_channel.ask("find", kind=self._kind, name=name)
        return brine_loader.function(unit, name) if unit else self._in_brine(name)

    def _in_brine(self, name: str) -> Function:
        def function(*args: Any, **kwargs: Any) -> Any:
            answer = call(self._kind, name, args, kwargs, may_decline=self._for_salt and self._kind == "modules")
            if "value" in answer:
                return answer["value"]
            import brine_loader

            unit = {"kind": self._kind, "name": name.partition(".")[0], "path": ""}
            return brine_loader.function(unit, name)(*args, **kwargs)

        function.__name__ = function.__qualname__ = name.partition(".")[2]
        return function

    def __getattr__(self, module: str) -> "Module":
        names = [] if module.startswith("_") else brine_channel.ask("names", kind=self._kind, modules=[module])
        if not any(name.startswith(module + ".") for name in names):
            raise AttributeError(module)
        return Module(self, module)

    def __setitem__(self, name: str, function: Function) -> None:
        self._assigned[name] = function

    def __delitem__(self, name: str) -> None:
        del self._assigned[name]

    def __iter__(self) -> Iterator[str]:
        return iter(brine_channel.ask("names", kind=self._kind))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return self is other

    def __deepcopy__(self, memo: Any) -> "Functions":
        return self

    def value(self) -> "Functions":
        return self


class Module:
    """The salt.cmd of salt.cmd.run."""

    def __init__(self, functions: Mapping[str, Function], name: str) -> None:
        self._functions, self._name = functions, name

    def __getattr__(self, name: str) -> Function:
        try:
            return self._functions[f"{self._name}.{name}"]
        except Unavailable as exc:
            raise AttributeError(str(exc)) from None


def runner(name: str, arg: Any = (), kwarg: Optional[Message] = None) -> Any:
    """Call a runner, from a runner or from anything else that the master runs."""
    return built_in("saltutil.runner", name, arg=list(arg), kwarg=kwarg or {})


def run_on_minions(
    client: Any,
    tgt: Any,
    fun: str,
    arg: Any = (),
    timeout: Any = None,
    tgt_type: str = "glob",
    ret: str = "",
    jid: str = "",
    kwarg: Any = None,
) -> Any:
    """LocalClient.cmd."""
    given = {"arg": list(arg), "timeout": timeout, "tgt_type": tgt_type, "ret": ret, "jid": jid, "kwarg": kwarg}
    return runner("salt.execute", kwarg=dict(given, tgt=tgt, fun=fun))


class JobEvents:
    """A runner's __jid_event__."""

    def __init__(self, tag: str) -> None:
        self.tag = tag

    def fire_event(self, data: Message, tag: str) -> None:
        runner("event.send", kwarg={"tag": f"{self.tag}/{tag}", "data": data})


def variables(kind: str, for_salt: bool = False) -> Message:
    """Return the variables of a kind of module, but for __utils__."""
    given: Message = {
        "__salt__": Functions("runners" if kind == "runners" else "modules", for_salt),
        "__opts__": opts,
        "__grains__": grains,
        "__pillar__": pillar,
        "__context__": context,
        "__proxy__": {},
    }
    if kind == "states":
        given.update(__states__=Functions("states"), __wire_salt__=given["__salt__"])
    if kind == "runners":
        given["__runner__"] = given["__salt__"]
    return given
