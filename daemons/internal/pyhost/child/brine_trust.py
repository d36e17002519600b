"""Refuses code that any user of the host could have written, whoever imports it."""

import importlib.machinery
import os
import site
import stat
import sys
from typing import Any, Optional

# Whoever chose the interpreter trusts its own library.
OWN = tuple(os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix))


def open_part(path: str) -> Optional[str]:
    """Return the file or folder through which every user could replace path."""
    for below in {os.path.abspath(path), os.path.realpath(path)}:
        if os.stat(below).st_mode & stat.S_IWOTH:
            return below
        depth = 0
        while below != os.path.dirname(below):
            folder = os.path.dirname(below)
            mode = os.stat(folder).st_mode
            # In a sticky folder, such as /tmp, others can add a module but not replace a folder of ours.
            kept = depth > 0 and mode & stat.S_ISVTX and os.lstat(below).st_uid in (0, os.geteuid())
            if mode & stat.S_IWOTH and not kept:
                return folder
            below, depth = folder, depth + 1
    return None


def check(path: str) -> None:
    part = None if os.path.normpath(path).startswith(OWN) else open_part(path)
    if part is not None:
        # The importer passes over a compiled copy that it may not read.
        error = PermissionError if "__pycache__" in path else ImportError
        raise error(f"every user may write to {part}, so {path} is not run; use chmod o-w")


def guard(loader: Any, method: str) -> None:
    """Check the file that a method's argument is, or is the spec of."""
    plain = getattr(loader, method)

    def guarded(self: Any, what: Any) -> Any:
        check(os.fspath(getattr(what, "origin", what)))
        return plain(self, what)

    setattr(loader, method, guarded)


def install() -> None:
    """Guard all imports, and then add the folders that the isolated interpreter left out."""
    guard(importlib.machinery.SourceFileLoader, "get_data")
    guard(importlib.machinery.SourcelessFileLoader, "get_data")
    guard(importlib.machinery.ExtensionFileLoader, "create_module")
    given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    sys.path[:0] = [folder for folder in given if os.path.isabs(folder) and os.path.isdir(folder)]
    home = site.getusersitepackages()
    if sys.prefix == sys.base_prefix and os.path.isabs(home) and os.path.isdir(home):
        if os.stat(home).st_uid == os.geteuid() and open_part(home) is None:
            site.addsitedir(home)
