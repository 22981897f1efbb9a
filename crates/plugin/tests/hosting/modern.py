"""A provider with a handshake, views, byte strings and extensions. Calls of note are appended to `calls`.

A resource has a view for each entry of its input `parts`. With the input `raw`, its output `bytes` is not UTF-8.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf import empty_pb2, json_format, struct_pb2
from pulumi.runtime.proto import provider_pb2 as pb
from pulumi.runtime.proto import provider_pb2_grpc
from pulumi.runtime.proto import resource_status_pb2 as status
from pulumi.runtime.proto.resource_status_pb2_grpc import ResourceStatusStub

BYTES = {"4dabf18193072939515e22adb298388d": "803fd3297a5875dc03ca845dda5d2a98", "value": "/wA="}
plain = json_format.MessageToDict


def wire(values: dict[str, Any]) -> struct_pb2.Struct:
    struct = struct_pb2.Struct()
    struct.update(values)
    return struct


def note(call: str) -> None:
    with open("calls", "a") as calls:
        print(call, file=calls)


def publish(request: Any, parts: dict[str, Any]) -> None:
    old = {view.name: plain(view.outputs)["value"] for view in getattr(request, "old_views", [])}

    def state(name: str, values: dict[str, Any]) -> Any:
        outputs = wire({"value": values.get(name)})
        return status.ViewStepState(type="new:tf:Part", name=name, outputs=outputs) if name in values else None

    def op(name: str) -> str:
        if name in old and name in parts:
            return "SAME" if old[name] == parts[name] else "UPDATE"
        return "DELETE" if name in old else "CREATE"

    steps = [status.ViewStep(op=op(name), old=state(name, old), new=state(name, parts)) for name in sorted(old | parts)]
    with grpc.insecure_channel(request.resource_status_address, [("grpc.enable_http_proxy", 0)]) as channel:
        message = status.PublishViewStepsRequest(token=request.resource_status_token, steps=steps)
        ResourceStatusStub(channel).PublishViewSteps(message)


class Modern(provider_pb2_grpc.ResourceProviderServicer):
    def Handshake(self, request: Any, context: Any) -> Any:
        assert request.supports_views and request.accepts_byte_string
        return pb.ProviderHandshakeResponse(accept_secrets=True, accepts_byte_string=True)

    def Parameterize(self, request: Any, context: Any) -> Any:
        note(f"extend {request.value.value.decode()}")
        return pb.ParameterizeResponse(name=request.value.name, version=request.value.version)

    def Configure(self, request: Any, context: Any) -> Any:
        return pb.ConfigureResponse()

    def Check(self, request: Any, context: Any) -> Any:
        return pb.CheckResponse(inputs=request.news)

    def Diff(self, request: Any, context: Any) -> Any:
        return pb.DiffResponse()

    def Create(self, request: Any, context: Any) -> Any:
        values = plain(request.properties)
        publish(request, values.get("parts", {}))
        outputs = {**values, "bytes": BYTES} if "raw" in values else values
        return pb.CreateResponse(id="" if request.preview else str(values), properties=wire(outputs))

    def Read(self, request: Any, context: Any) -> Any:
        publish(request, {"found": 0})
        return pb.ReadResponse(id=request.id, properties=request.properties)

    def Update(self, request: Any, context: Any) -> Any:
        publish(request, plain(request.news).get("parts", {}))
        return pb.UpdateResponse(properties=request.news)

    def Delete(self, request: Any, context: Any) -> Any:
        if "stuck" in request.properties:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "it is in use")
        note(" ".join(["delete", request.name, *(view.name for view in request.old_views)]))
        publish(request, {})
        return empty_pb2.Empty()


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(4))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Modern(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()
