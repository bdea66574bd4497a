import os
import signal
from collections.abc import Callable

from support import Program, Relay, Server, eventually, outcomes

Start = Callable[..., Program]


def await_drain(relay: Relay) -> None:
    eventually(lambda: any(b'"draining":true' in body for _, body in relay.seen))


def test_an_interrupt_drains(server: Server, relay: Relay, program: Start) -> None:
    worker = program()
    first = server.begin("stubborn")
    worker.await_note("started")
    worker.process.send_signal(signal.SIGINT)
    await_drain(relay)
    server.client.trigger("stubborn")
    (server.folder / "go").touch()
    assert worker.exit() == (0, "")
    assert outcomes(server.client.get(first)) == ["succeeded"]


def test_a_second_signal_ends_the_drain(server: Server, relay: Relay, program: Start) -> None:
    worker = program(drain=600)
    run_id = server.begin("polite")
    worker.await_note("started")
    worker.process.terminate()
    await_drain(relay)
    worker.process.terminate()
    assert worker.exit() == (0, "")
    [attempt] = server.client.get(run_id).attempts
    assert (attempt.outcome, attempt.error) == ("lost", "the worker was shut down")


def test_a_worker_that_never_reached_a_server_stops_at_once(relay: Relay, program: Start) -> None:
    relay.meddle = lambda path, body: 503
    worker = program(drain=600)
    eventually(lambda: len(relay.seen) > 1)
    worker.process.terminate()
    status, stderr = worker.exit()
    assert (status, stderr.count("no Tocsin server answers")) == (0, 1)


def test_a_function_that_outlives_its_attempt_ends_the_process(
    server: Server, relay: Relay, program: Start
) -> None:
    worker = program()
    run_id = server.begin("stubborn", "with a grandchild", lost_after="4s")
    worker.await_note("started")
    relay.meddle = lambda path, body: 502
    status, stderr = worker.exit()
    assert status == 70
    assert f"the handler `stubborn` of {run_id} has not returned" in stderr
    assert (server.folder / "told").exists()
    eventually(lambda: not worker.is_alive("grandchild"))
    assert worker.is_alive("own")


def test_a_function_ends_with_its_process_once_the_server_forgets_the_worker(
    server: Server, relay: Relay, program: Start
) -> None:
    worker = program()
    server.begin("stubborn", lost_after="forever")
    worker.await_note("started")
    server.api("DELETE", relay.seen[0][0].removeprefix("/api/v1"), token=worker.token)
    status, stderr = worker.exit()
    assert status == 70
    assert "the worker cannot go on" in stderr


def test_the_process_can_be_spared(server: Server, relay: Relay, program: Start) -> None:
    worker = program(end_process=False)
    run_id = server.begin("stubborn", lost_after="2s")
    worker.await_note("started")
    relay.meddle = lambda path, body: 502
    assert outcomes(server.finish(run_id)) == ["lost"]
    assert worker.process.poll() is None


def test_a_function_that_holds_the_gil_is_gone_before_it_is_lost(
    server: Server, program: Start
) -> None:
    worker = program()
    run_id = server.begin("hog", lost_after="4s")
    assert outcomes(server.finish(run_id)) == ["lost"]
    assert worker.process.poll() == -signal.SIGKILL
    assert f"the handler `hog` of {run_id} has not returned" in worker.exit()[1]
    assert (worker.is_alive("grandchild"), worker.is_alive("own")) == (False, True)


def test_the_first_process_of_a_container_ends_too(server: Server, program: Start) -> None:
    worker = program("unshare", "-p" if os.getuid() == 0 else "-rp", "--kill-child")
    server.begin("hog", lost_after="2s")
    assert worker.exit()[0] == signal.SIGRTMAX


def test_a_frozen_worker_does_not_go_on(server: Server, program: Start) -> None:
    worker = program()
    run_id = server.begin("stubborn", lost_after="2s")
    worker.await_note("started")
    worker.process.send_signal(signal.SIGSTOP)
    status, stderr = worker.exit()
    assert status == -signal.SIGKILL
    assert f"the handler `stubborn` of {run_id} has not returned" in stderr


def test_children_get_neither_the_token_nor_the_signal_handlers(
    server: Server, program: Start
) -> None:
    program()
    run = server.finish(server.begin("children"))
    assert server.client.output(run.id) == {"command": False, "spawned": None, "terminated": True}
