"""Makes the program's modules importable from the first message, and starts it."""

import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any, BinaryIO, Dict, Optional

PACKAGES = ("salt", "salt.modules", "salt.serializers", "salt.utils")


class Importer:
    """Imports modules from their source text."""

    def __init__(self, sources: Dict[str, str]) -> None:
        self.sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Optional[importlib.machinery.ModuleSpec]:
        if name in self.sources:
            loader: Any = self
            return importlib.machinery.ModuleSpec(name, loader, is_package=name in PACKAGES)
        if name.startswith("salt.") and not name.startswith("salt.loaded.") and "salt" in self.sources:
            raise ModuleNotFoundError(
                f"No module named {name!r}: Brine has no stand-in for it, and {sys.executable} has no Python Salt",
                name=name,
            )
        return None

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), module.__dict__)
        if module.__name__ in PACKAGES:
            import brine_forward

            brine_forward.complete(module)


def start(pipe: BinaryIO, first: Dict[str, Any]) -> None:
    sources = first["sources"]
    importer = Importer({name: text for name, text in sources.items() if name.startswith("brine_")})
    sys.meta_path.insert(0, importer)

    import brine_trust

    brine_trust.install()
    found = importlib.util.find_spec("salt")
    has_salt = found is not None and found.has_location
    if not has_salt:
        importer.sources = sources

    import brine_channel
    import brine_log
    import brine_requests
    import brine_salt
    import brine_world

    brine_world.salt_version = first["salt_version"]
    brine_log.install(first["log_level"])
    if has_salt:
        brine_salt.install()
    brine_channel.serve(pipe, brine_requests.handle, brine_world.update)
