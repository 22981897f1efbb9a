"""A stand-in for Azure Resource Manager, in memory. Usage: arm.py PORT CERT_PEM KEY_PEM

It serves cloud metadata, tokens and a store of any resource, over TLS. As in Azure, the PUT of a virtual
network carries all its subnets: those left out are deleted, or the PUT is refused if an interface uses one.
"""

import base64
import json
import ssl
import sys

from standin import Json, Reply, Request, record, server

ZERO = "00000000-0000-0000-0000-000000000000"

store: dict[str, Json] = {}
"""Resources by their ids in lower case."""


def error(status: int, code: str, message: str) -> Reply:
    return Reply(status, {"error": {"code": code, "message": message}})


def metadata(base: str) -> Json:
    login = {"loginEndpoint": base, "audiences": [base], "tenant": "common", "identityProvider": "AAD"}
    suffixes = {"storage": "storage.invalid", "keyVaultDns": "vault.invalid"}
    return {
        "name": "Mock",
        "resourceManager": base,
        "microsoftGraphResourceId": base,
        "authentication": login,
        "suffixes": suffixes,
    }


def token() -> Json:
    parts = [{"alg": "none"}, {"oid": ZERO, "tid": ZERO, "appid": ZERO}, {}]
    jwt = ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)
    return {"access_token": jwt, "token_type": "Bearer", "expires_in": 3600}


def kind(key: str) -> str:
    return key.split("/")[-2]


def below(key: str) -> list[str]:
    return [other for other in store if other.startswith(key + "/")]


def show(key: str) -> Json:
    resource = store[key]
    if kind(key) != "virtualnetworks":
        return resource
    subnets = [store[subnet] for subnet in below(key + "/subnets")]
    return {**resource, "properties": {**resource["properties"], "subnets": subnets}}


def delete(doomed: set[str]) -> Reply | None:
    """Deletes them all, or returns the refusal."""
    for key, interface in store.items():
        if kind(key) == "networkinterfaces" and key not in doomed:
            for config in interface["properties"].get("ipConfigurations", []):
                subnet = config["properties"].get("subnet", {}).get("id", "")
                if subnet.lower() in doomed:
                    return error(400, "InUseSubnetCannotBeDeleted", f"{subnet} is used by {interface['id']}")
    for key in sorted(doomed):
        record(f"delete {store.pop(key)['name']}")
    return None


def put(path: str, body: Json) -> Reply:
    key, name, properties = path.lower(), path.rsplit("/", 1)[1], body.get("properties") or {}
    if kind(key) == "virtualnetworks":
        wanted = {
            f"{path}/subnets/{subnet['name']}": subnet for subnet in properties.pop("subnets", None) or []
        }
        if refusal := delete(set(below(key + "/subnets")) - {subnet.lower() for subnet in wanted}):
            return refusal
        for subnet_path, subnet in wanted.items():
            put(subnet_path, subnet)
    is_new = key not in store
    if is_new:
        record(f"create {name}")
    store[key] = {
        **body,
        "id": path,
        "name": name,
        "properties": {**properties, "provisioningState": "Succeeded"},
    }
    return Reply(201 if is_new else 200, show(key))


def manage(request: Request) -> Reply:
    key = request.path.lower()
    if request.method == "PUT":
        return put(request.path, request.body)
    # An odd number of segments names a collection.
    if request.method == "GET" and key.count("/") % 2:
        return Reply(200, {"value": [show(member) for member in below(key.removesuffix("/resources"))]})
    if key not in store:
        return Reply(204) if request.method == "DELETE" else error(404, "ResourceNotFound", request.path)
    if request.method == "DELETE":
        return delete({key, *below(key)}) or Reply(200)
    if request.method == "PATCH":
        store[key].update(request.body)
    return Reply(200, show(key))


def answer(request: Request) -> Reply:
    base = f"https://{request.host}"
    if request.path == "/metadata/endpoints":
        return Reply(200, metadata(base))
    if request.path.endswith("/token"):
        return Reply(200, token())
    if request.path == "/operations/done":
        return Reply(200, {"status": "Succeeded"})
    reply = manage(request)
    if request.method in ("PUT", "PATCH", "DELETE") and reply.status < 300:
        # Without an operation to poll, the provider sleeps for ten seconds after each write.
        reply.headers = {"Azure-AsyncOperation": f"{base}/operations/done", "Retry-After": "0"}
    return reply


if __name__ == "__main__":
    arm = server(int(sys.argv[1]), answer)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[2], sys.argv[3])
    arm.socket = tls.wrap_socket(arm.socket, server_side=True)
    arm.serve_forever()
