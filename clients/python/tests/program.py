"""A worker for the tests that need a process. Its argument is its options, as JSON."""

import ctypes
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tocsin import Run, Worker

worker = Worker(**json.loads(sys.argv[1]))


def start_grandchild() -> None:
    script = "sleep 120 & echo $! > grandchild; echo; wait"
    shell = subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE)
    assert shell.stdout
    shell.stdout.readline()


@worker.handler("stubborn")
def stubborn(run: Run) -> str:
    if run.payload:
        start_grandchild()
    Path("started").touch()
    while not Path("go").exists():
        if run.cancelled:
            Path("told").touch()
        time.sleep(0.02)
    return "done"


@worker.handler("polite")
def polite(run: Run) -> None:
    Path("started").touch()
    run.sleep(600)


@worker.handler("hog")
def hog(run: Run) -> None:
    start_grandchild()
    # A call through `PyDLL` keeps the GIL.
    ctypes.PyDLL(None).sleep(600)


def token() -> str | None:
    return os.environ.get("TOCSIN_TOKEN")


@worker.handler("children")
def children(run: Run) -> object:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        spawned = pool.apply(token)
    context = multiprocessing.get_context("fork")
    ready = context.Event()

    def linger() -> None:
        ready.set()
        time.sleep(600)

    forked = context.Process(target=linger)
    forked.start()
    ready.wait()
    forked.terminate()
    forked.join()
    return {
        "command": "TOCSIN_TOKEN" in subprocess.check_output(["env"], text=True),
        "spawned": spawned,
        "terminated": forked.exitcode == -signal.SIGTERM,
    }


if __name__ == "__main__":
    # This child is the program's own. It lives until the test closes its input.
    Path("own").write_text(str(subprocess.Popen(["cat"], stderr=subprocess.DEVNULL).pid))
    worker.run()
