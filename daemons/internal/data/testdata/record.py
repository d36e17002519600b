"""Print COUNT merges and lookups with Salt's answers: record.py SEED COUNT."""

import copy
import importlib
import json
import random
import sys

STRATEGIES = ["smart", "recurse", "overwrite", "list", "none", "aggregate"]


def mapping(rand: random.Random, depth: int) -> dict[str, object]:
    return {k: item(rand, depth + 1) for k in rand.sample("abc0", rand.randint(0, 3))}


def item(rand: random.Random, depth: int) -> object:
    kind = rand.randrange(3) if depth < 3 else 0
    if kind == 0:
        return rand.choice([1, 2, True, None, "x"])
    if kind == 1:
        return [item(rand, depth + 1) for _ in range(rand.randint(0, 3))]
    return mapping(rand, depth)


def main() -> None:
    merge = importlib.import_module("salt.utils.dictupdate").merge
    traverse = importlib.import_module("salt.utils.data").traverse_dict_and_list
    rand = random.Random(int(sys.argv[1]))
    for _ in range(int(sys.argv[2])):
        a, b = mapping(rand, 0), mapping(rand, 0)
        strategy, lists = rand.choice(STRATEGIES), rand.random() < 0.5
        key = ":".join(rand.choices([*"aabc01", "-1"], k=rand.randint(1, 3)))
        merged = merge(copy.deepcopy(a), copy.deepcopy(b), strategy, "yaml", lists)
        found = traverse(a, key, "absent")
        row = [a, b, strategy, lists, merged, key, found]
        print(json.dumps(row, separators=(",", ":")))


if __name__ == "__main__":
    main()
