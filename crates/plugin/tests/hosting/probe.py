"""A provider of the oldest kind, which takes no secrets and has no handshake. It reports what it is sent.

The input `fault` makes a create fail in that way. Calls of note are appended to `calls` in the working folder.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf import any_pb2, empty_pb2, json_format, struct_pb2
from pulumi.runtime.proto import provider_pb2 as pb
from pulumi.runtime.proto import provider_pb2_grpc, status_pb2

plain = json_format.MessageToDict


def wire(values):
    struct = struct_pb2.Struct()
    struct.update(values)
    return struct


def note(call):
    with open("calls", "a") as calls:
        print(call, file=calls)


def fail(fault, values, context):
    if fault == "die":
        print("panic: out of cheese", file=sys.stderr, flush=True)
        os._exit(2)
    if fault == "partial":
        detail = any_pb2.Any()
        detail.Pack(pb.ErrorResourceInitFailed(id="half", properties=wire(values), reasons=["not ready"]))
        status = status_pb2.Status(code=2, details=[detail])
        context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
    code = grpc.StatusCode.DEADLINE_EXCEEDED if fault == "deadline" else grpc.StatusCode.UNKNOWN
    context.abort(code, "the cloud says no" + (": StatusCode: 403" if fault == "refuse" else ""))


class Probe(provider_pb2_grpc.ResourceProviderServicer):
    def Attach(self, request, context):
        note("attach")
        return empty_pb2.Empty()

    def Parameterize(self, request, context):
        note(f"parameterize {request.value.value.decode()}{' '.join(request.args.args)}")
        return pb.ParameterizeResponse(name="made", version="2.0.0")

    def GetSchema(self, request, context):
        note("schema")
        inputs = {name: {"$ref": "pulumi.json#/Any"} for name in ("value", "fault")}
        resources = {"probe:index:Thing": {"inputProperties": inputs}}
        schema = {"name": request.subpackage_name or "probe", "resources": resources}
        return pb.GetSchemaResponse(schema=json.dumps(schema))

    def Configure(self, request, context):
        self.variables = dict(request.variables)
        return pb.ConfigureResponse()

    def Invoke(self, request, context):
        if request.tok.endswith("broken"):
            return pb.InvokeResponse(failures=[pb.CheckFailure(property="size", reason="too large")])
        seen = {"arguments": plain(request.args), "token": os.environ.get("PROBE_TOKEN"), **self.variables}
        return pb.InvokeResponse(**{"return": wire(seen)})

    def Check(self, request, context):
        return pb.CheckResponse(inputs=request.news)

    def Diff(self, request, context):
        return pb.DiffResponse()

    def Create(self, request, context):
        values = plain(request.properties)
        if "fault" in values:
            fail(values["fault"], values, context)
        note(f"create {request.name}")
        return pb.CreateResponse(id=request.name, properties=wire({**values, "seen": json.dumps(values)}))

    def Read(self, request, context):
        return pb.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)

    def Update(self, request, context):
        return pb.UpdateResponse(properties=request.news)

    def Delete(self, request, context):
        note(f"delete {request.name}")
        return empty_pb2.Empty()


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", 400 << 20)])
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Probe(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    server.wait_for_termination()
