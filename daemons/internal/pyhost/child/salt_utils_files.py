"""Stands in for salt.utils.files."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from typing import Any, Iterator, Optional


def fopen(name: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if "b" not in mode:
        kwargs.setdefault("encoding", "utf-8")
        kwargs.setdefault("newline", "")
    return open(name, mode, *args, **kwargs)


@contextlib.contextmanager
def flopen(name: Any, mode: str = "r", **kwargs: Any) -> Iterator[Any]:
    # A file must not be emptied before its lock is held.
    with fopen(name, mode.replace("w", "a"), **kwargs) as file:
        fcntl.flock(file, fcntl.LOCK_EX if set(mode) & set("wa+") else fcntl.LOCK_SH)
        if "w" in mode:
            file.truncate(0)
            file.seek(0)
        yield file


@contextlib.contextmanager
def set_umask(mask: Optional[int]) -> Iterator[None]:
    before = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if before is not None:
            os.umask(before)


def mkstemp(*args: Any, close_fd: bool = True, **kwargs: Any) -> Any:
    kwargs.setdefault("prefix", "__salt.tmp.")
    descriptor, path = tempfile.mkstemp(*args, **kwargs)
    if not close_fd:
        return descriptor, path
    os.close(descriptor)
    return path


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def safe_rm(path: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(path)


def rm_rf(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        os.remove(path)


def is_empty(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) == 0
