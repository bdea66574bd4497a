"""The requests of one registered worker, each repeated until it is answered."""

import contextlib
import logging
import secrets
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ._errors import ApiError, Unreachable
from ._http import NoAnswer, Servers

logger = logging.getLogger("tocsin")

T = TypeVar("T")


class Closed(Exception):
    """The link has been closed, so its threads end."""


def is_forgotten(error: BaseException | None) -> bool:
    return isinstance(error, ApiError) and error.code == "unknown_worker"


class Link:
    def __init__(self, servers: Servers) -> None:
        self.closed = threading.Event()
        self._servers = servers
        self._path = f"/workers/{secrets.token_hex(16)}"
        self._is_down = False

    def call(self, method: str, route: str, body: object, timeout: float = 10) -> Any:
        return self._servers.call(method, self._path + route, body, timeout=timeout)

    def insist(
        self,
        request: Callable[[], T],
        is_final: Callable[[ApiError], bool] = lambda _: False,
        *,
        longest_pause: float = 2,
        needs_trust: bool = False,
    ) -> T:
        """Repeats `request`. An odd status is repeated too: a proxy may send any in a deploy."""
        pauses = self._servers.pauses(longest_pause)
        untrusted = 0
        while not self.closed.is_set():
            try:
                answer = request()
            except ApiError as error:
                if error.status in (401, 403) or is_forgotten(error) or is_final(error):
                    raise
                failure = str(error)
            except NoAnswer as error:
                failure = str(error)
                untrusted = untrusted + 1 if error.is_untrusted else 0
                if needs_trust and untrusted >= len(self._servers.addresses):
                    raise Unreachable(failure) from error
            else:
                if self._is_down:
                    self._is_down = False
                    # At the level of the outage, so that whoever saw that sees its end.
                    logger.warning("a Tocsin server answers again")
                return answer
            if not self._is_down and not self.closed.is_set():
                self._is_down = True
                logger.warning("no Tocsin server answers, and the worker tries on: %s", failure)
            self.closed.wait(next(pauses))
        raise Closed

    def leave(self, received: int) -> None:
        """Tries briefly. A server that is not told finds out from the silence."""
        for _ in range(len(self._servers.addresses) + 1):
            with contextlib.suppress(NoAnswer):
                with contextlib.suppress(ApiError):
                    self.call("DELETE", f"?received={received}", None, timeout=5)
                return
