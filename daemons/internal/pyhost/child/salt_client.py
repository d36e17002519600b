"""Stands in for salt.client."""

from typing import Any

import brine_world


class LocalClient:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def cmd(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        timeout: Any = None,
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        kwarg: Any = None,
    ) -> Any:
        given = {"arg": list(arg), "timeout": timeout, "tgt_type": tgt_type, "ret": ret, "jid": jid, "kwarg": kwarg}
        return brine_world.runner("salt.execute", kwarg=dict(given, tgt=tgt, fun=fun))

    def destroy(self) -> None:
        pass

    def __enter__(self) -> "LocalClient":
        return self

    def __exit__(self, *exc: Any) -> None:
        pass


get_local_client = LocalClient


class Caller:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def cmd(self, fun: str, *args: Any, **kwargs: Any) -> Any:
        return brine_world.Functions("modules")[fun](*args, **kwargs)
