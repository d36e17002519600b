"""Stands in for salt.client."""

from typing import Any

import brine_world


class LocalClient:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    cmd = brine_world.run_on_minions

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
