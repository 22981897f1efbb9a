"""The stand-in's routes for environments. It merges imports and keeps secrets, and evaluates nothing else."""

import base64
import secrets
import zlib
from collections.abc import Callable

import yaml
from cloud import PAGE, Call, Cloud, RefusalError, route
from state import Json

ALL = "/api/(?:esc|preview)/environments"
NAMED = ALL + "/(?!.*/yaml/)([^/]+/[^/]+/[^/]+)(?:/versions/([^/]+))?"
SECRET = "fn::secret"


def invalid(summary: str) -> RefusalError:
    return RefusalError(400, "Bad Request", diagnostics=[{"summary": summary}])


def parse(text: str | bytes) -> Json:
    return yaml.safe_load(text) or {}


def with_secrets(value: Json, change: Callable[[Json], Json]) -> Json:
    if isinstance(value, list):
        return [with_secrets(item, change) for item in value]
    if isinstance(value, dict):
        return {
            key: change(item) if key == SECRET else with_secrets(item, change) for key, item in value.items()
        }
    return value


def rewritten(text: str, change: Callable[[Json], Json]) -> str:
    definition = parse(text)
    changed = with_secrets(definition, change)
    return text if changed == definition else yaml.safe_dump(changed)


def seal(cloud: Cloud, secret: Json) -> Json:
    if not isinstance(secret, str):
        return secret
    envelope = b"escx\0\0\0\1" + secrets.token_bytes(16)
    ciphertext = base64.b64encode(envelope + zlib.crc32(envelope).to_bytes(4, "big")).decode()
    cloud.secrets[ciphertext] = secret
    return {"ciphertext": ciphertext}


def reveal(cloud: Cloud, secret: Json) -> Json:
    return secret if isinstance(secret, str) else cloud.secrets[secret["ciphertext"]]


def traveling(value: Json) -> Json:
    if isinstance(value, dict) and SECRET in value:
        return traveling(value[SECRET]) | {"secret": True}
    if isinstance(value, dict):
        value = {key: traveling(item) for key, item in value.items()}
    elif isinstance(value, list):
        value = list(map(traveling, value))
    return {"value": value, "trace": {}}


def overlaid(below: Json, above: Json) -> Json:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: overlaid(below.get(key), value) for key, value in above.items()}


def revision(cloud: Cloud, key: str, version: str | None) -> str | None:
    revisions = cloud.environments.get(key, [])
    number = len(revisions) if version in (None, "", "latest") else int(version)
    return revisions[number - 1] if 1 <= number <= len(revisions) else None


def merged(cloud: Cloud, organization: str, definition: Json) -> Json:
    values: Json = {}
    for entry in definition.get("imports") or []:
        name, _, version = entry.partition("@")
        text = revision(cloud, f"{organization}/{'' if '/' in name else 'default/'}{name}", version)
        if text is None:
            raise invalid(f"{entry} was not found")
        values = overlaid(values, merged(cloud, organization, parse(text)))
    return overlaid(values, definition.get("values") or {})


def evaluated(cloud: Cloud, organization: str, text: str | bytes) -> Json:
    values = with_secrets(merged(cloud, organization, parse(text)), lambda secret: reveal(cloud, secret))
    return {"properties": traveling(values)["value"]}


def opened(cloud: Cloud, organization: str, text: str | bytes) -> Json:
    cloud.opened[session := secrets.token_hex(8)] = evaluated(cloud, organization, text)
    return {"id": session}


def find(cloud: Cloud, call: Call) -> str:
    key, version = call.parts[:2]
    text = revision(cloud, key, version)
    if text is None or not cloud.may_see(call, key):
        raise RefusalError(404, "Not Found: no such environment")
    number = len(cloud.environments[key])
    call.headers |= {"ETag": f"revision-{number}", "Pulumi-ESC-Revision": str(number)}
    return text


@route(f"GET {ALL}")
def list_all(cloud: Cloud, call: Call) -> Json:
    keys = [key.split("/") for key in cloud.environments if cloud.may_see(call, key)]
    listed = [dict(zip(("organization", "project", "name"), key, strict=True)) for key in keys]
    start = int(call.query.get("continuationToken", 0))
    more = {"nextToken": str(start + PAGE)} if start + PAGE < len(listed) else {}
    return {"environments": listed[start : start + PAGE], **more}


@route(f"POST {ALL}/([^/]+)")
def create(cloud: Cloud, call: Call) -> Json:
    key = "{}/{project}/{name}".format(call.parts[0], **parse(call.body))
    if key in cloud.environments:
        raise RefusalError(409, f"Conflict: environment '{key}' already exists")
    cloud.environments[key] = [""]


@route(f"GET {NAMED}(/decrypt)?")
def read(cloud: Cloud, call: Call) -> Json:
    text = find(cloud, call)
    return (rewritten(text, lambda secret: reveal(cloud, secret)) if call.parts[2] else text).encode()


@route(f"PATCH {NAMED}")
def write(cloud: Cloud, call: Call) -> Json:
    find(cloud, call)
    if call.tag not in ("", call.headers["ETag"]):
        raise RefusalError(409, "Conflict: the environment has changed since it was read")
    evaluated(cloud, call.parts[0].split("/")[0], call.body)
    cloud.environments[call.parts[0]].append(
        rewritten(call.body.decode(), lambda secret: seal(cloud, secret))
    )
    find(cloud, call)


@route(f"DELETE {NAMED}")
def remove(cloud: Cloud, call: Call) -> Json:
    find(cloud, call)
    del cloud.environments[call.parts[0]]


@route(f"POST {NAMED}/open")
def open_named(cloud: Cloud, call: Call) -> Json:
    return opened(cloud, call.parts[0].split("/")[0], find(cloud, call))


@route(f"POST {ALL}/([^/]+)/yaml/(check|open)")
def evaluate(cloud: Cloud, call: Call) -> Json:
    return (evaluated if call.parts[1] == "check" else opened)(cloud, call.parts[0], call.body)


@route(f"GET {ALL}/[^/]+/(?:yaml|[^/]+/[^/]+)/open/([^/]+)")
def session(cloud: Cloud, call: Call) -> Json:
    return cloud.opened[call.parts[0]]


def preset(cloud: Cloud, values_by_key: dict[str, Json]) -> None:
    cloud.environments |= {key: [yaml.safe_dump({"values": values})] for key, values in values_by_key.items()}
