import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from support import Program, Relay, Server

from tocsin import _token


@pytest.fixture(autouse=True)
def no_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("TOCSIN_URL", "TOCSIN_TOKEN", "TOCSIN_CA_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(_token, "_hidden", None)


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    server = Server(tmp_path)
    yield server
    server.kill()


@pytest.fixture
def relay(server: Server) -> Iterator[Relay]:
    with Relay(server) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,)).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def program(server: Server, relay: Relay) -> Iterator[Callable[..., Program]]:
    """Starts `program.py` behind the relay."""
    started: list[Program] = []

    def start(*wrapper: str, **options: object) -> Program:
        started.append(Program(server, relay.url, *wrapper, **options))
        return started[-1]

    yield start
    for it in started:
        it.process.kill()
        it.process.communicate()
