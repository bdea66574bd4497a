import random
import threading

import pytest
from support import Relay, Server, await_event, eventually, outcomes, running

from tocsin import Cancelled, Run, Trigger
from tocsin._log import Log


def lines(count: int) -> str:
    return "".join(f"línea {number}\n" for number in range(count))


def test_a_log_and_a_result_wait_through_a_restart(server: Server) -> None:
    worker = server.worker()
    started, is_down, done = threading.Event(), threading.Event(), threading.Event()

    @worker.handler("long")
    def long(run: Run) -> str:
        for number in range(50_000):
            run.log(f"línea {number}")
            if number == 100:
                started.set()
                await_event(is_down)
        done.set()
        return "whole"

    with running(worker):
        run_id = server.begin("long")
        await_event(started)
        server.kill()
        is_down.set()
        await_event(done)
        server.start()
        assert outcomes(server.finish(run_id)) == ["succeeded"]
    assert (server.client.output(run_id), server.log(run_id)) == ("whole", lines(50_000))


def test_the_end_of_an_outage_is_logged_as_its_start_is(
    server: Server, caplog: pytest.LogCaptureFixture
) -> None:
    worker = server.worker()

    @worker.handler("quick")
    def quick(run: Run) -> None:
        pass

    with running(worker):
        server.finish(server.begin("quick"))
        server.kill()
        eventually(lambda: "no Tocsin server answers" in caplog.text)
        server.start()
        eventually(lambda: "answers again" in caplog.text)


def test_a_log_past_its_limit_keeps_its_head_and_tail(server: Server) -> None:
    worker = server.worker()
    worker.handler("loud")(lambda run: [run.log(f"{n:09}") for n in range(100_000)][-1])
    with running(worker):
        run = server.finish(server.begin("loud", keep={"log_bytes": 2000}))
    head, tail = ("".join(f"{n:09}\n" for n in range(at, at + 100)) for at in (0, 99_900))
    log = server.log(run.id)
    assert (log[:1000], log[-1000:]) == (head, tail)
    assert log[1000:-1000].strip() == "[998000 bytes left out]"


def test_the_waiting_log_is_bounded_and_keeps_its_offsets() -> None:
    for seed in range(200):
        dice = random.Random(seed)
        limit = dice.randrange(0, 200, 2)
        log, whole = Log(limit), b""
        sent: dict[int, int] = {}

        def send(most: int, log: Log = log, sent: dict[int, int] = sent) -> None:
            for offset, data in log.pieces(most):
                assert offset > max(sent, default=-1)
                sent.update(enumerate(data, offset))
                log.forget(offset + len(data))

        for _ in range(dice.randrange(30)):
            data = dice.randbytes(dice.choice([1, 7, 150]))
            log.write(data)
            whole += data
            assert len(log) <= limit
            send(dice.choice([0, 0, 5, 500]))
        send(limit)
        assert all(whole[offset] == byte for offset, byte in sent.items())
        kept = [at for at in range(len(whole)) if not limit // 2 <= at < len(whole) - limit // 2]
        assert (len(log), set(kept) - set(sent)) == (0, set())


def test_a_checkpoint_waits_for_a_server(server: Server, relay: Relay) -> None:
    relay.meddle = lambda path, body: 503 if path.endswith("/report") else None
    worker = server.worker(relay.url)
    saved = threading.Event()

    @worker.handler("save")
    def save(run: Run) -> None:
        run.save_checkpoint("kept")
        saved.set()

    with running(worker):
        run_id = server.begin("save")
        eventually(lambda: sum(b"kept" in body for _, body in relay.seen) > 2)
        assert not saved.is_set()
        relay.meddle = lambda path, body: None
        assert outcomes(server.finish(run_id)) == ["succeeded"]


def test_an_output_that_a_proxy_refuses_fails_its_attempt(server: Server, relay: Relay) -> None:
    relay.meddle = lambda path, body: 413 if len(body) > 100_000 else None
    worker = server.worker(relay.url)

    @worker.handler("large")
    def large(run: Run) -> object:
        run.log("made")
        return "x" * run.payload

    server.client.define("large", handler="large", max_running=9)
    sizes = [60_000, 200_000, 60_000]
    ids = server.client.trigger_many("large", [Trigger(payload=it) for it in sizes])
    with running(worker):
        runs = [server.finish(it) for it in ids]
    assert [run.state for run in runs] == ["succeeded", "failed", "succeeded"]
    assert "refused the output" in str(runs[1].attempts[0].error)
    assert {server.log(it) for it in ids} == {"made\n"}


def test_a_worker_that_is_cut_off_stops_its_attempt(server: Server, relay: Relay) -> None:
    worker = server.worker(relay.url, end_process=False)
    stopped = threading.Event()

    @worker.handler("save")
    def save(run: Run) -> None:
        if run.attempt == 1:
            relay.meddle = lambda path, body: 502
            try:
                run.save_checkpoint("unanswered")
            except Cancelled as stop:
                run.log(stop.reason)
                stopped.set()

    with running(worker):
        run_id = server.begin("save", lost_after="3s", on_lost="rerun")
        await_event(stopped)
        relay.meddle = lambda path, body: None
        assert outcomes(server.finish(run_id)) == ["lost", "succeeded"]
    assert server.log(run_id) == "lost\n"


def test_a_silent_server_leaves_time_for_the_next(server: Server, relay: Relay) -> None:
    worker = server.worker([relay.url, server.url], end_process=False)
    over = threading.Event()

    @worker.handler("long")
    def long(run: Run) -> None:
        relay.meddle = lambda path, body: 502 if over.wait() else None
        run.sleep(7)

    with running(worker):
        try:
            run = server.finish(server.begin("long", lost_after="6s"))
        finally:
            over.set()
    assert outcomes(run) == ["succeeded"]
