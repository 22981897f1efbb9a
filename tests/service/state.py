"""What the stand-in makes of a state: the fields that it keeps, the rules that it checks, and the journal."""

from typing import Any

Json = Any

KEPT_OF_DEPLOYMENT = {"manifest", "secrets_providers", "resources", "pending_operations", "metadata"}
KEPT_OF_RESOURCE = {
    *("urn", "custom", "delete", "id", "type", "inputs", "outputs", "parent", "protect", "taint", "external"),
    *("dependencies", "initErrors", "provider", "propertyDependencies", "pendingReplacement", "aliases"),
    *(
        "additionalSecretOutputs",
        "customTimeouts",
        "importID",
        "retainOnDelete",
        "deletedWith",
        "replaceWith",
    ),
    *("created", "modified", "sourcePosition", "stackTrace", "ignoreChanges", "hideDiff", "replaceOnChanges"),
    *("replacementTrigger", "refreshBeforeUpdate", "resourceHooks"),
}
BEGIN, SUCCESS, FAILURE, REFRESHED, OUTPUTS, NEW_BASE, NEW_KEY, FOLD = range(8)


class ProtocolError(Exception):
    """A request that no correct client sends."""


def expect(condition: object, rule: str) -> None:
    if not condition:
        raise ProtocolError(rule)


def known_resource(resource: Json) -> Json:
    return {key: value for key, value in resource.items() if key in KEPT_OF_RESOURCE}


def known_operation(operation: Json) -> Json:
    return {"type": operation["type"], "resource": known_resource(operation["resource"])}


def known_deployment(deployment: Json) -> Json:
    """Like a server that reads a state into Pulumi's types, this drops all other fields."""
    kept = {key: value for key, value in deployment.items() if key in KEPT_OF_DEPLOYMENT and value}
    kept["resources"] = list(map(known_resource, kept.get("resources", [])))
    kept["pending_operations"] = list(map(known_operation, kept.get("pending_operations", [])))
    return kept


def verify(deployment: Json) -> None:
    """Each resource follows what it refers to, and no URN is live twice."""
    earlier, live = {None, ""}, set()
    for resource in deployment["resources"]:
        urn = resource["urn"]
        needed = {resource.get("parent"), resource.get("deletedWith"), *(resource.get("dependencies") or [])}
        needed.update(*(urns or [] for urns in (resource.get("propertyDependencies") or {}).values()))
        if not resource.get("pendingReplacement"):
            needed.add(resource.get("provider"))
        expect(needed <= earlier, f"{urn} comes before {needed - earlier}")
        if not resource.get("delete"):
            expect(urn not in live, f"{urn} is live twice")
            live.add(urn)
        earlier |= {urn, f"{urn}::{resource.get('id')}"}


class Journal:
    """The entries of one update, over the state that it started from."""

    def __init__(self, base: Json) -> None:
        self.seen: set[int] = set()
        self.rebase(base)

    def rebase(self, base: Json) -> None:
        self.base = base
        self.exported = dict(enumerate(base["resources"]))
        self.appended: dict[int, Json] = {}
        self.begun: dict[int, Json] = {}
        self.has_refresh = False

    def places(self, entry: Json, verb: str) -> list[tuple[dict[int, Json], int]]:
        named = [(self.exported, entry.get(f"{verb}Old")), (self.appended, entry.get(f"{verb}New"))]
        places = [(resources, key) for resources, key in named if key is not None]
        expect(all(key in resources for resources, key in places), "an entry names a resource that is there")
        return places

    def add(self, entry: Json) -> None:
        expect(entry["version"] == 1 and entry["sequenceID"] > 0, "an entry has a version and a number")
        if entry["sequenceID"] in self.seen:
            return
        self.seen.add(entry["sequenceID"])
        kind, operation = entry["kind"], entry["operationID"]
        state = entry.get("state") and known_resource(entry["state"])
        self.has_refresh |= kind == REFRESHED or kind == SUCCESS and entry.get("isRefresh", False)
        if kind in (SUCCESS, FAILURE, REFRESHED):
            self.begun.pop(operation, None)
        if kind == BEGIN and entry.get("operation"):
            self.begun[operation] = known_operation(entry["operation"])
        elif kind in (OUTPUTS, REFRESHED) and state:
            for resources, key in self.places(entry, "remove"):
                resources[key] = state
        elif kind in (SUCCESS, REFRESHED):
            for flag in ("delete", "pendingReplacement"):
                for resources, key in self.places(entry, flag):
                    resources[key] = resources[key] | {flag: True}
            for resources, key in self.places(entry, "remove"):
                del resources[key]
            if state:
                self.appended[operation] = state
        elif kind == NEW_BASE:
            expect(not self.appended and not self.begun, "a new base comes before all steps")
            self.rebase(known_deployment(entry["newSnapshot"]))
        elif kind == NEW_KEY:
            self.base = self.base | {"secrets_providers": entry["secretsProvider"]}
        elif kind == FOLD:
            self.rebase(self.replay())
        else:
            expect(kind in (BEGIN, FAILURE, OUTPUTS), f"the stand-in does not replay entries of kind {kind}")

    def replay(self) -> Json:
        creates = [each for each in self.base["pending_operations"] if each["type"] == "creating"]
        resources = [*self.appended.values(), *self.exported.values()]
        if self.has_refresh:
            resources = without_dangling_dependencies(resources)
        return self.base | {"resources": resources, "pending_operations": [*self.begun.values(), *creates]}


def without_dangling_dependencies(resources: list[Json]) -> list[Json]:
    urns = {resource["urn"] for resource in resources}

    def present(needed: list[str] | None) -> list[str]:
        return [urn for urn in needed or [] if urn in urns]

    def mended(resource: Json) -> Json:
        by_property = {key: present(own) for key, own in (resource.get("propertyDependencies") or {}).items()}
        return resource | {
            "dependencies": present(resource.get("dependencies")),
            "propertyDependencies": by_property,
        }

    return list(map(mended, resources))
