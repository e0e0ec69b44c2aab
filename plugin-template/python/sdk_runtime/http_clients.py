"""Sends the requests of `urllib`, `http.client`, `urllib3`, `requests` and `httpx` through the host, which does TLS."""

from typing import Any

from .after_import import after_import
from .http_socket import HttpSocket, fetch


def install() -> None:
    # Every client asks this for its proxies. It must name the real host, which is what the grant is for.
    after_import("urllib.request", lambda request: setattr(request, "getproxies", dict))
    after_import("http.client", _adapt_http_client)
    after_import("urllib3.connection", _adapt_connections)
    after_import("httpx", _adapt_httpx)


def _adapt_http_client(client: Any) -> None:
    _adapt_connections(client)
    # `urllib.request` asks for one, and only passes it back.
    client._create_https_context = lambda version: None


def _adapt_connections(module: Any) -> None:
    """`urllib3.connection` has the same two classes as `http.client`."""

    def connect(self: Any) -> None:
        self.sock = HttpSocket("https" if self.default_port == 443 else "http", self.host, self.port)

    class HTTPSConnection(module.HTTPConnection):  # type: ignore[misc]
        default_port = 443
        is_verified = True

        def __init__(self, host: str, port: int | None = None, **tls_options: object) -> None:
            super().__init__(host, port)

    module.HTTPConnection.connect = connect
    module.HTTPSConnection = HTTPSConnection


def _adapt_httpx(httpx: Any) -> None:
    def send(request: Any, body: bytes) -> Any:
        try:
            response = fetch(request.method, str(request.url), request.headers.multi_items(), body)
        except OSError as error:
            kind = httpx.ReadTimeout if isinstance(error, TimeoutError) else httpx.ConnectError
            raise kind(str(error), request=request) from error
        headers = [(name.encode(), value.encode()) for name, value in response.headers]
        return httpx.Response(response.status, headers=headers, stream=httpx.ByteStream(response.body))

    class Transport(httpx.BaseTransport, httpx.AsyncBaseTransport):  # type: ignore[misc]
        def __init__(self, *arguments: object, **options: object) -> None:
            pass

        def handle_request(self, request: Any) -> Any:
            return send(request, request.read())

        async def handle_async_request(self, request: Any) -> Any:
            return send(request, await request.aread())

    for module in (httpx, httpx._client):
        module.HTTPTransport = module.AsyncHTTPTransport = Transport
