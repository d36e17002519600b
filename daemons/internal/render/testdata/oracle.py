"""Render templates with Salt: a JSON suite on stdin, a JSON list of answers on stdout."""

import copy
import json
import logging
import pathlib
import sys
import types
import warnings
from typing import Any

import salt.utils.data
import salt.utils.templates


def answer(template: str, variables: dict[str, Any], root: str) -> str | None:
    """Return the output, or None if the render fails."""
    context = copy.deepcopy(variables)

    def pillar_get(key: str, default: Any = "") -> Any:
        return salt.utils.data.traverse_dict_and_list(context["pillar"], key, default)

    opts = {"file_roots": {}, "pillar_roots": {"base": [root]}}
    module = types.SimpleNamespace(get=pillar_get)
    context.update(
        salt.utils.templates.generate_sls_context("app/web/init.sls", "app.web"),
        opts=opts,
        saltenv="base",
        sls="app.web",
        salt={"pillar.get": pillar_get, "pillar": module},
        fileclient=types.SimpleNamespace(opts=opts, get_file=lambda *_: True),
        _pillar_rend=True,
    )
    try:
        return str(salt.utils.templates.render_jinja_tmpl(template, context))
    except Exception:
        return None


def main() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    root = sys.argv[1]
    suite = json.load(sys.stdin)
    for name, text in suite["files"].items():
        path = pathlib.Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    answers = [answer(t, suite["variables"], root) for t in suite["templates"]]
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
