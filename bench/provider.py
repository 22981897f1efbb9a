"""The provider of tests/lab, which stores nothing here.

Each call that would reach a cloud takes $LAB_SECONDS_A_CALL, and the file $LAB_MORE_SCHEMA is added to its schema.
"""

import json
import os
import runpy
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import-untyped]

LAB = runpy.run_path(str(Path(__file__).resolve().parent.parent / "tests/lab/provider.py"))
SECONDS = float(os.environ.get("LAB_SECONDS_A_CALL", "0"))


def delayed(call: Any) -> Any:
    def wait_and_call(request: Any, context: Any) -> Any:
        if not getattr(request, "preview", False):
            time.sleep(SECONDS)
        return call(request, context)

    return wait_and_call


def padded(get_schema: Any, file: Path) -> Any:
    def join(request: Any, context: Any) -> Any:
        """As text, since a real provider has its schema ready too."""
        answer = get_schema(request, context)
        own = json.loads(answer.schema)
        resources = json.dumps(own.pop("resources"))
        answer.schema = f'{json.dumps(own)[:-1]}, "resources": {resources[:-1]}, {file.read_text()[1:]}}}'
        return answer

    return join


def main() -> None:
    lab = LAB["Lab"]()
    for method in ("Create", "Read", "Update", "Delete") if SECONDS else ():
        setattr(lab, method, delayed(getattr(lab, method)))
    if file := os.environ.get("LAB_MORE_SCHEMA"):
        lab.GetSchema = padded(lab.GetSchema, Path(file))
    server = grpc.server(ThreadPoolExecutor(64 if SECONDS else 2))
    LAB["provider_pb2_grpc"].add_ResourceProviderServicer_to_server(lab, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
