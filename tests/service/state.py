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
BEGIN, SUCCESS, FAILURE, OUTPUTS, NEW_BASE = 0, 1, 2, 4, 5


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
    """The entries of one update, of the kinds that Plumb sends, over the state that it started from."""

    def __init__(self, base: Json) -> None:
        self.sequence = 0
        self.appended: dict[int, Json] = {}
        self.begun: dict[int, Json] = {}
        self.rebase(base)

    def rebase(self, base: Json) -> None:
        self.base = base
        self.exported = dict(enumerate(base["resources"]))

    def add(self, entry: Json) -> None:
        if entry["sequenceID"] <= self.sequence:
            return
        self.sequence += 1
        expect(entry["version"] == 1 and entry["sequenceID"] == self.sequence, "entries come in order")
        kind, operation = entry["kind"], entry["operationID"]
        named = [(self.exported, entry.get("removeOld")), (self.appended, entry.get("removeNew"))]
        places = [(resources, key) for resources, key in named if key is not None]
        expect(all(key in resources for resources, key in places), "an entry names a resource that is there")
        if kind == NEW_BASE:
            expect(self.sequence == 1, "a new base comes before all else")
            self.rebase(known_deployment(entry["newSnapshot"]))
        elif kind == BEGIN:
            self.begun[operation] = known_operation(entry["operation"])
        elif kind == OUTPUTS:
            for resources, key in places:
                resources[key] = known_resource(entry["state"])
        else:
            expect(kind in (SUCCESS, FAILURE), f"the stand-in does not replay entries of kind {kind}")
            self.begun.pop(operation, None)
            for resources, key in places:
                del resources[key]
            if entry.get("state"):
                self.appended[operation] = known_resource(entry["state"])

    def replay(self) -> Json:
        creates = [each for each in self.base["pending_operations"] if each["type"] == "creating"]
        resources = [*self.appended.values(), *self.exported.values()]
        return self.base | {"resources": resources, "pending_operations": [*self.begun.values(), *creates]}
