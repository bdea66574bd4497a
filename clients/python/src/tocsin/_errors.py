"""What the package raises, and what a handler raises to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

CancelReason = Literal["cancelled", "timed_out", "lost"]


class TocsinError(Exception):
    """The base of the errors of clients and workers."""


@dataclass(frozen=True)
class Fault:
    """What is wrong with one value of a request, which `pointer` names as a JSON Pointer."""

    pointer: str
    message: str
    help: str | None = None


class ApiError(TocsinError):
    """The server refused a request."""

    def __init__(
        self, status: int, detail: str, errors: Sequence[Fault] = (), code: str | None = None
    ) -> None:
        # All of them, so that the error can be pickled.
        super().__init__(status, detail, errors, code)
        self.status = status
        self.detail = detail
        self.errors = list(errors)
        self.code = code

    def __str__(self) -> str:
        lines = [f"{self.detail} (HTTP {self.status})"]
        for fault in self.errors:
            advice = f"; {fault.help}" if fault.help else ""
            lines.append(f"  {fault.pointer}: {fault.message}{advice}")
        return "\n".join(lines)


class Unreachable(TocsinError):
    """No server answered. The request may have been carried out all the same."""

    idempotency_key: str | None = None
    """After a trigger: the key with which it can be sent again without making a second run."""


class WaitTimeout(TocsinError, TimeoutError):
    """A run had not finished when the wait for it ran out. The run goes on."""


class Permanent(Exception):
    """Raise this from a handler to fail its run without a retry."""


class Cancelled(BaseException):
    """The attempt has been told to stop.

    Like `asyncio.CancelledError`, it passes through `except Exception`.
    """

    def __init__(self, reason: CancelReason) -> None:
        super().__init__(reason)
        self.reason = reason
