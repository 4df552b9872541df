"""Serving the editor to a browser on this machine, and to nothing else."""

import asyncio
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event, Thread

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from cleartree._support import runtime
from cleartree._support.errors import DataError
from cleartree.draft.editor.folder import LARGEST_UPLOAD, TOO_LARGE
from cleartree.draft.editor.views import Message

_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; form-action 'none'; frame-ancestors 'none'",
}


class _Cancelled(KeyboardInterrupt):
    """Work that is cancelled unwinds just as it does on Ctrl-C."""


class Server:
    """Requests arrive on a thread of their own, and are answered one at a time by the caller of `answer`.

    So the work is done where Ctrl-C can stop it. A file travels as a `Path` in a message, which no JSON can
    forge: a request's `upload` has come from the page, and a reply's `file` is offered to it under a key.
    """

    def __init__(self, listener: socket.socket, page: str) -> None:
        self._page, self._token = page, secrets.token_urlsafe(32)
        self._hosts = own_hosts(listener.getsockname()[1])
        self.address = f"http://{self._hosts[0]}/?token={self._token}"
        self._waiting: SimpleQueue[tuple[Message, Future[Message]]] = SimpleQueue()
        self._offered: dict[str, Path] = {}
        self._step, self._cancelled = "", Event()
        routes = [
            Route("/", self._guarded(self._show)),
            Route("/requests", self._guarded(self._request), methods=["POST"]),
            Route("/upload", self._guarded(self._upload), methods=["POST"]),
            Route("/download", self._guarded(self._download)),
        ]
        config = uvicorn.Config(
            Starlette(routes=routes),
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = Thread(target=self._uvicorn.run, args=([listener],), daemon=True)
        self._thread.start()

    def answer(self, respond: Callable[[Message], Message]) -> None:
        """Until the page quits or `stop` is called."""
        while not self._uvicorn.should_exit:
            with suppress(Empty):  # Windows delivers Ctrl-C only between waits.
                request, reply = self._waiting.get(timeout=0.2)
                self._step = ""
                self._cancelled.clear()
                try:
                    with runtime.listening(self._note):
                        reply.set_result(respond(request))
                except _Cancelled:
                    reply.set_result({"error": "That was cancelled.", "cancelled": True})

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()

    def _note(self, step: str) -> None:
        """Work stops only where it reports its progress, which is never halfway through saving a step."""
        if self._cancelled.is_set():
            raise _Cancelled
        self._step = step

    def _guarded(
        self, handle: Callable[[Request], Awaitable[Response]]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def guarded(request: Request) -> Response:
            host, token = request.headers.get("host"), request.query_params.get("token", "")
            if host not in self._hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
                return PlainTextResponse("The editor answers only its own page, on its own machine.", 403)
            if not secrets.compare_digest(token.encode(), self._token.encode()):
                advice = "Open the one that `cleartree edit` printed last."
                return PlainTextResponse(f"This address lacks the editor's token. {advice}", 403)
            response = await handle(request)
            response.headers.update(_HEADERS)
            return response

        return guarded

    async def _show(self, _: Request) -> Response:
        return HTMLResponse(self._page)

    async def _request(self, request: Request) -> Response:
        try:
            message = dict(await request.json())
        except (TypeError, ValueError):
            return PlainTextResponse("A request to the editor is a JSON object.", 400)
        match message.get("do"):  # These cannot wait for the work in hand.
            case "progress":
                pass
            case "cancel":
                self._cancelled.set()
            case "quit":
                self._cancelled.set()
                self._uvicorn.should_exit = True
            case _:
                return await self._in_turn(message)
        return JSONResponse({"step": self._step})

    async def _in_turn(self, message: Message) -> Response:
        waiting: Future[Message] = Future()
        self._waiting.put((message, waiting))
        reply = await asyncio.wrap_future(waiting)
        if isinstance(file := reply.get("file"), Path):
            self._offered[key := secrets.token_hex(8)] = file
            reply["file"] = key
        return JSONResponse(reply)

    async def _upload(self, request: Request) -> Response:
        # A body cannot outrun its stated length, unless it comes in chunks.
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or "transfer-encoding" in request.headers:
            return PlainTextResponse("An upload must state its length.", 411)
        if int(length) > LARGEST_UPLOAD:
            return PlainTextResponse(TOO_LARGE, 413)
        with TemporaryDirectory(prefix="cleartree-") as scratch:
            try:
                with (upload := Path(scratch, "upload")).open("wb") as file:
                    async for block in request.stream():
                        file.write(block)
            except (ClientDisconnect, OSError):
                return PlainTextResponse("The file did not arrive whole. Check that the disk has room.", 400)
            return await self._in_turn(
                {"do": "keep", "name": request.query_params.get("name", ""), "upload": upload}
            )

    async def _download(self, request: Request) -> Response:
        if not (file := self._offered.get(request.query_params.get("file", ""))) or not file.is_file():
            return PlainTextResponse("That file is not on offer.", 404)
        return FileResponse(file, filename=file.name, media_type="application/octet-stream")


def own_hosts(port: int) -> list[str]:
    """A browser leaves HTTP's own port out of `Host` and `Origin`."""
    endings = ["", ":80"] if port == 80 else [f":{port}"]
    return [name + ending for name in (_LOOPBACK, "localhost") for ending in endings]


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
