import subprocess
from pathlib import Path

import pytest
from support import ADMIN, Relay, Server, running

from tocsin import ApiError, Client, TocsinError, Unreachable, Worker


@pytest.mark.parametrize("kind", [Client, Worker])
@pytest.mark.parametrize("host", ["example.org", "192.0.2.1", "127.0.0.1.example.org", "[fd00::1]"])
def test_plain_http_stays_on_loopback(kind: type[Client | Worker], host: str) -> None:
    # Neither connects before it is used.
    with pytest.raises(ValueError, match="allow_http"):
        kind(f"http://localhost, http://{host}")
    kind(f"http://{host}", allow_http=True)
    kind(["http://127.0.0.2:1", "http://[::1]", f"https://{host}/tocsin/"])


@pytest.mark.parametrize(
    "url", ["", "localhost:7420", "ftp://localhost", "http://a:b@localhost", "http://localhost:x"]
)
def test_a_wrong_address_is_refused(url: str) -> None:
    with pytest.raises(ValueError):
        Client(url)


def test_settings_come_from_the_environment(
    server: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("TOCSIN_URL", server.url)
    with pytest.raises(TocsinError, match="TOCSIN_TOKEN"):
        Client().get("a-1")
    monkeypatch.setenv("TOCSIN_TOKEN", f"{ADMIN}\n")
    assert list(Client().runs()) == []


def test_a_bad_token_is_not_shown(server: Server) -> None:
    with pytest.raises(TocsinError) as raised:
        Client(server.url, token="sesame\nsesame").get("a-1")
    assert "sesame" not in str(raised.value)


def test_a_redirect_is_not_followed(server: Server, relay: Relay) -> None:
    relay.meddle = lambda path, body: 307
    worker = server.worker(relay.url)
    worker.handler("echo")(lambda run: run.payload)
    for call in (worker.run, lambda: Client(relay.url, token=ADMIN).get("a-1")):
        with pytest.raises(ApiError, match="not followed"):
            call()
    assert len(relay.seen) == 2


def test_the_next_address_takes_over(server: Server, relay: Relay) -> None:
    urls = [relay.url, server.url]
    worker = server.worker(urls)
    worker.handler("echo")(lambda run: run.payload)
    with running(worker):
        assert server.finish(server.begin("echo")).state == "succeeded"
        relay.meddle = lambda path, body: 502
        run = Client(urls, token=ADMIN).trigger("echo")
        assert server.finish(run.id).state == "succeeded"


def test_a_private_authority_is_trusted_only_when_named(server: Server, tmp_path: Path) -> None:
    new = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for rest in (
        "-subj /CN=ca -keyout ca.key -out ca.crt -addext keyUsage=keyCertSign",
        "-subj /CN=own -keyout own.key -out own.crt -CA ca.crt -CAkey ca.key "
        "-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=tmp_path, check=True, capture_output=True)
    token, run_id = server.token(), server.begin("echo", 7)
    server.kill()
    server.start("--tls-cert", "own.crt", "--tls-key", "own.key")
    url, ca_file = f"https://127.0.0.1:{server.port}", tmp_path / "ca.crt"

    wary, trusting = Worker(url, token=token), Worker(url, token=token, ca_file=ca_file)
    for worker in (wary, trusting):
        worker.handler("echo")(lambda run: run.payload)
    for call in (wary.run, lambda: Client(url, token=ADMIN).get(run_id)):
        with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
            call()
    with running(trusting):
        assert Client(url, token=ADMIN, ca_file=ca_file).wait(run_id).state == "succeeded"
