"""Calling a handler: a plain one on a thread of its own, an async one on the event loop."""

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from typing import Any

from . import _executor
from ._attempt import Attempt, Ending
from ._errors import Cancelled
from ._run import Run

Handler = Callable[[Run], object]
Done = Callable[[Attempt, Ending | None], None]


class Calls:
    def __init__(self, handlers: Mapping[str, Handler], loop: asyncio.AbstractEventLoop) -> None:
        self.handlers = dict(handlers)
        self._loop = loop
        # The loop holds its tasks only weakly.
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, attempt: Attempt, done: Done) -> None:
        """Calls `done` once, when the function has returned."""
        try:
            handler = self.handlers[attempt.given["handler"]]
            run = Run(attempt)
            if inspect.iscoroutinefunction(handler):
                self._loop.call_soon_threadsafe(self._spawn, lambda: handler(run), attempt, done)
            else:
                arguments = (handler, run, attempt, done)
                threading.Thread(None, self._call, run.id, arguments, daemon=True).start()
        except Exception as error:
            done(attempt, Ending.raised(error, attempt.limits))

    def _call(self, handler: Handler, run: Run, attempt: Attempt, done: Done) -> None:
        try:
            attempt.raise_if_told()
            output = handler(run)
            if inspect.isawaitable(output):
                # A lambda or a decorator stands in front of an async function.
                self._loop.call_soon_threadsafe(self._spawn, lambda: output, attempt, done)
                return
            ending: Ending | None = Ending.returned(output, attempt.limits)
        except BaseException as error:
            ending = _raised(error, attempt)
        done(attempt, ending)

    def _spawn(self, call: Callable[[], Awaitable[object]], attempt: Attempt, done: Done) -> None:
        endings: list[Ending | None] = []
        threads: set[Future[Any]] = set()

        async def carry_out() -> None:
            _executor.unfinished.set(threads)
            # Also `SystemExit`, which would otherwise stop the loop and every other handler.
            try:
                attempt.interrupt = interrupt
                attempt.raise_if_told()
                endings.append(Ending.returned(await call(), attempt.limits))
            except BaseException as error:
                endings.append(_raised(error, attempt))

        def interrupt() -> None:
            # The program may have closed its loop.
            with contextlib.suppress(RuntimeError):
                self._loop.call_soon_threadsafe(task.cancel)

        def finish(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            # Whoever cancels all of a loop's tasks may do so before this one has begun.
            ending = endings[0] if endings else _raised(asyncio.CancelledError(), attempt)
            # The work of a cancelled task goes on in its threads, so no retry may start yet.
            _after(list(threads) if attempt.reason else [], lambda: done(attempt, ending))

        task = self._loop.create_task(carry_out(), name=attempt.given["id"])
        self._tasks.add(task)
        task.add_done_callback(finish)


def _after(futures: list[Future[Any]], then: Callable[[], None]) -> None:
    while futures:
        if not (future := futures.pop()).done():
            future.add_done_callback(lambda _: _after(futures, then))
            return
    then()


def _raised(error: BaseException, attempt: Attempt) -> Ending | None:
    if attempt.reason and isinstance(error, (Cancelled, asyncio.CancelledError)):
        return None
    return Ending.raised(error, attempt.limits)
