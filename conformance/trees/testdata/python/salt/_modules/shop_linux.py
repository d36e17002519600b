import logging
import os
from os.path import basename

import shouting
from salt.exceptions import CommandExecutionError

log = logging.getLogger(__name__)
__virtualname__ = "shop"
__func_alias__ = {"list_": "list"}
__opts__ = {"shop.currency": "EUR"}


def __virtual__():
    return __virtualname__ if __grains__["kernel"] == "Linux" else False


def list_(*items, sep=",", **kwargs):
    log.trace("listing %s", basename("/a/b"))
    return sep.join(map(str, items)), sorted(kwargs)


def count():
    __context__["shop.count"] = __context__.get("shop.count", 0) + 1
    return __context__["shop.count"]


def world():
    return {
        "pillar": __pillar__["inventory"],
        "grain": __grains__["site"],
        "opts": [__opts__["app.port"], __opts__["id"], __opts__["shop.currency"]],
        "utils": [shouting.shout("a"), __utils__["shouting.shout"]("b")],
        "native": __salt__["cmd.run_all"]("echo out; exit 3", python_shell=True, ignore_retcode=True)["retcode"],
        "python": __salt__["parcel.weight"](),
        "has": [name in __salt__ for name in ("cmd.run", "shop.list", "shop.basename", "absent.anything", "stale.old")],
    }


def merged():
    dest = {"a": {"b": 1}}
    __salt__["defaults.merge"](dest, {"a": {"c": 2}})
    __salt__["slsutil.update"](dest, {"d": 3})
    return dest


def refuse():
    raise CommandExecutionError("out of stock")


def idioms():
    unset = object()
    try:
        __salt__["file.read"]("/no/such/file")
    except FileNotFoundError as exc:
        return exc.errno, __salt__["pillar.get"]("nope", unset) is unset, os.environ.get("SHOP_PROXY")
