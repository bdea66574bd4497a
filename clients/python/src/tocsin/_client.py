"""Defining jobs, and triggering, reading and cancelling their runs."""

import math
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from ._errors import Unreachable, WaitTimeout
from ._http import NoAnswer, Servers
from ._records import Delay, Params, RunRecord, RunState, Trigger, run_record, trigger_json

_PATIENCE = 10.0
"""The seconds of silence after which a request is sent again."""


class Client:
    """Talks to a server's API. Threads may share it; in async code, use `asyncio.to_thread`.

    A refusal raises `ApiError`.

    Args:
        url: The server's address, or several. By default `TOCSIN_URL`, which takes commas.
        token: By default `TOCSIN_TOKEN`.
        retry_for: The seconds for which a request is repeated before `Unreachable` is raised.
        ca_file: The only authorities to trust, as PEM. By default `TOCSIN_CA_FILE`.
        allow_http: Whether plain HTTP may go beyond loopback.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        retry_for: float = 30,
        ca_file: str | os.PathLike[str] | None = None,
        allow_http: bool = False,
    ) -> None:
        self._servers = Servers(url, token, ca_file, allow_http)
        self._retry_for = retry_for

    def define(
        self, name: str, definition: Mapping[str, object] | None = None, /, **keys: object
    ) -> dict[str, Any]:
        """Adds or replaces a job, with the keys of a jobs file. It takes an admin's token."""
        body = {**(definition or {}), **keys, "name": name}
        job: dict[str, Any] = self._send("PUT", f"/jobs/{_segment(name)}", body)
        return job

    def trigger(
        self,
        job: str,
        *,
        payload: object = None,
        params: Params | None = None,
        delay: Delay | None = None,
        at: datetime | str | None = None,
        priority: int | None = None,
        idempotency_key: str | None = None,
    ) -> RunRecord:
        """Queues one run, however often the request has to be repeated. See `Trigger`.

        A later call with the same job and `idempotency_key` gives that run again.
        """
        trigger = Trigger(payload=payload, params=params, delay=delay, at=at, priority=priority)
        path = f"/jobs/{_segment(job)}/runs"
        return run_record(self._send("POST", path, trigger_json(trigger), _key(idempotency_key)))

    def trigger_many(
        self, job: str, triggers: Iterable[Trigger], *, idempotency_key: str | None = None
    ) -> list[str]:
        """Queues up to 1,000 runs, all or none, and gives their ids in order."""
        runs = [trigger_json(trigger) for trigger in triggers]
        if not runs:
            return []
        path = f"/jobs/{_segment(job)}/runs/batch"
        return list(self._send("POST", path, {"runs": runs}, _key(idempotency_key))["ids"])

    def get(self, run_id: str) -> RunRecord:
        """Reads a run."""
        return run_record(self._send("GET", f"/runs/{_segment(run_id)}"))

    def wait(self, run_id: str, *, timeout: float | None = None) -> RunRecord:
        """Gives a run once it has finished, in whatever state, or raises `WaitTimeout`."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        late = WaitTimeout(f"{run_id} has not finished within {timeout} s")
        pause = 0.005
        while True:
            try:
                run = run_record(self._send("GET", f"/runs/{_segment(run_id)}", until=deadline))
            except Unreachable as error:
                if time.monotonic() < deadline:
                    raise
                raise late from error
            if run.is_finished:
                return run
            if (left := deadline - time.monotonic()) <= 0:
                raise late
            time.sleep(min(pause, left))
            pause = min(pause * 1.5, 1)

    def output(self, run_id: str, *, step: str | None = None) -> Any:
        """What the handler of a run that has succeeded returned.

        For a workflow it is the output of each step by name, or that of one `step`.
        """
        if step is None:
            return self._send("GET", f"/runs/{_segment(run_id)}/output")
        return self._send("GET", f"/runs/{_segment(run_id)}/outputs?{_query(step=step)}")[step]

    def runs(
        self, job: str | None = None, *, state: RunState | None = None, tag: str | None = None
    ) -> Iterator[RunRecord]:
        """Lists runs, newest first, and fetches pages as they are needed."""
        cursor = None
        while True:
            page = self._send(
                "GET", f"/runs?{_query(job=job, state=state, tag=tag, cursor=cursor)}"
            )
            yield from map(run_record, page["items"])
            if (cursor := page["next_cursor"]) is None:
                return

    def cancel(self, run_id: str) -> RunRecord:
        """Ends a run that waits, or tells one that is running to stop."""
        return self._act(run_id, "cancel", None)

    def retry(self, run_id: str, *, from_step: str | None = None, force: bool = False) -> RunRecord:
        """Tries a failed or cancelled run again, or a workflow from a step."""
        return self._act(run_id, "retry", {"from": from_step, "force": force})

    def approve(self, run_id: str, *, step: str | None = None, value: object = None) -> RunRecord:
        """Lets a workflow go on past an approval, whose output is `value`."""
        return self._act(run_id, "approve", {"step": step, "value": value})

    def _act(self, run_id: str, action: str, body: object) -> RunRecord:
        # None is safe to repeat: a second cancel, for one, also stops a workflow's `always` steps.
        path = f"/runs/{_segment(run_id)}/{action}"
        return run_record(self._send("POST", path, body, is_repeatable=False))

    def _send(
        self,
        method: str,
        path: str,
        body: object = None,
        key: str | None = None,
        *,
        is_repeatable: bool = True,
        until: float = math.inf,
    ) -> Any:
        deadline = min(time.monotonic() + self._retry_for, until)
        servers = self._servers
        pauses = servers.pauses()
        failures: list[NoAnswer] = []
        while True:
            timeout = min(_PATIENCE, max(until - time.monotonic(), 1))
            try:
                # An idle connection may turn out to be closed only after the request is sent.
                return servers.call(
                    method, path, body, timeout=timeout, key=key, reuse=is_repeatable
                )
            except NoAnswer as error:
                failures = [*failures, error][-len(servers.addresses) :]
                left = deadline - time.monotonic()
                is_hopeless = len(failures) == len(servers.addresses) and (
                    left <= 0 or all(it.is_untrusted for it in failures)
                )
                if is_hopeless or (error.was_sent and not is_repeatable):
                    unreachable = Unreachable(f"no answer from {', '.join(map(str, failures))}")
                    unreachable.idempotency_key = key
                    raise unreachable from error
            time.sleep(max(min(next(pauses), left), 0))


def _key(given: str | None) -> str:
    if given is None:
        return str(uuid.uuid4())
    if not (given and given.isascii() and given.isprintable()):
        raise ValueError(f"expected an idempotency key of printable ASCII, found {given!r}")
    return given


def _segment(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"expected a job's name or a run's id, found a {type(name).__name__}")
    if not name.strip("."):
        raise ValueError(f"{name!r} names no job and no run")
    return quote(name, safe="")


def _query(**values: str | None) -> str:
    return urlencode({key: value for key, value in values.items() if value is not None})
