"""Print, as JSON, what Salt reads from each master or minion file named."""

import json
import sys
from pathlib import Path

import salt.config  # type: ignore[import-not-found,import-untyped,unused-ignore]


def main() -> None:
    """Load each file in the role that its name gives."""
    loaded = {}
    for path in sys.argv[1:]:
        opts = getattr(salt.config, Path(path).name + "_config")(path)
        loaded[path] = {name: opts[name] for name in opts}
    json.dump({"known": list(salt.config.VALID_OPTS), "opts": loaded}, sys.stdout, default=dict)


if __name__ == "__main__":
    main()
