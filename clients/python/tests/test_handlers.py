import asyncio
import functools
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timezone
from typing import Any

import pytest
from support import PATIENCE, Server, await_event, eventually, outcomes, running

from tocsin import ApiError, Cancelled, Permanent, Run, TocsinError, Worker

RETRY = {"attempts": 2, "backoff": "10ms"}


def test_a_handler_gets_its_run(server: Server) -> None:
    worker = server.worker(name="desk")
    seen: list[Run] = []
    worker.handler("look")(seen.append)
    occurrence = {"occurrence": "2020-03-02"}
    server.client.define("a", handler="look", schedule="0 9 * * *", timezone="UTC", params={"n": 1})
    server.api("POST", "/jobs/a/pause")
    server.api("POST", "/jobs/a/runs", occurrence)
    with running(worker):
        record = server.finish("a-1")
    [run] = seen
    assert (run.id, run.job, run.attempt, run.params) == ("a-1", "a", 1, {"n": 1})
    assert run.scheduled_at == datetime(2020, 3, 2, 9, tzinfo=timezone.utc)
    assert run.previous_at == datetime(2020, 3, 1, 9, tzinfo=timezone.utc)
    assert (run.date, run.previous_date) == (date(2020, 3, 2), date(2020, 3, 1))
    assert (run.payload, run.checkpoint, run.step, run.inputs) == (None, None, None, {})
    assert record.attempts[0].node == "desk"
    with pytest.raises(TocsinError, match="has ended"):
        run.save_checkpoint(1)


def test_async_handlers_share_the_programs_loop(server: Server) -> None:
    worker = server.worker()
    loops = []

    async def look(run: Run) -> object:
        loops.append(asyncio.get_running_loop())
        return run.payload

    worker.handler("async")(look)
    worker.handler("partial")(functools.partial(look))
    worker.handler("lambda")(lambda run: look(run))

    async def main() -> None:
        serving = asyncio.create_task(worker.serve())
        for name in ("async", "partial", "lambda"):
            run = await asyncio.to_thread(server.finish, server.begin(name, name))
            assert server.client.output(run.id) == name
        with pytest.raises(TocsinError, match="serve"):
            worker.run()
        worker.stop()
        await serving
        assert loops == [asyncio.get_running_loop()] * 3

    asyncio.run(main())


def test_cancelling_serve_waits_for_the_handlers(server: Server) -> None:
    worker = server.worker()
    run_id = server.begin("slow")

    async def main() -> None:
        started = asyncio.Event()

        @worker.handler("slow")
        async def slow(run: Run) -> None:
            try:
                started.set()
                await asyncio.sleep(600)
            finally:
                await run.save_checkpoint_async("here")
                run.log("saved")

        serving = asyncio.create_task(worker.serve())
        await asyncio.wait_for(started.wait(), PATIENCE)
        serving.cancel()
        with pytest.raises(asyncio.CancelledError):
            await serving

    asyncio.run(main())
    assert (outcomes(server.client.get(run_id)), server.log(run_id)) == (["lost"], "saved\n")


def nested(depth: int) -> object:
    value: object = 1
    for _ in range(depth):
        value = [value]
    return value


def test_an_output_that_cannot_be_stored_fails_for_good(server: Server) -> None:
    loop: list[object] = []
    loop.append(loop)
    bad = [{1}, float("nan"), 2**64, "\ud800", nested(65), nested(100_000), loop]
    good = [2**64 - 1, -(2**63), 1e-7, 0, "", "\0", nested(64), "x" * ((1 << 20) - 2)]
    worker = server.worker()
    worker.handler("bad")(lambda run: bad[run.payload])
    worker.handler("good")(lambda run: good[run.payload])
    with running(worker):
        for index in range(len(bad)):
            run = server.finish(server.begin("bad", index, retry=RETRY))
            assert outcomes(run) == ["failed"]
            assert str(run.attempts[0].error).startswith("the output ")
        for index, value in enumerate(good):
            assert server.client.output(server.finish(server.begin("good", index)).id) == value


def test_an_output_of_too_many_bytes_is_not_kept(server: Server) -> None:
    worker = server.worker()
    worker.handler("large")(lambda _: "ü" * (1 << 19))
    with running(worker):
        run = server.finish(server.begin("large", retry=RETRY))
    assert outcomes(run) == ["succeeded"]
    with pytest.raises(ApiError, match="not kept"):
        server.client.output(run.id)


@pytest.mark.parametrize("is_async", [False, True])
def test_whatever_is_raised_fails_only_its_attempt(server: Server, is_async: bool) -> None:
    wrapped = RuntimeError("outer")
    wrapped.__cause__ = Permanent("inner")
    cases: list[tuple[BaseException, str, int]] = [
        (KeyError("id"), "KeyError: 'id'", 2),
        (SystemExit(3), "SystemExit: 3", 2),
        (asyncio.CancelledError(), "asyncio.exceptions.CancelledError", 2),
        (OSError("ü" * 2000), "OSError: " + "ü" * 495, 2),
        (OSError("\udcff"), "OSError: \\udcff", 2),
        (Permanent("no such customer"), "no such customer", 1),
        (wrapped, "RuntimeError: outer", 1),
    ]
    if sys.version_info >= (3, 11):  # noqa: UP036, RUF100
        group = ExceptionGroup("all", [Permanent()])  # noqa: F821
        cases.append((group, "ExceptionGroup: all (1 sub-exception)", 1))

    def plain(run: Run) -> None:
        raise cases[run.payload][0]

    async def waiting(run: Run) -> None:
        plain(run)

    worker = server.worker()
    worker.handler("fail")(waiting if is_async else plain)
    with running(worker):
        for index, (_, error, tries) in enumerate(cases):
            run = server.finish(server.begin("fail", index, retry=RETRY))
            assert [it.error for it in run.attempts] == [error] * tries
            assert "in plain" in server.log(run.id)


def test_a_timeout_cancels_an_async_handler_and_waits_for_it(server: Server) -> None:
    worker = server.worker()
    events = []

    @worker.handler("slow")
    async def slow(run: Run) -> Any:
        events.append(f"start {run.attempt}")
        if run.checkpoint:
            return run.checkpoint
        try:
            await asyncio.sleep(600)
        finally:
            await run.save_checkpoint_async(run.cancel_reason)
            await asyncio.sleep(0.3)
            events.append("cleaned up")

    with running(worker):
        run = server.finish(server.begin("slow", timeout="1s", retry=RETRY))
    assert outcomes(run) == ["timed_out", "succeeded"]
    assert events == ["start 1", "cleaned up", "start 2"]
    assert server.client.output(run.id) == "timed_out"


@pytest.mark.parametrize("has_pool", [False, True])
def test_no_retry_starts_beside_the_thread_of_a_cancelled_handler(
    server: Server, has_pool: bool
) -> None:
    worker = server.worker()
    events = []

    def work(run: Run) -> None:
        events.append(f"start {run.attempt}")
        if run.attempt == 1:
            eventually(lambda: run.cancelled)
            time.sleep(0.5)
        events.append(f"end {run.attempt}")

    @worker.handler("slow")
    async def slow(run: Run) -> None:
        if has_pool:
            await asyncio.get_running_loop().run_in_executor(pool, work, run)
        else:
            await asyncio.to_thread(work, run)

    async def main() -> None:
        serving = asyncio.create_task(worker.serve())
        await asyncio.to_thread(server.finish, run_id)
        worker.stop()
        await serving

    run_id = server.begin("slow", timeout="1s", retry=RETRY)
    with ThreadPoolExecutor(2) as pool:
        asyncio.run(main())
    run = server.client.get(run_id)
    assert outcomes(run) == ["timed_out", "succeeded"]
    assert events == ["start 1", "end 1", "start 2", "end 2"]


def test_a_cancel_wakes_a_plain_handler(server: Server) -> None:
    worker = server.worker()
    started = threading.Event()

    @worker.handler("slow")
    def slow(run: Run) -> None:
        run.progress(0.25, "a quarter")
        started.set()
        try:
            run.sleep(600)
        except Cancelled as stop:
            run.log(stop.reason)
            raise

    with running(worker):
        run_id = server.begin("slow")
        await_event(started)
        progress = eventually(lambda: server.client.get(run_id).attempts[0].progress)
        assert (progress["fraction"], progress["message"]) == (0.25, "a quarter")
        server.client.cancel(run_id)
        assert outcomes(server.finish(run_id)) == ["cancelled"]
    assert server.log(run_id) == "cancelled\n"


def test_a_revoked_token_stops_the_handlers_and_the_worker(server: Server) -> None:
    worker = server.worker()
    started = threading.Event()
    seen = []

    @worker.handler("slow")
    def slow(run: Run) -> None:
        seen.append(run)
        started.set()
        run.sleep(600)

    with running(worker) as stopped:
        server.begin("slow", lost_after="10s")
        await_event(started)
        server.api("DELETE", "/tokens/worker")
        error = stopped.exception(PATIENCE)
    assert isinstance(error, ApiError)
    assert (error.status, seen[0].cancel_reason) == (401, "lost")


def test_mistakes_in_setting_up_are_refused() -> None:
    with pytest.raises(ValueError, match="concurrency"):
        Worker(concurrency=0)
    with pytest.raises(ValueError, match="drain"):
        Worker(drain=float("nan"))
    worker = Worker()
    with pytest.raises(TocsinError, match="no handlers"):
        worker.run()
    with pytest.raises(TypeError, match="name"):
        worker.handler(print)  # type: ignore[arg-type]
    worker.handler("a")(print)
    with pytest.raises(ValueError, match="already"):
        worker.handler("a")(print)
    with pytest.raises(TocsinError, match="no token"):
        worker.run()
