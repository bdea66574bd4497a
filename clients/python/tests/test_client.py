import pickle
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import pytest
from support import ADMIN, Relay, Server, eventually

import tocsin
from tocsin import ApiError, Client, Trigger, Unreachable, WaitTimeout


def test_the_package_is_the_installed_one_and_is_typed() -> None:
    assert "site-packages" in tocsin.__file__
    assert (Path(tocsin.__file__).parent / "py.typed").exists()


def test_a_job_is_defined_triggered_and_awaited(server: Server) -> None:
    client = server.client
    assert client.define("tick", {"noop": True}, params={"rows": 5})["name"] == "tick"
    queued = client.trigger("tick", payload={"ü": [0]}, params={"rows": 7}, priority=-3)
    run = server.finish(queued.id)
    assert (run.id, run.job, run.state) == ("tick-1", "tick", "succeeded")
    assert (run.payload, run.params, run.priority) == ({"ü": [0]}, {"rows": 7}, -3)
    assert client.output(run.id) is None


@pytest.mark.parametrize("delay", ["1h", 3600, 3600.0, timedelta(hours=1)])
def test_a_run_is_put_off_and_cancelled(server: Server, delay: Any) -> None:
    server.client.define("tick", noop=True)
    before = datetime.now(timezone.utc)
    run = server.client.trigger("tick", delay=delay)
    assert before <= run.scheduled_at - timedelta(hours=1) + timedelta(seconds=1)
    assert run.scheduled_at - timedelta(hours=1) <= datetime.now(timezone.utc)
    with pytest.raises(WaitTimeout):
        server.client.wait(run.id, timeout=0.05)
    with pytest.raises(ApiError, match="its state is queued"):
        server.client.output(run.id)
    assert server.client.cancel(run.id).state == "cancelled"


def test_a_time_needs_its_zone(server: Server) -> None:
    server.client.define("tick", noop=True)
    at = datetime(2100, 1, 2, 3, 4, 5, 600, timezone(timedelta(hours=2)))
    assert server.client.trigger("tick", at=at).scheduled_at == at
    with pytest.raises(ValueError, match="zone"):
        server.client.trigger("tick", at=at.replace(tzinfo=None))


def test_many_runs_are_queued_in_order_and_listed_across_pages(server: Server) -> None:
    client = server.client
    client.define("tick", noop=True, max_running=1)
    ids = client.trigger_many("tick", (Trigger(payload=n, delay="1h") for n in range(250)))
    runs = list(client.runs("tick", state="queued"))
    assert {run.id: run.payload for run in runs} == dict(zip(ids, range(250), strict=True))
    assert len(runs) == 250
    assert client.trigger_many("tick", []) == []


def test_a_refusal_names_its_place_and_queues_nothing(server: Server) -> None:
    server.client.define("tick", noop=True)
    with pytest.raises(ApiError, match="/runs/1/delay") as raised:
        server.client.trigger_many("tick", [Trigger(), Trigger(delay="soon")])
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.status, copy.errors[0].pointer) == (422, "/runs/1/delay")
    assert list(server.client.runs()) == []


def test_a_name_stays_in_its_segment(server: Server) -> None:
    server.client.define("tick", noop=True)
    with pytest.raises(ApiError):
        server.client.trigger("tick/pause?")
    assert b'"paused":false' in server.api("GET", "/jobs/tick")


def test_a_body_that_is_far_too_large_is_refused_and_not_repeated(server: Server) -> None:
    server.client.define("tick", noop=True)
    with pytest.raises(ApiError) as raised:
        server.client.trigger("tick", payload="x" * (20 << 20))
    assert raised.value.status == 413


def test_a_lost_answer_makes_no_second_run(server: Server, relay: Relay) -> None:
    server.client.define("tick", noop=True)
    relay.meddle = lambda path, body: "drop" if len(relay.seen) % 3 else None
    client = Client(relay.url, token=ADMIN)
    assert client.trigger("tick", delay="1h").id == "tick-1"
    assert client.trigger_many("tick", [Trigger(), Trigger()]) == ["tick-2", "tick-3"]
    assert (len(relay.seen), len(list(server.client.runs()))) == (6, 3)


def test_a_trigger_that_was_never_answered_can_be_sent_again(server: Server, relay: Relay) -> None:
    server.client.define("tick", noop=True)
    relay.meddle = lambda path, body: "drop"
    with pytest.raises(Unreachable) as raised:
        Client(relay.url, token=ADMIN, retry_for=0).trigger("tick")
    assert server.client.get("tick-1").job == "tick"
    key = raised.value.idempotency_key
    assert server.client.trigger("tick", idempotency_key=key).id == "tick-1"


def test_a_cancel_is_not_sent_twice(server: Server, relay: Relay) -> None:
    run_id = server.begin("absent")
    relay.meddle = lambda path, body: "drop"
    with pytest.raises(Unreachable):
        Client(relay.url, token=ADMIN).cancel(run_id)
    assert len(relay.seen) == 1


def test_a_workflow_is_retried_and_approved(server: Server) -> None:
    client = server.client
    client.define("gate", steps={"ask": {"approval": True}})
    run_id = client.trigger("gate").id
    client.cancel(run_id)
    client.retry(run_id)
    eventually(lambda: client.get(run_id).state == "waiting")
    client.approve(run_id, value=[1])
    assert server.finish(run_id).state == "succeeded"
    assert (client.output(run_id), client.output(run_id, step="ask")) == ({"ask": [1]}, [1])
