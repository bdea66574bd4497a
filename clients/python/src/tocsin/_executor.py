"""What async handlers give to executors, as `asyncio.to_thread` does. No cancel stops it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from typing import Any

unfinished: ContextVar[set[Future[Any]]] = ContextVar("unfinished")
"""What the present attempt has given to an executor, until that is done."""


def track(loop: asyncio.AbstractEventLoop) -> None:
    """Wraps the loop's `run_in_executor`. Calls from outside a handler pass straight through."""
    if not isinstance(loop.run_in_executor, _RunInExecutor):
        vars(loop)["run_in_executor"] = _RunInExecutor(loop.run_in_executor)


class _RunInExecutor:
    def __init__(self, original: Callable[..., "asyncio.Future[Any]"]) -> None:
        self._original = original

    def __call__(
        self, executor: Executor | None, func: Callable[..., Any], *args: Any
    ) -> "asyncio.Future[Any]":
        if unfinished.get(None) is None:
            return self._original(executor, func, *args)
        if executor is not None:
            return self._original(_Noting(executor), func, *args)
        # A loop does not show its default executor, so the call itself tells when it runs.
        running: Future[None] = Future()

        def call() -> Any:
            if not running.set_running_or_notify_cancel():
                return None
            try:
                return func(*args)
            finally:
                running.set_result(None)

        result = self._original(None, call)
        result.add_done_callback(lambda _: running.cancel())
        _note(running)
        return result


class _Noting(Executor):
    """Leaves the function as it is, since a pool of processes must pickle it."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return _note(self._executor.submit(fn, *args, **kwargs))


def _note(future: Future[Any]) -> Future[Any]:
    futures = unfinished.get()
    futures.add(future)
    future.add_done_callback(futures.discard)
    return future
