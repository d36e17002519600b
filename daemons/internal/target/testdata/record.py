"""Print a fleet, then COUNT targets with Salt's answers: record.py SEED COUNT."""

import importlib
import json
import logging
import random
import sys
from typing import Any

FLEET: dict[str, dict[str, Any]] = {
    "web1": {
        "grains": {
            "os": "Debian",
            "roles": ["web", "Cache", {"tier": "front"}],
            "cpus": 4,
            "ipv4": ["127.0.0.1", "10.0.0.5"],
            "ipv6": ["::1", "fe80::1"],
            "net": {"eth0": {"mac": "aa:bb", "up": True}, "lo": ["x"]},
        },
        "pillar": {"app": {"port": 80, "env": "prod"}, "os": "none"},
    },
    "web2": {
        "grains": {"os": "Ubuntu", "roles": "web", "ipv4": ["10.0.1.9"], "net": {}},
        "pillar": {"app": {"env": "Dev", "port": None}, "roles": [["a"], 1.5]},
    },
    "db1.example": {
        "grains": {"os": "RedHat", "cpus": 16, "ipv4": [], "net": {"eth0": "aa:bb"}},
        "pillar": {"app": "prod", "a:b": "c", "net": [{"eth0": {"up": False}}]},
    },
    "WEB3": {"grains": {"os": "", "0": "web"}, "pillar": {"app": {"*": "d*"}}},
}
NODEGROUPS = {
    "ids": "web1 web2",
    "listed": ["web2", "gone"],
    "regex": "web[12]",
    "either": "G@os:Debian or db*",
    "words": ["G@roles:web", "and", "not", "web2"],
    "nested": "N@either and N@ids",
    "deeper": "not N@nested or N@regex",
}
PATHS = """os os roles roles roles:0 roles:-1 roles:tier roles:9 cpus net net:eth0 net:*
net:eth0:mac net:eth0:up net:lo app app app:env app:port app:* a:b * *:* *:env 0 'os'
ipv6 nothing""".split()
VALUES = """* * * Debian deb* *u* web web cache front 4 1? aa:bb aa:* true False eth0 ETH0
eth* x prod prod dev d* 80 none env c ::1 1.5 .* (deb|red) \\d+ \\D+ w.b$ [a-d]*""".split()
ADDRESSES = """10.0.0.5 10.0.0.0/8 10.0.0.0/24 10.0.1.0/255.255.255.0 10.0.0.0/0.0.0.255
0.0.0.0/0 10.0.0.5/8 ::1 0:0::1 fe80::/10 10.0.0 10.0.0.0/33""".split()
SIMPLE = {
    "glob": "* web* web? *1* web[!1] WEB3 gone".split(),
    "list": "web1 web1,web2 gone,db1.example web web2,,gone".split(),
    "pcre": r"web web\d$ eb (?i)web .*\.example web1|db".split(),
    "ipcidr": ADDRESSES,
}
LETTERS = {"glob": "", "list": "L@", "pcre": "E@", "ipcidr": "S@"}
NESTED = {"grain": "G", "grain_pcre": "P", "pillar": "I", "pillar_pcre": "J"}


def nested(rand: random.Random, delimiter: str) -> str:
    return rand.choice(PATHS).replace(":", delimiter) + delimiter + rand.choice(VALUES)


def word(rand: random.Random) -> str:
    kind = rand.choice([*SIMPLE, *NESTED, "nodegroup"])
    if kind in SIMPLE:
        return LETTERS[kind] + rand.choice(SIMPLE[kind])
    if kind in NESTED:
        delimiter = rand.choice(["", "", "", "%"])
        return f"{NESTED[kind]}{delimiter}@{nested(rand, delimiter or ':')}"
    return "N@" + rand.choice(list(NODEGROUPS))


def compound(rand: random.Random, depth: int) -> list[str]:
    words = ["not"] if rand.random() < 0.2 else []
    for joint in ["", *rand.choices(["and", "or", "and not", "or not", "not"], k=2)]:
        words += joint.split()
        grouped = depth < 2 and rand.random() < 0.15
        words += ["(", *compound(rand, depth + 1), ")"] if grouped else [word(rand)]
        if rand.random() < 0.4:
            break
    return words


def target(rand: random.Random) -> tuple[Any, str, str]:
    kind = rand.choice([*SIMPLE, "nodegroup", *[*NESTED, "pillar_exact"] * 3])
    if rand.random() < 0.3:
        words = compound(rand, 0)
        return rand.choice([words, " ".join(words)]), "compound", ":"
    if kind in SIMPLE:
        return rand.choice(SIMPLE[kind]), kind, ":"
    if kind == "nodegroup":
        return rand.choice(list(NODEGROUPS)), kind, ":"
    delimiter = rand.choice([":", ":", ":", "%", "=>"])
    return nested(rand, delimiter), kind, delimiter


def main() -> None:
    logging.disable()
    kinds = [*SIMPLE, *NESTED, "pillar_exact", "compound", "nodegroup"]
    modules = {k: importlib.import_module(f"salt.matchers.{k}_match") for k in kinds}
    matchers = {f"{k}_match.match": module.match for k, module in modules.items()}
    opts: dict[str, Any] = {"nodegroups": NODEGROUPS}
    for module in modules.values():
        vars(module).update(__opts__=opts, __context__={"matchers": matchers})
    vars(importlib.import_module("salt.loader"))["matchers"] = lambda *_: matchers
    print(json.dumps({"fleet": FLEET, "nodegroups": NODEGROUPS}))
    rand = random.Random(int(sys.argv[1]))
    for _ in range(int(sys.argv[2])):
        tgt, kind, delimiter = target(rand)
        extra: dict[str, Any] = {}
        if kind in NESTED or kind == "pillar_exact":
            extra["delimiter"] = delimiter
        elif kind == "nodegroup":
            extra["nodegroups"] = NODEGROUPS
        matched = []
        for name, data in FLEET.items():
            opts.update(data, id=name)
            if modules[kind].match(tgt, **extra):
                matched.append(name)
        print(json.dumps([tgt, kind, delimiter, matched], separators=(",", ":")))


if __name__ == "__main__":
    main()
