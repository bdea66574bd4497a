"""What one attempt has yet to tell a server."""

import base64
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from ._errors import Cancelled, TocsinError
from ._log import Log

# Allows for an item's keys, its times, its progress and its error.
_ITEM_BYTES = 2000


@dataclass(frozen=True)
class Item:
    """One attempt's part of a report."""

    outbox: "Outbox"
    json: dict[str, Any]
    size: int
    log_end: int


class Outbox:
    """Each part stays until a server has stored it, so a report can always be sent again."""

    def __init__(
        self, number: int, started_at: str, log_bytes: int, tell: Callable[[bool], None]
    ) -> None:
        """`tell` is called when there is news, with whether something waits for its delivery."""
        self.number = number
        self._started_at = started_at
        self._tell = tell
        # Reentrant, since a signal handler or a finalizer may log.
        self._lock = threading.RLock()
        self._log = Log(log_bytes)
        self._count = 0
        self._progress: dict[str, Any] | None = None
        self._checkpoint: dict[str, Any] | None = None
        self._savers: list[tuple[int, Future[None]]] = []
        self._result: dict[str, Any] | None = None
        self._checkpoint_bytes = self._output_bytes = 0
        self._is_lost = False

    def log(self, text: str) -> None:
        data = text.encode(errors="backslashreplace")
        with self._lock:
            if self._result is None:
                self._log.write(data)
        self._tell(False)

    def progress(self, fraction: float | None, message: str | None) -> None:
        with self._lock:
            if self._result is None and not self._is_lost:
                self._count += 1
                self._progress = {"number": self._count, "fraction": fraction, "message": message}
        self._tell(False)

    def checkpoint(self, value: Any, size: int) -> Future[None]:
        """The future is done once a server has this checkpoint, or a later one."""
        saved: Future[None] = Future()
        saved.set_running_or_notify_cancel()
        with self._lock:
            if self._is_lost:
                raise Cancelled("lost")
            if self._result is not None:
                raise TocsinError("the attempt has ended, so it can save no checkpoint")
            self._count += 1
            self._checkpoint = {"number": self._count, "value": value}
            self._checkpoint_bytes = size
            self._savers.append((self._count, saved))
        self._tell(True)
        return saved

    def end(self, result: dict[str, Any], output_bytes: int) -> None:
        with self._lock:
            self._result, self._output_bytes = result, output_bytes
        self._tell(True)

    def lose(self) -> None:
        """The next attempt may begin, so only the log and the result still count."""
        with self._lock:
            self._is_lost = True
            self._progress = None
            self._settle(self._count, Cancelled("lost"))

    def item(self, most_log_bytes: int) -> Item | None:
        """What to send next, if anything."""
        with self._lock:
            pieces = self._log.pieces(most_log_bytes)
            log_bytes = sum(len(data) for _, data in pieces)
            parts = {
                "log": [
                    {"offset": at, "base64": base64.b64encode(it).decode()} for at, it in pieces
                ],
                "progress": self._progress,
                "checkpoint": self._checkpoint,
                # The server takes nothing after the result.
                "result": self._result if log_bytes == len(self._log) else None,
            }
            news = {key: part for key, part in parts.items() if part}
            if not news:
                return None
            size = _ITEM_BYTES + log_bytes * 4 // 3
            size += self._checkpoint_bytes if "checkpoint" in news else 0
            size += self._output_bytes if "result" in news else 0
            log_end = max((at + len(data) for at, data in pieces), default=0)
            json = {"number": self.number, "started_at": self._started_at, **news}
            return Item(self, json, size, log_end)

    def stored(self, item: Item) -> None:
        with self._lock:
            self._log.forget(item.log_end)
            if self._progress is item.json.get("progress"):
                self._progress = None
            if checkpoint := item.json.get("checkpoint"):
                self._settle(checkpoint["number"], None)

    def refused(self, item: Item, detail: str) -> None:
        """Gives up the likeliest cause of a refusal, so that the rest can be sent again."""
        sent = item.json
        with self._lock:
            if sent.get("result", {}).get("output") is not None:
                error = f"the server refused the output: {detail}"
                failure = {"outcome": "failed", "error": error, "permanent": True, "output": None}
                self._result, self._output_bytes = sent["result"] | failure, 0
            elif "checkpoint" in sent:
                cause = ValueError(f"the server refused the checkpoint: {detail}")
                self._settle(sent["checkpoint"]["number"], cause)
            elif "progress" in sent:
                self._progress = None
            elif "log" in sent:
                self._log.forget(item.log_end)
            else:
                raise TocsinError(f"the server refused an attempt's result: {detail}")

    def _settle(self, up_to: int, error: BaseException | None) -> None:
        if self._checkpoint and self._checkpoint["number"] <= up_to:
            self._checkpoint = None
        while self._savers and self._savers[0][0] <= up_to:
            _, saved = self._savers.pop(0)
            if error is None:
                saved.set_result(None)
            else:
                saved.set_exception(error)
