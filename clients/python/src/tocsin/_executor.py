"""The threads that async handlers start with `asyncio.to_thread`, which no cancel can stop."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

unfinished: ContextVar[set[Future[Any]]] = ContextVar("unfinished")
"""What the present attempt has given to the executor, until that is done."""


class Executor(ThreadPoolExecutor):
    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = super().submit(fn, *args, **kwargs)
        if (futures := unfinished.get(None)) is not None:
            futures.add(future)
            future.add_done_callback(futures.discard)
        return future
