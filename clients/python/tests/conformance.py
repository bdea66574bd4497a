"""The Python program of the conformance suite, whose README says what each handler does."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from tocsin import Permanent, Run, Worker

worker = Worker(
    concurrency=int(os.environ["CONFORMANCE_CONCURRENCY"]),
    drain=float(os.environ["CONFORMANCE_DRAIN"]),
)


@worker.handler("describe")
def describe(run: Run) -> object:
    return {
        "id": run.id,
        "job": run.job,
        "step": run.step,
        "scheduled_at": run.scheduled_at.isoformat(),
        "attempt": run.attempt,
        "idempotency_key": run.idempotency_key,
        "payload": run.payload,
        "item": run.item,
        "item_index": run.item_index,
        "region": run.params.get("region"),
        "first": run.inputs.get("first"),
    }


@worker.handler("echo")
async def echo(run: Run) -> object:
    return run.payload


@worker.handler("throw")
def throw(run: Run) -> None:
    raise RuntimeError("boom ü")


@worker.handler("permanent")
def permanent(run: Run) -> None:
    raise Permanent("no such customer")


@worker.handler("resume")
async def resume(run: Run) -> int:
    count: int = (run.checkpoint or 0) + 1
    await run.save_checkpoint_async(count)
    if count < 3:
        raise RuntimeError(f"only {count} so far")
    return count


@worker.handler("crash")
def crash(run: Run) -> object:
    if run.checkpoint is None:
        run.save_checkpoint("saved")
        os._exit(9)
    return run.checkpoint


@worker.handler("log")
def log(run: Run) -> None:
    for number in range(run.payload["lines"]):
        run.log(f"{number} {run.payload['text']}")


@worker.handler("large")
def large(run: Run) -> object:
    return "x" * run.payload


@worker.handler("large-checkpoint")
def large_checkpoint(run: Run) -> str:
    try:
        run.save_checkpoint("x" * run.payload)
    except ValueError:
        return "refused"
    return "saved"


@worker.handler("not-json")
def not_json(run: Run) -> object:
    return {1, 2}


def note(run: Run, word: str) -> None:
    with Path(run.payload, "notes").open("a") as notes:
        notes.write(f"{word} {run.attempt}\n")


def ticks(run: Run) -> Iterator[None]:
    run.log("before")
    run.progress(0.5, "halfway")
    note(run, "start")
    while not Path(run.payload, "go").exists():
        note(run, "tick")
        time.sleep(0.05)
        yield
    run.log("after")
    note(run, "end")


@worker.handler("heed")
def heed(run: Run) -> str:
    for _ in ticks(run):
        if run.cancelled:
            note(run, "told")
            run.check_cancelled()
    return "done"


@worker.handler("ignore")
def ignore(run: Run) -> str:
    was_told = False
    for _ in ticks(run):
        if run.cancelled and not was_told:
            was_told = True
            note(run, "told")
    return "done"


@worker.handler("block")
async def block(run: Run) -> str:
    list(ticks(run))
    return "done"


worker.run()
