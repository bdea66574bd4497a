"""TERM and INT, while a worker owns the process."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_replaced: dict[signal.Signals, Any] = {}


def _restore() -> None:
    while _replaced:
        number, handler = _replaced.popitem()
        signal.signal(number, signal.SIG_DFL if handler is None else handler)


# Or else TERM would not end a handler's forked children, and `Pool.terminate` would hang.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restore)


@contextlib.contextmanager
def caught(act: Callable[[], None]) -> Iterator[None]:
    """Calls `act` for each of the two signals. Off the main thread it does nothing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    for number in (signal.SIGTERM, signal.SIGINT):
        _replaced[number] = signal.signal(number, lambda *_: act())
    try:
        yield
    finally:
        _restore()
