"""Kills a worker and what its handlers have started. It is also the watchdog's program.

That program has the standard library alone, so this file imports nothing from its package.
"""

import contextlib
import math
import os
import runpy
import select
import signal
import sys
import threading
from collections.abc import Collection
from pathlib import Path

_TICK = 0.1
"""The longest sleep before a deadline, since timers do not count a suspend."""


def children(pid: int) -> set[int]:
    """Only Linux lists them, and only a `/proc` of this namespace has the right numbers."""
    found: set[int] = set()
    with contextlib.suppress(OSError):
        if os.readlink("/proc/self") == str(os.getpid()):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with contextlib.suppress(OSError):
                    listed = Path(f"/proc/{pid}/task/{thread}/children").read_bytes()
                    found.update(map(int, listed.split()))
    return found


def kill_descendants(pid: int, spared: Collection[int]) -> None:
    """Stops them all first, so that none starts another or loses its parent meanwhile."""
    found: set[int] = set()
    while new := {it for parent in (pid, *found) for it in children(parent)} - {*found, *spared}:
        for it in new:
            _send(it, signal.SIGSTOP)
        found |= new
    for it in found:
        _send(it, signal.SIGKILL)


def say(message: str, patience: float) -> None:
    """Writes on a thread, since a full pipe must not put off the end."""
    line = f"tocsin: {message}\n".encode(errors="backslashreplace")
    writer = threading.Thread(target=os.write, args=(2, line), daemon=True)
    writer.start()
    writer.join(patience)


def _send(pid: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, number)


def _await_deadline(worker: int) -> str | None:
    """Follows lines of `DEADLINE MESSAGE`. Gives the one that is due, unless the worker ends."""
    clock = runpy.run_path(str(Path(__file__).with_name("_time.py")))["clock"]
    deadline, message, rest = math.inf, b"", b""
    while True:
        left = deadline - clock()
        wait = None if left == math.inf else min(max(left, 0), _TICK)
        if select.select([0], [], [], wait)[0]:
            if not (data := os.read(0, 1 << 16)):
                return None
            *lines, rest = (rest + data).split(b"\n")
            if lines:
                time, _, message = lines[-1].partition(b" ")
                deadline = float(time)
        elif os.getppid() != worker:
            # A forked child of the worker keeps the pipe open.
            return None
        elif left <= 0:
            return message.decode()


def _watch(worker: int, fatal_signal: int, *spared: int) -> None:
    # A supervisor may send TERM to every process of a service, and the worker then still drains.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if (message := _await_deadline(worker)) is not None:
        try:
            _send(worker, signal.SIGSTOP)
            kill_descendants(worker, {os.getpid(), *spared})
            say(message, _TICK)
        finally:
            _send(worker, fatal_signal)
            os._exit(0)


if __name__ == "__main__":
    _watch(*map(int, sys.argv[1:]))
