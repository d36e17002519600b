"""Print seeded inputs with Python Salt's answers: cases.py KIND COUNT."""

import copy
import datetime
import importlib
import json
import random
import sys
from collections.abc import Callable
from typing import Any

Case = dict[str, Any]
rng = random.Random(1)
pick = rng.choice

SCALARS = (
    "a b key web01 yes No ON off y n true null ~ None 0 00 7 -7 +7 0644 -0644 089 0o644 0x1F "
    "0b11 0_ 0_7 1_000 22:22 -1:30 1:60 1:30.5 1.5 1. .5 -.5 1e3 1.0e+3 .inf -.INF .nan "
    "10.0.0.1 2024-01-02 2024-01-02T03:04:05Z 12345678901234567890 -9223372036854775808 "
    "http://x/?q=1 /etc/a.conf a:b a#b a,b a\\/b why? it's café 日本 = << "
).split()
PIECES = [
    *" \n\t:-?#,[]{}&*!|>'\"%@`\\=_",
    ": ",
    "- ",
    " #",
    "  ",
    "---",
    "...",
    "\r\n",
    "é",
    "😀",
    "\x85",
    "\xa0",
    "\u2028",
    "\x07",
]
WORDS = "the quick well-known x state-of-the-art /usr/share/a-rather/long-path/that-goes-on 12".split()


def module(name: str) -> Any:
    return importlib.import_module(name)


def maybe(chance: float) -> bool:
    return rng.random() < chance


def prose() -> str:
    return "".join(pick(WORDS) + pick([" "] * 12 + ["  ", "\n", ""]) for _ in range(rng.randrange(30))).strip()


def text() -> str:
    if maybe(0.5):
        return pick(SCALARS)
    if maybe(0.25):
        return prose() + str(pick(["", "", pick(PIECES)]))
    return "".join(pick(pick([PIECES, SCALARS])) for _ in range(rng.randrange(4)))


def scalar(exotic: bool) -> Any:
    if exotic and maybe(0.05):
        return pick(
            [
                rng.randbytes(pick([0, 3, 70])).replace(b"\x1b", b""),
                b"text",
                datetime.datetime(2024, 1, 2, 3, 4, rng.randrange(60)),
            ]
        )
    if maybe(0.3):
        return pick([None, True, False, 0, -3, 2**70, 1.5, -0.0, 1e20, 1e-7, float("inf"), rng.random()])
    return text()


def data(depth: int, exotic: bool = True, shared: list[Any] | None = None) -> Any:
    if depth == 0 or maybe(0.25):
        return scalar(exotic)
    if shared and maybe(0.1):
        return pick(shared)
    items = [data(depth - 1, exotic, shared) for _ in range(rng.randrange(5))]
    if maybe(0.05):
        return tuple(items)
    made = items if maybe(0.4) else {rng.randrange(2, 99) if maybe(0.05) else text(): item for item in items}
    if shared is not None:
        shared.append(made)
    return made


def mutate(source: str) -> str:
    for _ in range(rng.randint(1, 2)):
        at = rng.randint(0, len(source))
        source = source[:at] + pick(["", pick(PIECES)]) + source[at + rng.randrange(2) :]
    return source


def attempt(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except Exception:
        return None


def yaml_node(depth: int, indent: str, flow: bool, anchors: list[str]) -> str:
    """Return a node as it would follow a colon or a dash."""
    if anchors and maybe(0.1):
        return " *" + pick(anchors)
    if depth == 0 or maybe(0.25):
        word = pick(SCALARS)
        forms = [word] * 12 + ["", f"'{word}'", f'"{word}"', f"!!str {word}"]
        if maybe(0.2):
            forms = [
                f"!!{pick(['int', 'float', 'bool', 'null'])} {word}",
                "!!binary aGk",
                f"{word} {word}",
            ]
        if not flow:
            forms += [
                f"{word} # note",
                f"{pick('|>')}{pick(['', '-', '+'])}\n{indent} {word}\n\n{indent} {word}",
            ]
        return " " + pick(forms)
    flow = flow or maybe(0.25)
    is_map = maybe(0.65)
    heads = [pick(["a", "b", pick(SCALARS), pick(SCALARS), pick(SCALARS)]) + ":" for _ in range(rng.randint(1, 3))]
    merge = (
        [f"<<: {pick(['*{0}', '[*{0}, *{1}]']).format(pick(anchors), pick(anchors))}"]
        if anchors and is_map and maybe(0.3)
        else []
    )
    items = merge + [
        (head if is_map else "" if flow else "-") + yaml_node(depth - 1, indent + "  ", flow, anchors) for head in heads
    ]
    body = (
        (" {%s}" if is_map else " [%s]") % ", ".join(items) if flow else "".join(f"\n{indent}{item}" for item in items)
    )
    if is_map and maybe(0.3):
        anchors.append(f"n{len(anchors)}")
        return f" &{anchors[-1]}{body}"
    return body


def loaded(source: str) -> Case:
    return {
        "source": source,
        "want": attempt(lambda: repr(module("salt.utils.yaml").safe_load(source))),
    }


def yaml_load() -> Case:
    return loaded(pick(["", "---", "%YAML 1.2\n---"]) + yaml_node(3, "", False, []) + "\n")


def yaml_mutated() -> Case:
    return loaded(mutate(yaml_node(3, "", False, []) + "\n"))


def yaml_plain() -> Case:
    yaml = module("yaml")
    source = yaml_node(3, "", False, []).replace("2024-", "date")
    if source.count("<<") > 1:  # releases of PyYAML disagree about a repeated merge key
        return yaml_plain()
    return {"source": source, "want": attempt(lambda: repr(yaml.load(source, yaml.CSafeLoader)))}


def yaml_dump() -> Case:
    value = data(3, shared=[])
    options = {
        "default_flow_style": pick([None, False, True]),
        "indent": pick([0, 0, 3, 4, 12]),
        "width": pick([0, 0, 20, -1]),
        "sort_keys": maybe(0.7),
        "allow_unicode": maybe(0.7),
        "explicit_start": maybe(0.2),
        "explicit_end": maybe(0.2),
    }
    return {
        "value": value,
        **options,
        "want": module("salt.utils.yaml").safe_dump(value, **options),
    }


def json_load() -> Case:
    source = json.dumps(data(3, False), ensure_ascii=maybe(0.5), indent=pick([None, 1])).replace("\\ud83d", "\\u0041")
    source = source.replace("\\ude00", "\\u00E9")  # a mutation could leave half a pair, which UTF-8 cannot hold
    if maybe(0.6):
        source = mutate(source)
    try:
        return {"source": source, "want": repr(json.loads(source))}
    except json.JSONDecodeError as error:
        return {"source": source, "want": str(error)}


def json_dump() -> Case:
    value = data(3)
    options: Case = {
        "indent": pick([None, 0, 2]),
        "sort_keys": maybe(0.5),
        "ensure_ascii": maybe(0.5),
        "separators": pick([None, (",", ":")]),
    }
    fallback = maybe(0.5)
    want = attempt(lambda: json.dumps(value, default=repr if fallback else None, **options))
    return {"value": value, **options, "repr": fallback, "want": want}


def args() -> Case:
    def word() -> str:
        name = pick(["", "", "", "a=", "raw=", "é.b-c=", "1a=", "a==", "=", "a b="])
        return name + pick(
            [
                text(),
                text(),
                json.dumps(data(2, False)),
                f"[{pick(SCALARS)}, b]",
                f"{{a: {pick(SCALARS)}}}",
            ]
        )

    words = [word() for _ in range(rng.randrange(4))]
    wire = module("salt.utils.args").parse_input(words, no_parse=["raw"])
    received = module("salt.minion").load_args_and_kwargs(lambda *a, **k: None, words + wire)
    return {"words": words, "want": repr((wire, received))}


def printed(name: str, value: Any, opts: Case, retcode: int = 0) -> Case:
    outputter = module(
        "salt.output." + {"json": "json_out", "yaml": "yaml_out", "pprint": "pprint_out"}.get(name, name)
    )
    nested = module("salt.output.nested")
    outputter.__opts__ = nested.__opts__ = opts
    module("salt.output").get_printout = lambda *a, **k: nested.output
    want = outputter.output(copy.deepcopy(value), _retcode=retcode).rstrip()
    return {"name": name, "value": value, **opts, "retcode": retcode, "want": want}


def output() -> Case:
    name = pick(["nested", "nested", "json", "yaml", "txt", "raw", "pprint", "no_return", "key"])
    opts: Case = {"color": maybe(0.5), "transport": "zeromq"}
    if maybe(0.4):
        opts["output_indent"] = pick([-1, 0, 3])
    value = data(3, name in ("json", "yaml", "raw"))
    if name == "nested" and maybe(0.2):
        value = [value, "\x1b[2Jwiped"]
    if name == "no_return":
        value = {text(): pick([text(), {text(): text()}]) for _ in range(2)}
    if name == "key":
        statuses = rng.sample(["minions", "minions_pre", "minions_denied", "minions_rejected", "local"], 3)
        value = {status: pick([[text(), "\x1b[2J"], {text(): "aa:bb", text(): "cc"}, []]) for status in statuses}
    return printed(name, value, opts, pick([0, 0, 1]))


def state_run(depth: int) -> Any:
    if maybe(0.1):
        return pick([[text(), text()], prose(), False, {}])
    run = {}
    for number in rng.sample(range(20), pick([1, 2, 2, 3, 12]) if depth else 1):
        ret: Case = {
            "name": "n",
            "result": pick([True, True, False, None]),
            "comment": pick([text(), [text()]]),
            "__run_num__": number,
        }
        ret["changes"] = pick([{}, {}, {"diff": data(1, False)}, "odd"])
        if depth and maybe(0.1):
            ret["changes"] = {"out": "highstate", "ret": {"inner": state_run(0)}}
        elif depth and maybe(0.05):
            ret.update(
                name="state.orch",
                changes={"return": {"data": {"m_master": state_run(0), "retcode": 0}}},
            )
        if maybe(0.9):
            ret.update(start_time="10:00:01.5", duration=pick([round(rng.random() * 900, 3), 7, "2.5 ms"]))
        for key, extra in (
            ("warnings", [prose(), "w"]),
            ("data", data(1, False)),
            ("__parallel__", True),
        ):
            if maybe(0.1):
                ret[key] = extra
        if maybe(0.03):
            del ret["__run_num__"]
            ret["changes"] = {}
        run[f"file_|-id{number}_|-{pick([f'id{number}', '/etc/x'])}_|-managed"] = ret
    return run


def highstate() -> Case:
    opts = {
        "color": maybe(0.5),
        "state_output": pick(["full", "terse", "mixed", "changes", "filter"]) + pick(["", "_id"]),
        "state_verbose": maybe(0.7),
        "state_output_profile": maybe(0.7),
        "state_output_pct": maybe(0.3),
        "state_tabular": maybe(0.3),
        "state_output_terse": pick([[], ["True"]]),
        "state_output_exclude": pick([[], ["None", "True"]]),
    }
    return printed("highstate", {f"web{n}": state_run(1) for n in range(rng.randint(1, 2))}, opts)


def encode(value: Any, seen: list[int]) -> Any:
    """Spell in JSON what it lacks: other keys, tuples, bytes, times and shared containers."""
    if isinstance(value, (list, dict)):
        if id(value) in seen:
            return {"same": seen.index(id(value))}
        seen.append(id(value))
    if isinstance(value, list):
        return [encode(item, seen) for item in value]
    if isinstance(value, dict):
        return {"map": [encode(item, seen) for entry in value.items() for item in entry]}
    if isinstance(value, tuple):
        return {"tuple": [encode(item, seen) for item in value]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    return {"time": str(value)} if isinstance(value, datetime.datetime) else value


def main() -> None:
    kinds = (
        yaml_load,
        yaml_mutated,
        yaml_plain,
        yaml_dump,
        json_load,
        json_dump,
        args,
        output,
        highstate,
    )
    generate = {kind.__name__: kind for kind in kinds}[sys.argv[1]]
    for _ in range(int(sys.argv[2])):
        print(json.dumps(encode(generate(), []), separators=(",", ":")))


if __name__ == "__main__":
    main()
