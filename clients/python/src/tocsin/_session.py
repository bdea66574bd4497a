"""A worker from its registration under one id until it leaves.

One thread polls, one reports, and the caller's keeps the deadlines. None of them runs a handler or
needs the event loop, so a handler that blocks keeps its attempt.
"""

import contextlib
import math
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ._attempt import GRACE, SHORT_GRACE, Attempt, Ending, Limits
from ._calls import Calls
from ._errors import Unreachable
from ._http import Servers
from ._link import Closed, Link, is_forgotten
from ._reporter import BODY_REFUSALS, Reporter
from ._time import clock, parse_instant
from ._watchdog import LEAD, Watchdog

_LONGEST_POLL = 30.0
_TICK = 0.1
"""The longest sleep while a function runs, since timers do not count a suspend."""
_GIVEN_UP = "the server had given the attempt up"


@dataclass
class Shutdown:
    """A request to stop. It takes no lock, so a signal handler may make one."""

    drain_ends_at: float | None = None
    wake: queue.SimpleQueue[None] = field(default_factory=queue.SimpleQueue)

    def request(self, drain: float) -> None:
        end = clock() + drain
        self.drain_ends_at = end if self.drain_ends_at is None else min(self.drain_ends_at, end)
        self.wake.put(None)


class Session:
    def __init__(
        self,
        servers: Servers,
        registration: dict[str, Any],
        calls: Calls,
        shutdown: Shutdown,
        *,
        may_exit: bool,
    ) -> None:
        self._link = Link(servers)
        self._registration = registration
        self._calls = calls
        self._shutdown = shutdown
        self._may_exit = may_exit
        self._watchdog = Watchdog()
        self._reporter = Reporter(self._send_report, self._lost, self._reported)
        self._lock = threading.RLock()
        self._attempts: dict[int, Attempt] = {}
        """Those whose result no server has stored."""
        self._received = 0
        self._is_registered = False
        self._is_draining = False
        self._error: Exception | None = None

    def run(self) -> None:
        """Returns or raises only once every function has returned."""
        self._spawn(self._poll_forever)
        while (delay := self._supervise()) is not None:
            with contextlib.suppress(queue.Empty):
                self._shutdown.wake.get(timeout=None if delay == math.inf else delay)
        self._watchdog.close()
        self._reporter.tell(True)
        if self._is_registered and not is_forgotten(self._error):
            self._link.leave(self._received)
        if self._error:
            raise self._error
        if self._attempts:
            runs = ", ".join(it.given["id"] for it in self._attempts.values())
            raise Unreachable(f"the worker stopped before a server took the results of {runs}")

    def _spawn(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Closed:
                pass
            except Exception as error:
                self._fail(error)

        threading.Thread(target=guarded, name=f"tocsin{work.__name__}", daemon=True).start()

    def _fail(self, error: Exception) -> None:
        with self._lock:
            if not self._link.closed.is_set():
                self._error = error
                self._link.closed.set()
                grace = SHORT_GRACE if is_forgotten(error) else GRACE
                for attempt in self._attempts.values():
                    self._lose(attempt, f"the worker cannot go on: {error}", grace)
        self._shutdown.wake.put(None)

    def _supervise(self) -> float | None:
        """Acts on the deadlines. Gives how long to sleep, or `None` if the session is over."""
        with self._lock:
            now = clock()
            drain_ends_at = self._shutdown.drain_ends_at
            running = [it for it in self._attempts.values() if it.is_running]
            for attempt in running:
                attempt.check(now)
                if drain_ends_at is not None and now >= drain_ends_at:
                    attempt.give_up("the worker was shut down", now + GRACE)
                if self._may_exit and now >= attempt.gone_by() - LEAD:
                    self._watchdog.end_process(_last_words(attempt))
            self._arm_watchdog()
            if not running and self._is_over(now):
                self._link.closed.set()
                return None
            if drain_ends_at is not None and not self._is_draining:
                self._is_draining = True
                self._spawn(self._announce_drain)
            if not running and drain_ends_at is None:
                return math.inf
            times = [it.next_stop() for it in running]
            if self._may_exit:
                times += [it.gone_by() - LEAD for it in running]
            return max(min([now + _TICK, *times]) - now, 0)

    def _is_over(self, now: float) -> bool:
        if self._error:
            return True
        end = self._shutdown.drain_ends_at
        # A function that returns at the end of its grace still needs time for its report.
        return end is not None and (not self._attempts or now >= end + GRACE + 2)

    def _arm_watchdog(self) -> None:
        running = [it for it in self._attempts.values() if it.is_running]
        if self._may_exit and running:
            first = min(running, key=Attempt.gone_by)
            self._watchdog.set_deadline(first.gone_by(), _last_words(first))
        else:
            self._watchdog.set_deadline(math.inf)

    def _announce_drain(self) -> None:
        body = self._registration | {"draining": True}
        self._link.insist(lambda: self._link.call("PUT", "", body))

    def _poll_forever(self) -> None:
        terms = self._link.insist(
            lambda: self._link.call("PUT", "", self._registration),
            lambda _: True,
            needs_trust=True,
        )
        sizes = terms["limits"]
        limits = Limits(sizes["output"], sizes["checkpoint"], sizes["error"])
        self._is_registered = True
        self._spawn(self._report_forever)
        while True:
            longest_pause = min(self._shortest_lease() / 10, 2)
            sent_at, orders = self._link.insist(self._poll, longest_pause=longest_pause)
            for attempt in self._follow(orders, sent_at, limits):
                self._calls.start(attempt, self._ended)

    def _shortest_lease(self) -> float:
        with self._lock:
            return min((it.stop_after for it in self._attempts.values()), default=math.inf)

    def _poll(self) -> tuple[float, dict[str, Any]]:
        with self._lock:
            stopping = [it.number for it in self._attempts.values() if it.reason]
        # A server that has gone silent must leave time to try another.
        quarter = self._shortest_lease() / 4
        wait = min(quarter, _LONGEST_POLL)
        body = {"received": self._received, "stopping": stopping, "wait": wait}
        sent_at = clock()
        return sent_at, self._link.call("POST", "/poll", body, timeout=wait + min(quarter, 10))

    def _follow(self, orders: dict[str, Any], sent_at: float, limits: Limits) -> list[Attempt]:
        """Renews and stops attempts, and gives the new ones."""
        server_now = parse_instant(orders["now"]).timestamp()
        stops = {it["number"]: it["reason"] for it in orders.get("stop", [])}
        extensions = {it["number"]: it for it in orders.get("extend", [])}
        new = []
        with self._lock:
            if self._link.closed.is_set():
                raise Closed
            now = clock()
            contact = min(sent_at + orders["held"], now)
            for start in orders.get("start", []):
                if start["number"] > self._received:
                    tell = self._reporter.tell
                    new.append(
                        Attempt(
                            start, limits, tell, contact=contact, now=now, server_now=server_now
                        )
                    )
                    self._attempts[start["number"]] = new[-1]
                    self._received = start["number"]
            for number, attempt in self._attempts.items():
                if number not in stops:
                    attempt.renew(contact, now, extensions.get(number))
                elif stops[number] == "cancelled":
                    attempt.stop("cancelled")
                else:
                    self._lose(attempt, _GIVEN_UP, SHORT_GRACE)
            # An answer may come so late that its attempts must not begin.
            for attempt in new:
                if attempt.reason:
                    attempt.end(None, now)
            # Now, since a function may take the GIL as it starts.
            self._arm_watchdog()
        self._shutdown.wake.put(None)
        return [it for it in new if it.is_running]

    def _ended(self, attempt: Attempt, ending: Ending | None) -> None:
        with self._lock:
            attempt.end(ending, clock())
            self._arm_watchdog()

    def _lose(self, attempt: Attempt, cause: str, grace: float) -> None:
        attempt.lapse(cause)
        attempt.give_up(cause, clock() + grace)

    def _report_forever(self) -> None:
        while not self._link.closed.is_set():
            self._reporter.wait()
            with self._lock:
                outboxes = [it.outbox for it in self._attempts.values()]
            self._reporter.report(outboxes)

    def _send_report(self, body: object) -> Any:
        return self._link.insist(
            lambda: self._link.call("POST", "/report", body),
            lambda error: error.status in BODY_REFUSALS,
        )

    def _lost(self, number: int) -> None:
        with self._lock:
            self._lose(self._attempts[number], _GIVEN_UP, SHORT_GRACE)

    def _reported(self, number: int) -> None:
        with self._lock:
            del self._attempts[number]
        if self._is_draining:
            self._shutdown.wake.put(None)


def _last_words(attempt: Attempt) -> str:
    return (
        f"ending the process, so that no two attempts overlap: the handler "
        f"`{attempt.given['handler']}` of {attempt.given['id']} has not returned, "
        f"though {attempt.cause or 'its attempt is about to be lost'}"
    )
