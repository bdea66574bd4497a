"""A real server, a relay in front of it, and workers in this process or their own."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TypeVar

from tocsin import Client, RunRecord, Worker

T = TypeVar("T")

HERE = Path(__file__).parent
BINARY = Path(os.environ.get("TOCSIN_BINARY", HERE / "../../../target/debug/tocsin")).resolve()
ADMIN = "the-administrator-of-these-tests"
PATIENCE = 60


def eventually(find: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := find()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


def outcomes(run: RunRecord) -> list[str | None]:
    return [attempt.outcome for attempt in run.attempts]


class Server:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = 0
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = Client(self.url, token=ADMIN)

    def start(self, *flags: str) -> None:
        log = self.folder / "server.log"
        command = [str(BINARY), "serve", "--listen", f"127.0.0.1:{self.port}", *flags]
        variables = {"TOCSIN_TOKEN": ADMIN, "XDG_STATE_HOME": str(self.folder)}
        with log.open("w") as stderr:
            self.process = subprocess.Popen(command, cwd=self.folder, env=variables, stderr=stderr)

        def listening() -> re.Match[str] | None:
            assert self.process.poll() is None, log.read_text()
            return re.search(r"listening on https?://127\.0\.0\.1:(\d+)\D", log.read_text())

        self.port = int(eventually(listening)[1])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def api(self, method: str, path: str, body: object = None, token: str = ADMIN) -> bytes:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            data = None if body is None else json.dumps(body)
            connection.request(method, f"/api/v1{path}", data, {"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            content = response.read()
        assert response.status < 300, content
        return content

    def token(self, name: str = "worker") -> str:
        request = {"name": name, "role": "worker", "handlers": ["*"]}
        return str(json.loads(self.api("POST", "/tokens", request))["token"])

    def log(self, run_id: str) -> str:
        return self.api("GET", f"/runs/{run_id}/log").decode()

    def worker(self, url: str | list[str] | None = None, **options: Any) -> Worker:
        return Worker(url or self.url, token=self.token(), **options)

    def begin(self, handler: str, payload: object = None, **keys: object) -> str:
        """Defines a job that is named after its handler, and triggers it."""
        self.client.define(handler, keys, handler=handler)
        return self.client.trigger(handler, payload=payload).id

    def finish(self, run_id: str) -> RunRecord:
        return self.client.wait(run_id, timeout=PATIENCE)


class Relay(ThreadingHTTPServer):
    """Passes requests on to a server. `meddle` may answer in its place, or drop its answer."""

    block_on_close = False

    def __init__(self, server: Server) -> None:
        super().__init__(("127.0.0.1", 0), _Passing)
        self.port = server.port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen: list[tuple[str, bytes]] = []
        self.meddle: Callable[[str, bytes], int | str | None] = lambda path, body: None

    def handle_error(self, request: object, client_address: object) -> None:
        """Either side may go away at any time."""


class _Passing(BaseHTTPRequestHandler):
    server: Relay

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, body))
        fault = self.server.meddle(self.path, body)
        if isinstance(fault, int):
            self._answer(fault, {"Location": f"{self.server.url}/elsewhere"}, b"from the relay")
            return
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.port)) as to:
            to.request(self.command, self.path, body, dict(self.headers))
            response = to.getresponse()
            content = response.read()
        if fault != "drop":
            kind = response.getheader("Content-Type", "")
            self._answer(response.status, {"Content-Type": kind}, content)

    do_POST = do_PUT = do_DELETE = do_GET

    def _answer(self, status: int, headers: dict[str, str], content: bytes) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


@contextlib.contextmanager
def running(worker: Worker) -> Iterator[Future[None]]:
    with ThreadPoolExecutor(1) as pool:
        stopped = pool.submit(worker.run)
        try:
            yield stopped
        finally:
            has_failed = stopped.done()
            worker.stop(0)
        if not has_failed:
            stopped.result()


def await_event(event: threading.Event) -> None:
    assert event.wait(PATIENCE)


class Program:
    """`program.py`, as a process."""

    def __init__(self, server: Server, url: str, *wrapper: str, **options: object) -> None:
        self._folder = server.folder
        self._stderr = server.folder / "program.log"
        command = [*wrapper, sys.executable, str(HERE / "program.py"), json.dumps(options)]
        self.token = server.token("program")
        variables = os.environ | {"TOCSIN_URL": url, "TOCSIN_TOKEN": self.token}
        with self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                command, cwd=self._folder, env=variables, stdin=subprocess.PIPE, stderr=stderr
            )

    def await_note(self, name: str) -> None:
        eventually((self._folder / name).exists)

    def is_alive(self, note: str) -> bool:
        """Whether the process whose id is in that note still runs."""
        pid = int((self._folder / note).read_text())
        try:
            return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return False

    def exit(self) -> tuple[int, str]:
        return self.process.wait(PATIENCE), self._stderr.read_text()
