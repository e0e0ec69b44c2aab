"""Stands in for the socket of an HTTP/1.1 connection: it takes one request, and the host sends it."""

import io
from collections.abc import Iterable
from http import HTTPStatus

from componentize_py_types import Err
from wit_world.imports import http
from wit_world.imports.types import Code

# The host frames and encodes the message, and refuses a request that sets one of these.
HOST_HEADERS = {
    "accept-encoding",
    "connection",
    "content-length",
    "host",
    "range",
    "te",
    "transfer-encoding",
    "upgrade",
}
PHRASES = {status.value: status.phrase for status in HTTPStatus}


def fetch(method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes) -> http.Response:
    """Fails with an `OSError`, as clients expect of a network. Its cause is the host's failure."""
    allowed = [(name, value) for name, value in headers if name.lower() not in HOST_HEADERS]
    try:
        return http.fetch(http.Request(method, url, allowed, body, []))
    except Err as error:
        kind = TimeoutError if error.value.code == Code.TIMEOUT else ConnectionError
        raise kind(error.value.message) from error


class HttpSocket:
    def __init__(self, scheme: str, host: str, port: int) -> None:
        self._origin = f"{scheme}://[{host}]" if ":" in host else f"{scheme}://{host}"
        if (scheme, port) not in [("http", 80), ("https", 443)]:
            self._origin += f":{port}"
        self._sent = bytearray()
        self._response = b""

    def sendall(self, data: bytes) -> None:
        self._sent += data
        end = self._sent.find(b"\r\n\r\n")
        if end == -1:
            return
        first, *lines = self._sent[:end].decode("latin-1").split("\r\n")
        headers = [(name, value.strip()) for name, _, value in (line.partition(":") for line in lines)]
        body = self._whole_body(end + 4, {name.lower(): value for name, value in headers})
        if body is not None:
            method, target, _ = first.split(" ")
            url = self._origin + target if target.startswith("/") else target
            self._response = _encode(fetch(method, url, headers, body), has_body=method != "HEAD")

    def _whole_body(self, start: int, headers: dict[str, str]) -> bytes | None:
        if "transfer-encoding" not in headers:
            is_whole = len(self._sent) - start >= int(headers.get("content-length", 0))
            return bytes(self._sent[start:]) if is_whole else None
        if not self._sent.endswith(b"0\r\n\r\n"):
            return None
        chunks = io.BytesIO(self._sent[start:])
        body = bytearray()
        while line := chunks.readline():
            size = int(line, 16)
            if size == 0:
                return bytes(body)
            body += chunks.read(size)
            chunks.readline()
        return None

    def makefile(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self._response)

    def settimeout(self, seconds: float | None) -> None:
        """The host's own limits apply."""

    def shutdown(self, how: int) -> None:
        pass

    def close(self) -> None:
        pass


def _encode(response: http.Response, *, has_body: bool) -> bytes:
    framing = {"connection", "transfer-encoding", "content-length"} if has_body else {"connection"}
    lines = [f"HTTP/1.1 {response.status} {PHRASES.get(response.status, '')}"]
    lines += [f"{name}: {value}" for name, value in response.headers if name.lower() not in framing]
    if has_body:
        lines.append(f"content-length: {len(response.body)}")
    # The client then takes a new socket for its next request.
    lines.append("connection: close")
    return "\r\n".join([*lines, "", ""]).encode() + response.body
