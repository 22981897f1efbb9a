"""What the stand-ins for clouds share: a JSON server on loopback that keeps a log of changes."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass
class Request:
    method: str
    host: str
    path: str
    body: Json


@dataclass
class Reply:
    status: int
    body: Json | None = None
    headers: dict[str, str] = field(default_factory=dict)


def record(change: str) -> None:
    """Adds a line to `changes.log` in the working folder, where the tests look."""
    with Path("changes.log").open("a") as log:
        print(change, file=log)


def server(port: int, answer: Callable[[Request], Reply]) -> ThreadingHTTPServer:
    """A server that gives `answer` one request at a time."""
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def respond(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_json = "json" in self.headers.get("Content-Type", "")
            path = "/" + self.path.split("?")[0].strip("/")
            request = Request(
                self.command, self.headers["Host"], path, json.loads(body) if body and is_json else {}
            )
            with lock:
                reply = answer(request)
                data = b"" if reply.body is None else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": str(len(data)),
                **reply.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_CONNECT = do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = respond

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)
