"""One attempt: its deadlines, its stop, and how it ends."""

import math
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import _json
from ._errors import Cancelled, CancelReason, Permanent
from ._outbox import Outbox
from ._time import format_instant

GRACE = 10.0
"""How long a function has to return once its worker has given its attempt up."""
SHORT_GRACE = 1.0
"""The same once a server has, so that the next attempt may be running already."""


@dataclass(frozen=True)
class Limits:
    """The most that the server takes, in bytes."""

    output: int
    checkpoint: int
    error: int


@dataclass(frozen=True)
class Ending:
    """What came of a function, whether or not its attempt was stopped."""

    result: dict[str, Any]
    output_bytes: int = 0
    log: str = ""

    @classmethod
    def returned(cls, output: object, limits: Limits) -> "Ending":
        try:
            output, size = _json.snapshot("output", output, limits.output)
        except _json.TooLargeError as error:
            return cls({"outcome": "succeeded", "output_not_kept": str(error)})
        except ValueError as error:
            # The work is done, so no retry may repeat it.
            return cls(_failure(str(error), True, limits), log=f"{error}\n")
        return cls({"outcome": "succeeded", "output": output}, size)

    @classmethod
    def raised(cls, error: BaseException, limits: Limits) -> "Ending":
        # The first frame is the worker's own.
        frames = error.__traceback__ and error.__traceback__.tb_next
        trace = traceback.TracebackException(type(error), error, frames)
        summary = "".join(trace.format_exception_only()).strip()
        summary = summary.removeprefix(f"{Permanent.__module__}.Permanent: ")
        return cls(_failure(summary, _is_permanent(error), limits), log="".join(trace.format()))


def _failure(error: str, is_permanent: bool, limits: Limits) -> dict[str, Any]:
    start = error.encode(errors="backslashreplace")[: limits.error].decode(errors="ignore")
    return {"outcome": "failed", "error": start, "permanent": is_permanent}


def _is_permanent(error: BaseException) -> bool:
    """Looks among its causes too, and in the groups that `asyncio.TaskGroup` raises."""
    found = [error]
    for it in found:
        members = getattr(it, "exceptions", ())
        for inner in (it.__cause__, *(members if isinstance(members, tuple) else ())):
            if isinstance(inner, BaseException) and inner not in found:
                found.append(inner)
    return any(isinstance(it, Permanent) for it in found)


class Attempt:
    """Its session's lock guards every change. Times are on `clock`."""

    def __init__(
        self,
        start: dict[str, Any],
        limits: Limits,
        tell: Callable[[bool], None],
        *,
        contact: float,
        now: float,
        server_now: float,
    ) -> None:
        self.number: int = start["number"]
        self.given: dict[str, Any] = start["run"]
        self.limits = limits
        self.outbox = Outbox(self.number, format_instant(server_now), self.given["log_bytes"], tell)
        self.is_running = True
        self.reason: CancelReason | None = None
        self.told = threading.Event()
        self.interrupt: Callable[[], object] | None = None
        """Cancels its task, if it has one."""
        self.cause: str | None = None
        """Why it is lost."""
        self.stop_after = _or_never(start.get("stop_after"))
        self._kill_after = _or_never(start.get("kill_after"))
        self._timeout_at = now + _or_never(start.get("timeout"))
        self._contact = contact
        self._has_lapsed = False
        self._grace_ends_at = math.inf
        self._to_server_time = server_now - now

    def gone_by(self) -> float:
        """When its function must have returned."""
        return min(self._contact + self._kill_after, self._grace_ends_at)

    def next_stop(self) -> float:
        """When `check` may next have something to do."""
        lapse = math.inf if self._has_lapsed else self._contact + self.stop_after
        return min(lapse, math.inf if self.reason else self._timeout_at)

    def check(self, now: float) -> None:
        if not self.is_running:
            return
        if not self._has_lapsed and now >= self._contact + self.stop_after:
            self.lapse(f"the worker had no contact with a server for {self.stop_after:.3g} s")
        if now >= self._timeout_at:
            self.stop("timed_out")

    def renew(self, contact: float, now: float, extension: dict[str, Any] | None) -> None:
        self.check(now)
        if not self._has_lapsed:
            self._contact = max(self._contact, contact)
            if extension:
                self.stop_after = _or_never(extension.get("stop_after"))
                self._kill_after = _or_never(extension.get("kill_after"))

    def stop(self, reason: CancelReason) -> None:
        """Asks its function to return. The first reason holds, unless the attempt lapses."""
        if self.reason is None:
            self.reason = reason
            self.told.set()
            if self.interrupt and self.is_running:
                self.interrupt()

    def give_up(self, cause: str, gone_by: float) -> None:
        """Stops it as lost, and bounds the wait for its function."""
        self._grace_ends_at = min(self._grace_ends_at, gone_by)
        self.cause = self.cause or cause
        self.stop("lost")

    def lapse(self, cause: str) -> None:
        """No answer renews it from now on."""
        self._has_lapsed = True
        self.cause = self.cause or cause
        self.stop("lost")
        self.reason = "lost"
        self.outbox.lose()

    def end(self, ending: Ending | None, now: float) -> None:
        """Its function has returned. Without an `ending`, it did so as it was asked to."""
        self.check(now)
        self.is_running = False
        if ending and ending.log:
            self.outbox.log(ending.log)
        if ending is None or self.reason:
            error = self.cause if self.reason == "lost" else None
            ending = Ending({"outcome": self.reason, "error": error})
        ended_at = format_instant(now + self._to_server_time)
        self.outbox.end(ending.result | {"ended_at": ended_at}, ending.output_bytes)

    def raise_if_told(self) -> None:
        if self.reason:
            raise Cancelled(self.reason)


def _or_never(seconds: float | None) -> float:
    return math.inf if seconds is None else seconds
