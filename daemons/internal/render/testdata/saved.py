"""Read files with Salt: a JSON map of cases on stdin, one of answers on stdout."""

import json
import logging
import os
import shutil
import sys
import warnings
from typing import Any

import salt.config
import salt.grains.extra
import salt.loader
import salt.template
import salt.utils.templates


class Site:
    """A minion without a master, whose one root is filled anew for each case."""

    def __init__(self, scratch: str) -> None:
        self.root = os.path.join(scratch, "root")
        self.cache = os.path.join(scratch, "cache")
        self.opts = salt.config.DEFAULT_MINION_OPTS.copy()
        self.opts.update(
            id="test",
            grains={},
            file_client="local",
            cachedir=self.cache,
            extension_modules=os.path.join(scratch, "ext"),
            file_roots={"base": [self.root]},
        )
        self.renderers = salt.loader.render(self.opts, {})

    def read(self, reader: str, folder: str, main: str) -> Any:
        conf = os.path.join(folder, "minion")
        if reader in ("config", "include"):
            opts = salt.config.load_config(conf, "UNSET")
            more = opts.get("include", [])
            opts.update(salt.config.include_config(more, conf, False, True))
            return [opts.get("key"), opts.get("text")]
        if reader == "grains":
            vars(salt.grains.extra)["__opts__"] = {"conf_file": conf}
            return salt.grains.extra.config() or self.no_grains(folder)
        for old in (self.root, os.path.join(self.cache, "files")):
            shutil.rmtree(old, ignore_errors=True)
        shutil.copytree(folder, self.root)
        path = os.path.join(self.root, main)
        if reader == "template":
            done = salt.utils.templates.JINJA(
                path, to_str=True, opts=self.opts, saltenv="base"
            )
            return done["data"] if done["result"] else None
        return salt.template.compile_template(
            path, self.renderers, "jinja|yaml", [], [], sls="saved"
        )

    def no_grains(self, folder: str) -> dict[str, Any]:
        """Fail for a file that Salt skips with a warning."""
        with open(os.path.join(folder, "grains"), "rb") as file:
            vars(salt.grains.extra)["yaml"].safe_load(file)
        return {}


def main() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    site = Site(sys.argv[1])
    lines = []
    for name, case in json.load(sys.stdin).items():
        try:
            answer = site.read(*case)
        except Exception:
            answer = None
        lines.append(f"{json.dumps(name)}: {json.dumps(answer)}")
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
