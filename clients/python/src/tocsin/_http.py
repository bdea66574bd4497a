"""Requests to any of several servers."""

import contextlib
import http.client
import ipaddress
import json
import os
import random
import re
import ssl
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from . import _json, _token
from ._errors import ApiError, Fault, TocsinError
from ._time import clock

DEFAULT_URL = "http://127.0.0.1:7420"
CONNECT_TIMEOUT = 5.0
# The server closes a connection that has been idle for 75 seconds.
MAX_IDLE = 30.0


class NoAnswer(Exception):
    """One try failed in a way that another may not."""

    def __init__(self, message: str, *, was_sent: bool, is_untrusted: bool = False) -> None:
        super().__init__(message)
        self.was_sent = was_sent
        self.is_untrusted = is_untrusted


@dataclass(frozen=True)
class Address:
    url: str
    is_secure: bool
    host: str
    port: int
    prefix: str

    @classmethod
    def parse(cls, url: str, allow_http: bool) -> "Address":
        parts = urlsplit(url)
        if "@" in url or parts.query or parts.fragment:
            raise ValueError("a server's address takes no user, password, query or fragment")
        is_plain_text = re.fullmatch(r"[!-~]+", url)
        if parts.scheme not in ("http", "https") or not parts.hostname or not is_plain_text:
            raise ValueError(f"expected an address such as https://example.org, found {url!r}")
        is_secure = parts.scheme == "https"
        if not (is_secure or allow_http or _is_loopback(parts.hostname)):
            raise ValueError(
                f"{url} is plain HTTP beyond loopback, where others can read the token; "
                "use https://, or pass allow_http=True"
            )
        port = parts.port or (443 if is_secure else 80)
        return cls(url, is_secure, parts.hostname, port, parts.path.rstrip("/"))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class _Idle:
    connection: http.client.HTTPConnection
    address: Address
    since: float
    process: int


class Servers:
    """Keeps to one address until it fails. Threads may share it."""

    def __init__(
        self,
        url: str | Sequence[str] | None,
        token: str | None,
        ca_file: str | os.PathLike[str] | None,
        allow_http: bool,
    ) -> None:
        if url is None:
            url = os.environ.get("TOCSIN_URL") or DEFAULT_URL
        urls = url.split(",") if isinstance(url, str) else url
        self.addresses = [Address.parse(it.strip(), allow_http) for it in urls]
        if not self.addresses:
            raise ValueError("expected at least one address")
        self._token = _token.default() if token is None else token
        self._tls = None
        if any(address.is_secure for address in self.addresses):
            self._tls = _trust(ca_file or os.environ.get("TOCSIN_CA_FILE") or None)
        self._current = 0
        self._idle: deque[_Idle] = deque()
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        _close_all(self._idle)

    def authorization(self) -> str:
        # Checked only on use: `multiprocessing` imports a worker's module again, without a token.
        token = (self._token or "").strip()
        if not token:
            raise TocsinError("there is no token; set TOCSIN_TOKEN, or pass token=")
        if not re.fullmatch(r"[ -~]+", token):
            raise TocsinError("the token has a character that is not printable ASCII")
        return f"Bearer {token}"

    def pauses(self, longest: float = 2.0) -> Iterator[float]:
        """How long to wait after each failure in a row. Every address has a try before a pause."""
        pause = 0.05
        yield 0
        while True:
            yield from [0] * (len(self.addresses) - 1)
            pause = min(pause * 2, longest)
            yield pause * random.uniform(0.5, 1)

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        timeout: float,
        key: str | None = None,
        reuse: bool = True,
    ) -> Any:
        """Makes one try, and gives the answer's JSON. After a failure, the next address is used."""
        index = self._current
        address = self.addresses[index]
        headers = {"Authorization": self.authorization(), "Content-Type": "application/json"}
        if key is not None:
            headers["Idempotency-Key"] = key
        data = None if body is None else _json.encode(body)
        was_sent = False
        connection = (self._take_idle(address) if reuse else None) or self._open(address, timeout)
        try:
            if connection.sock is None:
                connection.connect()
            connection.sock.settimeout(timeout)
            was_sent = True
            # A server that refuses a large body may close early, and its answer says why.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, f"{address.prefix}/api/v1{path}", data, headers)
            response = connection.getresponse()
            content = response.read()
            is_success = 200 <= response.status < 300
            answer = json.loads(content) if is_success and response.status != 204 else None
        except (OSError, http.client.HTTPException, json.JSONDecodeError, UnicodeError) as error:
            connection.close()
            self._current = (index + 1) % len(self.addresses)
            is_untrusted = isinstance(error, ssl.SSLCertVerificationError)
            message = f"{address.url}: {error}"
            raise NoAnswer(message, was_sent=was_sent, is_untrusted=is_untrusted) from error
        if is_success:
            self._idle.append(_Idle(connection, address, clock(), os.getpid()))
            return answer
        connection.close()
        refusal = _refusal(response, content)
        is_passing = response.status >= 500 or response.status in (408, 429)
        if is_passing or not _is_problem(response):
            self._current = (index + 1) % len(self.addresses)
        if is_passing:
            raise NoAnswer(f"{address.url}: {refusal}", was_sent=True) from refusal
        raise refusal

    def _open(self, address: Address, timeout: float) -> http.client.HTTPConnection:
        host, port, timeout = address.host, address.port, min(timeout, CONNECT_TIMEOUT)
        if address.is_secure:
            return http.client.HTTPSConnection(host, port, timeout=timeout, context=self._tls)
        return http.client.HTTPConnection(host, port, timeout=timeout)

    def _take_idle(self, address: Address) -> http.client.HTTPConnection | None:
        with contextlib.suppress(IndexError):
            while True:
                idle = self._idle.pop()
                # After a fork, the parent still reads from it.
                is_ours = idle.process == os.getpid()
                if is_ours and idle.address is address and clock() - idle.since < MAX_IDLE:
                    return idle.connection
                idle.connection.close()
        return None


def _close_all(idle: deque[_Idle]) -> None:
    with contextlib.suppress(IndexError):
        while True:
            idle.pop().connection.close()


def _trust(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ValueError(f"cannot read the authorities in {ca_file}: {error}") from error


def _is_problem(response: http.client.HTTPResponse) -> bool:
    return response.headers.get_content_type() == "application/problem+json"


def _refusal(response: http.client.HTTPResponse, content: bytes) -> ApiError:
    if 300 <= response.status < 400:
        place = response.getheader("Location")
        return ApiError(response.status, f"the server redirects to {place}, which is not followed")
    try:
        problem = json.loads(content)
        errors = problem.get("errors", [])
        faults = [Fault(it["pointer"], it["message"], it.get("help")) for it in errors]
        return ApiError(response.status, problem["detail"], faults, problem.get("code"))
    except (ValueError, KeyError, TypeError, AttributeError):
        # It is a proxy's.
        return ApiError(response.status, response.reason)
