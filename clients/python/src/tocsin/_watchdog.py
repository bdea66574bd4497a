"""Ends the process when a function outlives its attempt, since nothing else can end a thread."""

import contextlib
import math
import os
import signal
import subprocess
import sys
from typing import NoReturn

from . import _killer
from ._link import logger

EXIT_STATUS = 70

LEAD = 0.1
"""How long before a deadline `end_process` is called, so that it comes before the kill."""


class Watchdog:
    """Keeps a deadline in a small process, since no thread runs while a function holds the GIL."""

    def __init__(self) -> None:
        self._spared = _killer.children(os.getpid())
        """The program's own children, which no handler has started."""
        self._deadline = math.inf
        self._process: subprocess.Popen[bytes] | None = None
        # The executable of a frozen program is that program, and no interpreter.
        self._can_start = os.name == "posix" and not getattr(sys, "frozen", False)

    def end_process(self, message: str) -> NoReturn:
        try:
            _killer.say(message, LEAD / 2)
            own = [self._process.pid] if self._process else []
            _killer.kill_descendants(os.getpid(), {*self._spared, *own})
        finally:
            os._exit(EXIT_STATUS)

    def set_deadline(self, deadline: float, message: str = "") -> None:
        """Has the process killed at `deadline`, on `clock`. Infinity lifts that."""
        if deadline == self._deadline or not self._can_start:
            return
        self._deadline = deadline
        line = f"{deadline} {' '.join(message.splitlines())}\n"
        try:
            if self._process is None or self._process.poll() is not None:
                self.close()
                self._process = self._start()
            assert self._process.stdin
            self._process.stdin.write(line.encode(errors="backslashreplace"))
        except OSError as error:
            logger.warning("the worker has no watchdog until its next contact: %s", error)

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with process, contextlib.suppress(OSError):
                process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        numbers = (os.getpid(), _fatal_signal(), *self._spared)
        return subprocess.Popen(
            [sys.executable, "-I", "-S", _killer.__file__, *map(str, numbers)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            # The terminal's signals are for the worker.
            start_new_session=True,
        )


def _fatal_signal() -> int:
    """The first process of a container gets only signals that it handles, so C's `_exit` does."""
    if sys.platform == "linux" and os.getpid() == 1:
        import ctypes

        libc = ctypes.CDLL(None)
        libc.signal(int(signal.SIGRTMAX), libc._exit)
        return int(signal.SIGRTMAX)
    return int(signal.SIGKILL)
