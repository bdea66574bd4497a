"""Sends the attempts' logs, progress, checkpoints and results, one report at a time."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from ._errors import ApiError
from ._outbox import Item, Outbox

_MAX_ITEMS = 1000
# Under the 1 MiB that proxies commonly take. Only a single large output passes it.
_REPORT_BYTES = 512 << 10
_LOG_BYTES = 256 << 10
_GATHER = 0.1
"""How long logs and progress wait for more, since each report costs the server a sync."""

BODY_REFUSALS = (400, 413, 422)


class Reporter:
    def __init__(
        self,
        send: Callable[[object], Any],
        lost: Callable[[int], None],
        reported: Callable[[int], None],
    ) -> None:
        """`send` posts a report until it is answered. The others are told an attempt's number."""
        self._send = send
        self._lost = lost
        self._reported = reported
        self._news = threading.Event()
        self._urgent = threading.Event()
        self._turn = 0

    def tell(self, is_urgent: bool) -> None:
        if is_urgent:
            self._urgent.set()
        if not self._news.is_set():
            self._news.set()

    def wait(self) -> None:
        self._news.wait()
        self._urgent.wait(_GATHER)
        self._news.clear()
        self._urgent.clear()

    def report(self, outboxes: Iterable[Outbox]) -> None:
        """Sends one report, if there is anything to tell."""
        items: list[Item] = []
        size = 0
        # In turns, so that one attempt's long log holds up no other's result.
        for outbox in sorted(outboxes, key=lambda it: (it.number <= self._turn, it.number)):
            if item := outbox.item(_LOG_BYTES):
                if items and (size + item.size > _REPORT_BYTES or len(items) == _MAX_ITEMS):
                    self.tell(True)
                    break
                items.append(item)
                size += item.size
                self._turn = outbox.number
        if items:
            self._deliver(items)
            self.tell(size > _LOG_BYTES)

    def _deliver(self, items: list[Item]) -> None:
        try:
            answer = self._send({"attempts": [item.json for item in items]})
        except ApiError as error:
            if error.status not in BODY_REFUSALS:
                raise
            if len(items) == 1:
                items[0].outbox.refused(items[0], str(error))
            else:
                for item in items:
                    self._deliver([item])
            return
        refusals = {it["number"]: it for it in answer.get("refused", [])}
        for item in items:
            self._settle(item, refusals.get(item.outbox.number))

    def _settle(self, item: Item, refusal: dict[str, Any] | None) -> None:
        outbox = item.outbox
        if refusal and refusal["code"] not in ("ended", "unknown_attempt"):
            outbox.refused(item, refusal["detail"])
            return
        if refusal:
            self._lost(outbox.number)
            # The log and the result of a lost attempt are still taken, without these.
            if "checkpoint" in item.json or "progress" in item.json:
                return
        outbox.stored(item)
        if "result" in item.json:
            self._reported(outbox.number)
