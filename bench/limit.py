"""What the program and the provider need with no engine between them.

    limit.py PROVIDER

Run in a Python project's folder, with the SDK installed. Plumb's launcher runs the program against a monitor
that only answers.
Then the provider gets the calls that an engine cannot avoid for those resources, already serialized.
Prints the wall and CPU seconds of each part as JSON.
"""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import grpc  # type: ignore[import-untyped]
from harness import CHECKOUT, cpu_seconds
from pulumi.runtime.proto import provider_pb2, resource_pb2

LAUNCHER = CHECKOUT / "crates/plugin/src/runtime/launch.py"
RAN_TO_ITS_END = 87
PARALLEL = 32
FEATURES = {"secrets", "resourceReferences", "outputValues", "aliasSpecs", "deletedWith"}


def urn_of(request: resource_pb2.RegisterResourceRequest) -> str:
    return f"urn:pulumi:dev::app::{request.type}::{request.name}"


def answering(registered: list[resource_pb2.RegisterResourceRequest]) -> list[Any]:
    """The handlers of a monitor that gives each resource its inputs back."""

    async def supports(raw: bytes, _: object) -> bytes:
        feature = resource_pb2.SupportsFeatureRequest.FromString(raw).id
        return bytes(resource_pb2.SupportsFeatureResponse(hasSupport=feature in FEATURES).SerializeToString())

    async def register(raw: bytes, _: object) -> bytes:
        request = resource_pb2.RegisterResourceRequest.FromString(raw)
        registered.append(request)
        answer = resource_pb2.RegisterResourceResponse(
            urn=urn_of(request), id=request.name, object=request.object
        )
        return bytes(answer.SerializeToString())

    async def nothing(_raw: bytes, _: object) -> bytes:
        return b""

    def service(name: str, **methods: Callable[[bytes, object], Awaitable[bytes]]) -> Any:
        handlers = {method: grpc.unary_unary_rpc_method_handler(call) for method, call in methods.items()}
        return grpc.method_handlers_generic_handler(f"pulumirpc.{name}", handlers)

    return [
        service(
            "ResourceMonitor",
            SupportsFeature=supports,
            RegisterResource=register,
            RegisterResourceOutputs=nothing,
            SignalAndWaitForShutdown=nothing,
        ),
        service("Engine", Log=nothing, SetRootResource=nothing, GetRootResource=nothing),
    ]


async def run_program(registered: list[resource_pb2.RegisterResourceRequest]) -> tuple[float, float]:
    server = grpc.aio.server(handlers=answering(registered))
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    await server.start()
    run = {"monitor": address, "engine": address, "project": "app", "stack": "dev", "parallel": PARALLEL}
    brief = {"entry": ".", "config": None, "debug": False, "patches": True, "run": {**run, "dry_run": False}}
    began = time.monotonic()
    program = await asyncio.create_subprocess_exec(
        sys.executable, "-u", "-c", LAUNCHER.read_text(), stdin=subprocess.PIPE
    )
    await program.communicate(json.dumps(brief).encode())
    wall, used = time.monotonic() - began, os.times()
    await server.stop(None)
    if program.returncode != RAN_TO_ITS_END:
        sys.exit(f"the program exited with status {program.returncode}")
    return wall, used.children_user + used.children_system


def calls_for(request: resource_pb2.RegisterResourceRequest) -> dict[str, dict[str, Any]]:
    """By kind of run: the provider's methods that the resource needs, in order, each with its request."""
    urn, name, inputs = urn_of(request), request.name, request.object
    check = provider_pb2.CheckRequest(urn=urn, olds=inputs, news=inputs, randomSeed=bytes(32))
    diff = provider_pb2.DiffRequest(urn=urn, id=name, olds=inputs, news=inputs, old_inputs=inputs)
    named = provider_pb2.CreateRequest(urn=urn, properties=inputs)
    named.properties["name"] = name
    return {
        "create": {"Check": check, "Create": named},
        "same": {"Check": check, "Diff": diff},
        "read": {"Read": provider_pb2.ReadRequest(urn=urn, id=name, properties=inputs, inputs=inputs)},
        "delete": {
            "Delete": provider_pb2.DeleteRequest(urn=urn, id=name, properties=inputs, old_inputs=inputs)
        },
    }


async def run_provider(provider: str, resources: Iterable[dict[str, Any]]) -> tuple[float, float]:
    pending = iter(
        [[(method, call.SerializeToString()) for method, call in calls.items()] for calls in resources]
    )
    began = time.monotonic()
    process = await asyncio.create_subprocess_exec(provider, stdout=subprocess.PIPE)
    try:
        assert process.stdout
        async with grpc.aio.insecure_channel(f"127.0.0.1:{int(await process.stdout.readline())}") as channel:

            async def work() -> None:
                for calls in pending:
                    for method, raw in calls:
                        await channel.unary_unary(f"/pulumirpc.ResourceProvider/{method}")(raw)

            await asyncio.gather(*(work() for _ in range(PARALLEL)))
        return time.monotonic() - began, cpu_seconds(process.pid)
    finally:
        process.kill()
        await process.wait()


async def main(provider: str) -> None:
    registered: list[resource_pb2.RegisterResourceRequest] = []
    parts = {"program": await run_program(registered)}
    calls = [calls_for(request) for request in registered if request.custom]
    for kind in calls[0]:
        parts[kind] = await run_provider(provider, (by_kind[kind] for by_kind in calls))
    print(json.dumps(parts))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
