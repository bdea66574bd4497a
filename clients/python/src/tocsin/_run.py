"""What a handler is given."""

import asyncio
import datetime as dt
import math
from concurrent.futures import Future
from typing import Any

from . import _json
from ._attempt import Attempt
from ._errors import CancelReason
from ._time import parse_instant

# The server keeps fewer.
_MAX_MESSAGE_CHARACTERS = 256


class Run:
    """One attempt of a run, as its handler sees it. Any thread may use it."""

    id: str
    """The run's id, such as `invoice-7`."""
    job: str
    step: str | None
    """In a workflow, the step's name."""
    trigger: str
    """What brought the run about: `schedule`, `manual`, `backfill` or `event`."""
    scheduled_at: dt.datetime
    """The time that the run is for, which is the same in a retry and in a catch-up."""
    date: dt.date | None
    """That time's date, in the job's zone."""
    previous_at: dt.datetime | None
    """The occurrence before it."""
    previous_date: dt.date | None
    attempt: int
    """Which try this is, from 1."""
    idempotency_key: str
    """A key that only this run's or task's attempts share."""
    params: dict[str, Any]
    payload: Any
    """The data that came with the trigger."""
    event: dict[str, Any] | None
    """The event that started the run."""
    file: Any
    """The file that arrived, or that polling found."""
    inputs: dict[str, Any]
    """In a workflow, the output of each step upstream."""
    steps: dict[str, Any]
    """In a workflow, the `state` of each step upstream."""
    item: Any
    """Under `for_each`, this task's item."""
    item_index: int | None
    checkpoint: Any
    """The latest checkpoint, which at first is the one that an earlier attempt saved, or `None`."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        given = attempt.given
        self.id = given["id"]
        self.job = given["job"]
        self.step = given.get("step")
        self.trigger = given["trigger"]
        self.scheduled_at = parse_instant(given["scheduled_at"])
        self.date = _date(given.get("date"))
        self.previous_at = parse_instant(at) if (at := given.get("previous_at")) else None
        self.previous_date = _date(given.get("previous_date"))
        self.attempt = given["attempt"]
        self.idempotency_key = given["idempotency_key"]
        self.params = given["params"]
        self.payload = given.get("payload")
        self.event = given.get("event")
        self.file = given.get("file")
        self.inputs = given["inputs"]
        self.steps = given.get("steps") or {}
        self.item = given.get("item")
        self.item_index = given.get("item_index")
        self.checkpoint = given.get("checkpoint")

    def __repr__(self) -> str:
        return f"<Run {self.id}, attempt {self.attempt}>"

    def log(self, line: object) -> None:
        """Adds a line to the attempt's log. It never waits."""
        self._attempt.outbox.log(f"{line}\n")

    def progress(self, fraction: float | None = None, message: str | None = None) -> None:
        """Says how far the attempt has come, from 0 to 1. It never waits."""
        if fraction is not None:
            fraction = None if math.isnan(fraction) else min(max(float(fraction), 0.0), 1.0)
        if message is not None:
            message = message[:_MAX_MESSAGE_CHARACTERS].encode(errors="backslashreplace").decode()
        self._attempt.outbox.progress(fraction, message)

    def save_checkpoint(self, value: object) -> None:
        """Saves `value` for the next attempt, and returns once it is on the server's disk.

        Raises `ValueError` if it is not JSON or is too large, and `Cancelled` if the attempt is
        lost.
        """
        copy, saved = self._save(value)
        saved.result()
        self.checkpoint = copy

    async def save_checkpoint_async(self, value: object) -> None:
        """The same as `save_checkpoint`, without blocking the event loop."""
        copy, saved = self._save(value)
        await asyncio.wrap_future(saved)
        self.checkpoint = copy

    def _save(self, value: object) -> tuple[Any, Future[None]]:
        copy, size = _json.snapshot("checkpoint", value, self._attempt.limits.checkpoint)
        return copy, self._attempt.outbox.checkpoint(copy, size)

    @property
    def cancelled(self) -> bool:
        """Whether the attempt has been told to stop."""
        return self._attempt.reason is not None

    @property
    def cancel_reason(self) -> CancelReason | None:
        """Why it has been told to stop."""
        return self._attempt.reason

    def check_cancelled(self) -> None:
        """Raises `Cancelled` if the attempt has been told to stop."""
        self._attempt.raise_if_told()

    def sleep(self, seconds: float) -> None:
        """Like `time.sleep`, but raises `Cancelled` as soon as the attempt is told to stop."""
        self._attempt.told.wait(seconds)
        self.check_cancelled()


def _date(text: str | None) -> dt.date | None:
    return dt.date.fromisoformat(text) if text else None
