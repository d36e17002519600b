"""The pipes to Brine: its requests, and what is asked of it meanwhile.

They are the descriptors 3 and 4, so nothing that the code prints can disturb them.
"""

import atexit
import io
import os
import select
import signal
import sys
import threading
import traceback
from typing import Any, BinaryIO, Callable, Dict

import brine_wire

Message = Dict[str, Any]


class Unavailable(KeyError):
    """There is no such function."""

    def __str__(self) -> str:
        return str(self.args[0])


class Channel:
    def __init__(self, pipe: BinaryIO, handle: Callable[[Message], Message], update: Callable[[Message], None]) -> None:
        self.pipe, self.out = pipe, os.fdopen(4, "wb")
        self.handle, self.update = handle, update
        self.pid = os.getpid()
        self.busy = False
        # Held for a whole question, and between requests, so that the code's threads take turns.
        self.turn = threading.RLock()

    def write(self, line: bytes) -> None:
        if os.getpid() != self.pid:
            raise RuntimeError("A forked process cannot call Brine")
        with self.turn:
            self.out.write(line)
            self.out.flush()

    def read(self) -> Message:
        """Return the next request or answer, or end the process if Brine is done with it."""
        while True:
            line = self.pipe.readline()
            if not line:
                self.busy = False
                leave()
            message: Message = brine_wire.decode(line)
            if "news" not in message:
                return message
            self.update(message["news"])

    def reply_to(self, request: Message) -> bytes:
        try:
            return brine_wire.encode(self.handle(request))
        except (Exception, SystemExit) as exc:
            return brine_wire.encode(describe(exc))
        finally:
            if os.getpid() != self.pid:  # a fork has come back out of the code
                os._exit(1)

    def ask(self, question: Message) -> Message:
        line = brine_wire.encode(question)
        with self.turn:
            while True:
                self.write(line)
                message = self.read()
                if "do" not in message:
                    return message
                line = self.reply_to(message)

    def serve(self) -> None:
        self.turn.acquire()
        while True:
            request = self.read()
            self.busy = True
            self.turn.release()
            line = self.reply_to(request)
            self.turn.acquire()
            self.busy = False
            self.write(line)

    def watch(self) -> None:
        """End a call, and what it started, if Brine itself is killed."""
        hangup = select.poll()
        hangup.register(self.pipe, 0)
        hangup.poll()
        if self.busy:
            os.killpg(0, signal.SIGKILL)


channel: Channel


def leave() -> None:
    """Exit without waiting for threads that the code has left."""
    try:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(0)


def describe(exc: BaseException) -> Message:
    """Return the reply for an exception, of the kind that decides how a job words it."""
    classes = {cls.__name__ for cls in type(exc).__mro__}
    if "SaltInvocationError" in classes:
        return {"error": "invalid", "text": str(exc)}
    if classes & {"CommandExecutionError", "CommandNotFoundError", "SaltRenderError"}:
        return {"error": "failed", "text": str(exc)}
    if isinstance(exc, TypeError):
        return {"error": "arguments", "text": str(exc)}
    return {"error": "crashed", "text": trace(exc)}


def trace(exc: BaseException) -> str:
    """Return a traceback from the first frame that is not this program's."""
    frames = exc.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith("<brine_"):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(exc), exc, frames))


def ask(what: str, **fields: Any) -> Any:
    """Return Brine's answer, or raise its error as Salt would."""
    answer = channel.ask(dict(fields, ask=what))
    kind = answer.get("error")
    if kind is None:
        return answer["return"]
    if kind == "unavailable":
        raise Unavailable(answer["text"])
    if kind == "arguments":
        raise TypeError(answer["text"])
    import salt.exceptions

    if kind == "invalid":
        raise salt.exceptions.SaltInvocationError(answer["text"])
    failure = salt.exceptions.CommandExecutionError
    if answer.get("errno"):  # Salt's function may raise either
        cause = type(OSError(answer["errno"], ""))
        failure = type(cause.__name__, (failure, cause), {"errno": answer["errno"], "__str__": lambda exc: exc.message})
    raise failure(answer["text"])


def tell(message: Message) -> None:
    """Send what needs no answer, unless Brine is not listening."""
    if channel.busy and os.getpid() == channel.pid:
        channel.write(brine_wire.encode(message))


def serve(pipe: BinaryIO, handle: Callable[[Message], Message], update: Callable[[Message], None]) -> None:
    global channel
    for descriptor in (3, 4):
        os.set_inheritable(descriptor, False)
    # Python 3.6 prints only ASCII where there is no locale, as under systemd.
    sys.stdout = io.TextIOWrapper(open(1, "wb", closefd=False), "utf-8", "replace", line_buffering=True)
    channel = Channel(pipe, handle, update)
    threading.Thread(target=channel.watch, daemon=True).start()
    channel.serve()
