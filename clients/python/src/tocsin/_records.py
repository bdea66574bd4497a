"""What a client sends and reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

from ._time import parse_instant

RunState = Literal[
    "queued", "running", "retrying", "waiting", "succeeded", "failed", "cancelled", "skipped"
]
Params = Mapping[str, str | int | float | bool]
Delay = str | float | timedelta


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """A run to queue.

    Attributes:
        payload: Any JSON of up to 64 KiB.
        params: Values for the job's parameters.
        delay: How long to wait: a duration such as `"1h"`, or seconds.
        at: When to run. A `datetime` needs a zone.
        priority: Among a job's waiting runs, the highest starts first. By default 0.
    """

    payload: object = None
    params: Params | None = None
    delay: Delay | None = None
    at: datetime | str | None = None
    priority: int | None = None


def trigger_json(trigger: Trigger) -> dict[str, object]:
    at, delay = trigger.at, trigger.delay
    if isinstance(at, datetime):
        if at.utcoffset() is None:
            raise ValueError(f"expected a datetime with a zone, found {at}")
        at = at.isoformat()
    if isinstance(delay, timedelta):
        delay = delay.total_seconds()
    if isinstance(delay, (int, float)):
        if not 0 <= delay < math.inf:
            raise ValueError(f"expected a delay of 0 seconds or more, found {delay}")
        delay = f"{math.ceil(delay * 1000)}ms" if delay else None
    keys = {
        "payload": trigger.payload,
        "params": trigger.params and dict(trigger.params),
        "delay": delay,
        "at": at,
        "priority": trigger.priority,
    }
    return {key: value for key, value in keys.items() if value is not None}


@dataclass(frozen=True)
class AttemptRecord:
    """One try of a run. `outcome` and `ended_at` are `None` while it runs."""

    started_at: datetime
    ended_at: datetime | None
    outcome: str | None
    error: str | None
    node: str
    step: str | None
    item: int | None
    progress: dict[str, Any] | None


@dataclass(frozen=True)
class RunRecord:
    """A run as it was when it was read. `json` is the API's whole answer."""

    id: str
    job: str
    state: RunState
    scheduled_at: datetime
    priority: int
    payload: Any
    params: dict[str, Any]
    attempts: list[AttemptRecord]
    json: dict[str, Any] = field(repr=False)

    @property
    def is_finished(self) -> bool:
        """Whether nothing more will happen unless someone asks."""
        return self.state in ("succeeded", "failed", "cancelled", "skipped")


def run_record(run: dict[str, Any]) -> RunRecord:
    return RunRecord(
        id=run["id"],
        job=run["job"],
        state=run["state"],
        scheduled_at=parse_instant(run["scheduled_at"]),
        priority=run.get("priority", 0),
        payload=run.get("payload"),
        params=run.get("params") or {},
        attempts=[_attempt_record(it) for it in run["attempts"]],
        json=run,
    )


def _attempt_record(attempt: dict[str, Any]) -> AttemptRecord:
    return AttemptRecord(
        started_at=parse_instant(attempt["started_at"]),
        ended_at=parse_instant(at) if (at := attempt.get("ended_at")) else None,
        outcome=attempt.get("outcome"),
        error=attempt.get("error"),
        node=attempt["node"],
        step=attempt.get("step"),
        item=attempt.get("item"),
        progress=attempt.get("progress"),
    )
