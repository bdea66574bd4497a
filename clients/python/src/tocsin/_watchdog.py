"""Ends the process when a function outlives its attempt, since nothing else can end a thread."""

import faulthandler
import math
import os
import threading
from collections.abc import Callable
from typing import NoReturn

from ._time import clock

EXIT_STATUS = 70

LEAD = 0.1
"""How long before a deadline `end_process` is called, so that it comes before `faulthandler`."""

_STDERR = 2
_lock = threading.Lock()
_deadlines: dict[object, float] = {}


def end_process(message: str) -> NoReturn:
    # On a thread, since a full pipe must not put off the end.
    line = f"tocsin: {message}\n".encode(errors="backslashreplace")
    try:
        writer = threading.Thread(target=os.write, args=(_STDERR, line), daemon=True)
        writer.start()
        writer.join(LEAD / 2)
    finally:
        os._exit(EXIT_STATUS)


def set_deadline(owner: object, deadline: float) -> None:
    """Ends the process at `deadline` even if a function holds the GIL. Infinity lifts that.

    The timer of `faulthandler` is a thread that needs no GIL. Unlike a signal, it also ends the
    first process of a container. There is only one, so all workers share it.
    """
    with _lock:
        before = min(_deadlines.values(), default=math.inf)
        _deadlines[owner] = deadline
        if deadline == math.inf:
            del _deadlines[owner]
        first = min(_deadlines.values(), default=math.inf)
        if first == before:
            return
        if first == math.inf:
            faulthandler.cancel_dump_traceback_later()
        else:
            delay = min(max(first - clock(), LEAD), threading.TIMEOUT_MAX / 2)
            faulthandler.dump_traceback_later(delay, exit=True, file=_STDERR)


def tocsin_ends_the_process_if_a_handler_outlives_its_attempt(watch: Callable[[], None]) -> None:
    """`faulthandler` prints only stacks, so this frame's name is its message."""
    watch()
