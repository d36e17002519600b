"""Sends what the code logs to Brine's log."""

import logging
from typing import Any

import brine_channel

MAX_TEXT = 16384


class Logger(logging.Logger):
    """Has the levels and keywords that Salt adds."""

    def garbage(self, msg: Any, *args: Any, **kwargs: Any) -> None:
        self.log(1, msg, *args, **kwargs)

    def trace(self, msg: Any, *args: Any, **kwargs: Any) -> None:
        self.log(5, msg, *args, **kwargs)

    def profile(self, msg: Any, *args: Any, **kwargs: Any) -> None:
        self.log(15, msg, *args, **kwargs)

    def _log(self, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("once", None)
        level = kwargs.pop("exc_info_on_loglevel", None)
        if isinstance(level, int) and self.isEnabledFor(level):
            kwargs["exc_info"] = True
        super()._log(*args, **kwargs)


class Handler(logging.Handler):
    def createLock(self) -> None:
        self.lock = None  # the channel has one, and two could be taken in either order

    def handle(self, record: logging.LogRecord) -> bool:
        try:
            text = self.format(record)[:MAX_TEXT]
        except Exception:
            self.handleError(record)
        else:
            brine_channel.tell({"log": text, "level": record.levelno, "name": record.name})
        return True


def install(level: int) -> None:
    logging.setLoggerClass(Logger)
    logging.root.addHandler(Handler(level))
    logging.root.setLevel(level)
