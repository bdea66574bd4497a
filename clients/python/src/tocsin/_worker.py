"""A program's functions, as the handlers of jobs."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from . import _executor, _signals, _token
from ._calls import Calls, Handler
from ._errors import ApiError, TocsinError
from ._http import Servers
from ._link import is_forgotten, logger
from ._session import Session, Shutdown
from ._version import __version__

H = TypeVar("H", bound=Handler)

_MAX_CONCURRENCY = 10_000


class Worker:
    """Takes attempts from a server, and calls their handlers.

    Args:
        url: The server's address, or several. By default `TOCSIN_URL`, which takes commas.
        token: A token of the role `worker`. By default `TOCSIN_TOKEN`.
        concurrency: The most attempts at once.
        name: The name that its attempts carry. By default the host's.
        drain: The seconds that running attempts get after a stop; may be `math.inf`.
        ca_file: The only authorities to trust, as PEM. By default `TOCSIN_CA_FILE`.
        allow_http: Whether plain HTTP may go beyond loopback.
        end_process: Whether to end the process if a function still runs when its attempt
            must be gone. Without that, the next attempt may run beside it.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        concurrency: int = 10,
        name: str | None = None,
        drain: float = 30,
        ca_file: str | os.PathLike[str] | None = None,
        allow_http: bool = False,
        end_process: bool = True,
    ) -> None:
        if not (isinstance(concurrency, int) and 1 <= concurrency <= _MAX_CONCURRENCY):
            raise ValueError(
                f"expected a concurrency from 1 to {_MAX_CONCURRENCY}, found {concurrency!r}"
            )
        if not drain >= 0:
            raise ValueError(f"expected a drain of 0 seconds or more, found {drain!r}")
        self._servers = Servers(url, token, ca_file, allow_http)
        self._concurrency = concurrency
        self._name = name or socket.gethostname()
        self._drain = drain
        self._may_exit = end_process
        self._handlers: dict[str, Handler] = {}
        self._shutdown = Shutdown()
        self._has_started = False

    def handler(self, name: str) -> Callable[[H], H]:
        """A decorator that registers a plain or async function for jobs with `handler = name`.

        The function takes a `Run`. What it returns is the output, and what it raises fails the
        attempt.
        """
        if not isinstance(name, str):
            raise TypeError('expected the handler\'s name, as in @worker.handler("invoice")')

        def register(function: H) -> H:
            if self._has_started:
                raise TocsinError(f"the handler `{name}` comes after the worker has started")
            if name in self._handlers:
                raise ValueError(f"there is already a handler `{name}`")
            self._handlers[name] = function
            return function

        return register

    def run(self) -> None:
        """Works until TERM, INT or `stop`, and then drains. A second signal ends the drain.

        It waits for a server that is away, and raises `ApiError` if its token is refused.
        """

        def stop() -> None:
            self.stop(0 if self._shutdown.drain_ends_at is not None else None)

        async def serve() -> None:
            serving = asyncio.create_task(self.serve())
            # A signal that another thread receives does not wake this one, which must handle it.
            while not serving.done():
                await asyncio.wait([serving], timeout=1)
            await serving

        if _is_in_a_loop():
            raise TocsinError("an event loop is running, so use `await worker.serve()`")
        with _signals.caught(stop):
            asyncio.run(serve())

    async def serve(self) -> None:
        """Like `run`, but on the running event loop, and it leaves signals to the program.

        Cancelling it stops the attempts without a drain, and waits for their functions.
        """
        if self._has_started:
            raise TocsinError("a worker can be started only once")
        if not self._handlers:
            raise TocsinError("the worker has no handlers")
        self._servers.authorization()
        self._has_started = True
        _token.hide()
        _executor.track(asyncio.get_running_loop())
        calls = Calls(self._handlers, asyncio.get_running_loop())
        stopped: Future[None] = Future()
        stopped.set_running_or_notify_cancel()

        def work() -> None:
            try:
                self._work(calls)
                stopped.set_result(None)
            except BaseException as error:
                stopped.set_exception(error)

        threading.Thread(target=work, name="tocsin", daemon=True).start()
        try:
            await asyncio.wrap_future(stopped)
        except asyncio.CancelledError:
            self.stop(0)
            await asyncio.wrap_future(stopped)
            raise

    def stop(self, drain: float | None = None) -> None:
        """Takes no more attempts, and stops those that still run after `drain` seconds.

        It returns at once. Any thread or signal handler may call it.
        """
        self._shutdown.request(self._drain if drain is None else drain)

    def _work(self, calls: Calls) -> None:
        registration = {
            "name": self._name,
            "version": __version__,
            "client": "python",
            "max_running": self._concurrency,
            "handlers": sorted(calls.handlers),
        }
        servers, shutdown = self._servers, self._shutdown
        try:
            while shutdown.drain_ends_at is None:
                try:
                    Session(servers, registration, calls, shutdown, may_exit=self._may_exit).run()
                except ApiError as error:
                    if not is_forgotten(error):
                        raise
                    logger.warning("the Tocsin server has forgotten this worker, which starts anew")
                    # Addresses that lead to different databases would make this a busy loop.
                    time.sleep(0.25)
        finally:
            servers.close()


def _is_in_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
