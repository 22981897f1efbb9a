#!/usr/bin/env python3
"""A stand-in for Pulumi Cloud, in memory and on loopback. It prints its URL, and serves until its input ends.

It was written from what Pulumi's client sends and expects, so it is no evidence of what the real service does.

`POST /control` takes an object with any of `cloud.Options`; `environments`, the values of some by
`organization/project/name`; and `faults`, which replace those that are planned. A fault
is `{"on": PATTERN, "answer": STATUS or "lost", "times": N}`: the pattern is searched for in `METHOD path`, and "lost"
closes the connection after the request has had its effect. The answer lists the `requests` since the last such call,
each with its size, and every `violation` of the protocol.
"""

import gzip
import json
import re
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import environments
from cloud import Call, Cloud, RefusalError
from state import Json, ProtocolError, expect


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.cloud, self.lock = Cloud(f"http://127.0.0.1:{self.server_port}"), threading.Lock()
        self.faults: list[Json] = []
        self.requests: list[tuple[str, int]] = []
        self.violations: list[str] = []

    def control(self, settings: Json) -> Json:
        self.faults = settings.pop("faults", self.faults)
        environments.preset(self.cloud, settings.pop("environments", {}))
        self.cloud.options = replace(self.cloud.options, **settings)
        requests, self.requests = self.requests, []
        return {"requests": requests, "violations": self.violations}

    def next_fault(self, line: str) -> int | str | None:
        for fault in self.faults:
            if fault["times"] > 0 and re.search(fault["on"], line):
                fault["times"] -= 1
                return fault["answer"]
        return None

    def answer(self, line: str, authorization: str, call: Call) -> Json:
        body = call.body
        if line == "POST /control":
            return self.control(json.loads(body))
        self.requests.append((line, len(body)))
        fault = self.next_fault(line)
        if isinstance(fault, int):
            raise RefusalError(fault, "a planned fault")
        if line == "POST /api/oauth/token":
            return self.cloud.grant(dict(parse_qsl(body.decode())))
        if line.startswith("GET /packs/"):
            expect(not authorization, "a pack's location gets no token")
            packs = self.cloud.options.policies
            return next(Path(pack["file"]).read_bytes() for pack in packs if line.endswith(pack["name"]))
        # An environment is sent as YAML.
        call.body = body if "/environments/" in line else json.loads(body or "null")
        answer = self.cloud.answer(line, authorization, call)
        if fault == "lost":
            raise ConnectionError
        return answer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def respond(self) -> None:
        url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        line, body, status = f"{self.command} {url.path}", self.rfile.read(size), 200
        if len(body) != size:
            raise ConnectionError
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        call = Call(body, dict(parse_qsl(url.query)), self.headers.get("ETag", ""))
        with self.server.lock:
            try:
                answer = self.server.answer(line, self.headers.get("Authorization", ""), call)
            except RefusalError as refusal:
                status, answer = refusal.body["code"], refusal.body
            except (ProtocolError, LookupError, TypeError, ValueError, AttributeError) as error:
                self.server.violations.append(f"{line}: {error!r}")
                status, answer = 400, {"code": 400, "message": repr(error)}
            text = answer if isinstance(answer, bytes) else json.dumps(answer or {}).encode()
        self.send_response(status)
        for name, value in (call.headers | {"Content-Length": str(len(text))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text)

    do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = respond


if __name__ == "__main__":
    server = Server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.cloud.url, flush=True)
    sys.stdin.read()
