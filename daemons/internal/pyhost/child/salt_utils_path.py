"""Stands in for salt.utils.path."""

import os
import shutil
from typing import Iterable, Optional

SYSTEM_DIRS = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin"

islink, readlink, os_walk = os.path.islink, os.readlink, os.walk


def which(exe: Optional[str] = None) -> Optional[str]:
    folders = ":".join(filter(None, (os.environ.get("PATH"), SYSTEM_DIRS)))
    return shutil.which(exe, path=folders) if exe else None


def which_bin(exes: Iterable[str]) -> Optional[str]:
    return next(filter(None, map(which, exes)), None)


def join(*parts: str) -> str:
    """Join paths, of which only the first can be absolute or lead upwards."""
    if not parts:
        return ""
    below = (os.path.normpath(os.sep + part).lstrip(os.sep) for part in parts[1:])
    return os.path.normpath(os.path.join(parts[0], *below))
