"""Serving the editor to a browser on this machine, and to nothing else."""

import asyncio
import secrets
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from cleartree._support.errors import DataError
from cleartree.draft.editor.views import Message

_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; form-action 'none'; frame-ancestors 'none'",
}


class Server:
    """Requests arrive on a thread of their own, and are answered one at a time by the caller of `answer`.

    So the work is done where Ctrl-C can stop it.
    """

    def __init__(self, listener: socket.socket, page: str) -> None:
        self._page, self._token = page, secrets.token_urlsafe(32)
        port = listener.getsockname()[1]
        self._hosts = (f"{_LOOPBACK}:{port}", f"localhost:{port}")
        self.address = f"http://{self._hosts[0]}/?token={self._token}"
        self._waiting: SimpleQueue[tuple[Message, Future[Message]]] = SimpleQueue()
        app = Starlette(routes=[Route("/", self._show), Route("/requests", self._request, methods=["POST"])])
        config = uvicorn.Config(
            app, log_config=None, log_level="error", lifespan="off", ws="none", proxy_headers=False
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()

    def answer(self, respond: Callable[[Message], Message]) -> None:
        """Until `stop` is called."""
        while not self._uvicorn.should_exit:
            with suppress(Empty):  # Windows delivers Ctrl-C only between waits.
                request, reply = self._waiting.get(timeout=0.2)
                reply.set_result(respond(request))

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host")
        if host not in self._hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The editor answers only its own page, on its own machine.", 403)
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self._token.encode()):
            words = "This address lacks the editor's token. Open the one that `cleartree edit` printed last."
            return PlainTextResponse(words, 403)
        return None

    async def _show(self, request: Request) -> Response:
        return self._refusal(request) or HTMLResponse(self._page, headers=_HEADERS)

    async def _request(self, request: Request) -> Response:
        if refusal := self._refusal(request):
            return refusal
        try:
            message = dict(await request.json())
        except (TypeError, ValueError):
            return PlainTextResponse("A request to the editor is a JSON object.", 400)
        reply: Future[Message] = Future()
        self._waiting.put((message, reply))
        return JSONResponse(await asyncio.wrap_future(reply), headers=_HEADERS)


@contextmanager
def listening(port: int) -> Iterator[socket.socket]:
    """A port on loopback. With 0, the system picks a free one."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise DataError(f"Cannot listen on port {port}: {error.strerror}. Leave out --port.") from error
    # Without this, each reply's body would wait some 40 ms for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener:
        yield listener
