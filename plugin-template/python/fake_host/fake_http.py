"""The interface `http`. Nothing reaches a network."""

from urllib.parse import urlsplit

from sdk_runtime.http_socket import HOST_HEADERS
from wit_world.imports.http import Request, Response
from wit_world.imports.types import Code

from .memory import failure, state


def fetch(request: Request) -> Response:
    for name, _ in request.headers:
        if name.lower() in HOST_HEADERS:
            raise failure(Code.INVALID_INPUT, f"the header {name} cannot be set")
    state.requests.append(request)
    response = state.responses.get((request.method, request.url))
    if response is None:
        raise AssertionError(f"the fake host has no response to {request.method} {request.url}; use host.respond")
    return response


def fetch_once(request: Request) -> Response:
    return fetch(request)


def placeholder(secret: str) -> str:
    return f"placeholder-of-{secret}"


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise failure(Code.INVALID_INPUT, "only http and https URLs can be fetched")
    return f"{parts.scheme}://{parts.netloc}"
