"""The stand-in's routes for users and stacks. Each is a method, whose decorator gives its verb and its path."""

import base64
import json
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from state import Journal, Json, expect, known_deployment, verify

USERS = {"token-of-ada": "ada", "token-of-ben": "ben"}
SHARED_ORGANIZATION = "acme"
PAGE = 2
STACK = "/api/stacks/(?P<key>[^/]+/[^/]+/[^/]+)"
UPDATE = STACK + "/update/(?P<update>[^/]+)"


class RefusalError(Exception):
    def __init__(self, code: int, message: str, **more: Json) -> None:
        self.body = {"code": code, "message": message, **more}


@dataclass
class Options:
    """What a test may set."""

    journal: bool = False
    batches: bool = True
    lease_seconds: int = 300
    most_entries: int = 1000
    # Whether the state is checked after each write. A benchmark switches it off.
    verify: bool = True
    # Each is `{name, file, config}`, where `file` is the path of a tarball.
    policies: list[Json] = field(default_factory=list)


@dataclass
class Update:
    entry: Json
    is_dry_run: bool
    status: str = "not started"
    author: str = ""
    leases: dict[str, float] = field(default_factory=dict)
    events: dict[int, Json] = field(default_factory=dict)
    checkpoint: Json = None
    journal: Journal | None = None

    def state(self) -> Json:
        return self.journal.replay() if self.journal else self.checkpoint


@dataclass
class Stack:
    tags: dict[str, str]
    first_state: Json
    updates: dict[str, Update] = field(default_factory=dict)
    history: list[str] = field(default_factory=list)
    plaintexts: dict[str, str] = field(default_factory=dict)

    def last(self) -> Update | None:
        return self.updates[self.history[-1]] if self.history else None

    def state(self) -> Json:
        return last.state() if (last := self.last()) else self.first_state

    def holder(self) -> Update | None:
        return last if (last := self.last()) and last.status == "running" else None

    def check_free(self) -> None:
        if self.holder():
            raise RefusalError(409, "Conflict: Another update is currently in progress.")


@dataclass
class Call:
    body: Json
    query: dict[str, str]
    # The request's `ETag`, and the headers of the answer.
    tag: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    user: str = ""
    key: str = ""
    id: str = ""
    parts: tuple[str, ...] = ()


Handler = Callable[["Cloud", Call], Json]
ROUTES: list[tuple[re.Pattern[str], bool, Handler]] = []


def route(line: str, leased: bool = False) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        ROUTES.append((re.compile(line), leased, handler))
        return handler

    return register


class Cloud:
    def __init__(self, url: str) -> None:
        self.url, self.options, self.users = url, Options(), dict(USERS)
        self.stacks: dict[str, Stack] = {}
        # The text of each revision, by `organization/project/name`.
        self.environments: dict[str, list[str]] = {}
        self.opened: dict[str, Json] = {}
        self.secrets: dict[str, str] = {}

    def answer(self, line: str, authorization: str, call: Call) -> Json:
        matches = ((pattern.fullmatch(line), leased, handler) for pattern, leased, handler in ROUTES)
        found = next((each for each in matches if each[0]), None)
        expect(found, "there is no such route")
        assert found and found[0]
        (match, leased, handler), (kind, _, token) = found, authorization.partition(" ")
        assert match
        expect(kind == ("update-token" if leased else "token"), "the kind of token is wrong")
        call.key, call.id = (match.groupdict().get(name, "") for name in ("key", "update"))
        call.parts, call.user = match.groups(), self.users.get(token, "")
        if not leased and not call.user:
            raise RefusalError(401, "Unauthorized: No credentials provided or are invalid.")
        if call.key and (call.key not in self.stacks or not (leased or self.may_see(call, call.key))):
            raise RefusalError(404, "Not Found: no such stack")
        if call.id and call.id not in self.stacks[call.key].updates:
            raise RefusalError(404, "Not Found: no such update")
        if leased:
            update = self.update(call)
            if update.status == "cancelled" or update.leases[token] < time.time():
                raise RefusalError(403, "The provided update token has expired.")
            expect(update.status == "running" or line.endswith(("complete", "lease")), "the update is over")
        return handler(self, call)

    def grant(self, form: dict[str, str]) -> Json:
        """A refresh token or an OIDC token is good if its last part is `grant-of-` and a user's name."""
        proof = form.get("refresh_token", form.get("subject_token", ""))
        user = proof.split(".")[-1].removeprefix("grant-of-")
        if user not in USERS.values():
            raise RefusalError(400, "invalid grant")
        self.users[token := secrets.token_hex()] = user
        return {"access_token": token, "refresh_token": f"grant-of-{user}"}

    def may_see(self, call: Call, key: str) -> bool:
        return key.split("/")[0] in (call.user, SHARED_ORGANIZATION)

    def update(self, call: Call) -> Update:
        return self.stacks[call.key].updates[call.id]

    def checked(self, deployment: Json) -> Json:
        kept = known_deployment(deployment)
        if self.options.verify:
            verify(kept)
        return kept

    def vacant(self, key: str) -> str:
        if key in self.stacks:
            raise RefusalError(409, f"Conflict: Stack '{key}' already exists")
        return key

    def lease(self, update: Update) -> Json:
        update.leases[token := secrets.token_hex()] = expiry = int(time.time()) + self.options.lease_seconds
        return {"token": token, "tokenExpiration": expiry}

    def begin(self, call: Call, name: str) -> Update:
        stack = self.stacks[call.key]
        update, state = stack.updates[name], stack.state()
        if not update.is_dry_run:
            stack.check_free()
            stack.history.append(name)
        update.status, update.author, update.checkpoint = "running", call.user, state
        update.entry |= {
            "version": len(stack.history),
            "startTime": int(time.time()),
            "result": "in-progress",
        }
        return update

    def end(self, update: Update, status: str) -> None:
        update.status = status
        update.entry |= {"result": status.replace("cancelled", "failed"), "endTime": int(time.time())}

    def replace_state(self, call: Call, kind: str, state: Json) -> str:
        self.stacks[call.key].updates[name := secrets.token_hex(8)] = Update({"kind": kind}, is_dry_run=False)
        update = self.begin(call, name)
        update.checkpoint = state
        self.end(update, "succeeded")
        return name

    @route("GET /api/user")
    def user(self, call: Call) -> Json:
        organizations = [{"githubLogin": name} for name in (call.user, SHARED_ORGANIZATION)]
        return {"githubLogin": call.user, "organizations": organizations}

    @route("GET /api/user/organizations/default")
    def default_organization(self, _: Call) -> Json:
        raise RefusalError(404, "Not Found")

    @route("GET /api/capabilities")
    def capabilities(self, _: Call) -> Json:
        return {"capabilities": [{"capability": "batch-encrypt"}] * self.options.batches}

    @route("GET /api/user/stacks")
    def list_stacks(self, call: Call) -> Json:
        listed = []
        for key, stack in sorted(self.stacks.items()):
            organization, project, name = key.split("/")
            wanted = call.query.get("organization", organization), call.query.get("project", project)
            if self.may_see(call, key) and wanted == (organization, project):
                row = {"orgName": organization, "projectName": project, "stackName": name}
                changed = {"lastUpdate": last.entry.get("endTime", 0)} if (last := stack.last()) else {}
                listed.append(row | changed | {"resourceCount": len(stack.state()["resources"])})
        start = int(call.query.get("continuationToken", 0))
        more = {"continuationToken": str(start + PAGE)} if start + PAGE < len(listed) else {}
        return {"stacks": listed[start : start + PAGE], **more}

    @route("HEAD /api/stacks/([^/]+/[^/]+)")
    def has_project(self, call: Call) -> Json:
        if not any(key.startswith(call.parts[0] + "/") for key in self.stacks):
            raise RefusalError(404, "Not Found")

    @route("POST /api/stacks/([^/]+/[^/]+)")
    def create(self, call: Call) -> Json:
        if not self.may_see(call, call.parts[0]):
            raise RefusalError(404, "Not Found: no such organization")
        state = self.checked((call.body.get("state") or {}).get("deployment") or {})
        key = self.vacant(f"{call.parts[0]}/{call.body['stackName']}")
        self.stacks[key] = Stack(call.body.get("tags") or {}, state)
        return {}

    @route(f"GET {STACK}")
    def describe(self, call: Call) -> Json:
        stack = self.stacks[call.key]
        described: Json = dict(zip(("orgName", "projectName", "stackName"), call.key.split("/"), strict=True))
        described |= {
            "tags": stack.tags,
            "version": len(stack.history),
            "activeUpdate": "".join(stack.history[-1:]),
        }
        if holder := stack.holder():
            operation = {
                "kind": holder.entry["kind"],
                "author": holder.author,
                "started": holder.entry["startTime"],
            }
            described["currentOperation"] = operation
        return described

    @route(f"DELETE {STACK}")
    def remove(self, call: Call) -> Json:
        self.stacks[call.key].check_free()
        if self.stacks[call.key].state()["resources"] and call.query.get("force") != "true":
            raise RefusalError(400, "Bad Request: Stack still contains resources.")
        del self.stacks[call.key]

    @route(f"PATCH {STACK}/tags")
    def set_tags(self, call: Call) -> Json:
        self.stacks[call.key].tags = call.body

    @route(f"POST {STACK}/rename")
    def rename(self, call: Call) -> Json:
        (organization, project, name), body = call.key.split("/"), call.body
        key = self.vacant(f"{organization}/{body['newProject']}/{body['newName']}")
        text = json.dumps(self.stacks[call.key].state())
        text = text.replace(f":{name}::{project}::", f":{body['newName']}::{body['newProject']}::")
        state = json.loads(
            text.replace(f"Stack::{project}-{name}", f"Stack::{body['newProject']}-{body['newName']}")
        )
        if state.get("secrets_providers", {}).get("type") == "service":
            state["secrets_providers"]["state"] |= {"project": body["newProject"], "stack": body["newName"]}
        self.replace_state(call, "rename", state)
        self.stacks[key] = self.stacks.pop(call.key)

    @route(f"GET {STACK}/export(?:/(\\d+))?")
    def export(self, call: Call) -> Json:
        stack, version = self.stacks[call.key], call.parts[1]
        if version and not 1 <= int(version) <= len(stack.history):
            raise RefusalError(404, "Not Found: no such version")
        state = stack.updates[stack.history[int(version) - 1]].state() if version else stack.state()
        return {"version": 3, "deployment": state}

    @route(f"POST {STACK}/import")
    def import_state(self, call: Call) -> Json:
        return {"updateId": self.replace_state(call, "import", self.checked(call.body["deployment"]))}

    @route(f"GET {STACK}/updates")
    def history(self, call: Call) -> Json:
        stack, size = self.stacks[call.key], int(call.query.get("pageSize", 0))
        entries = [stack.updates[name].entry for name in reversed(stack.history)]
        return {"updates": entries[size * (int(call.query.get("page", 1)) - 1) :][: size or None]}

    @route(f"POST {STACK}/(?:batch-)?encrypt")
    def encrypt(self, call: Call) -> Json:
        def seal(plaintext: str) -> str:
            ciphertext = base64.b64encode(secrets.token_bytes(25)).decode()
            self.stacks[call.key].plaintexts[ciphertext] = plaintext
            return ciphertext

        if "plaintext" in call.body:
            return {"ciphertext": seal(call.body["plaintext"])}
        expect(self.options.batches, "batches were not offered")
        return {"ciphertexts": list(map(seal, call.body["plaintexts"]))}

    @route(f"POST {STACK}/(?:batch-)?decrypt")
    def decrypt(self, call: Call) -> Json:
        known = self.stacks[call.key].plaintexts
        try:
            if "ciphertext" in call.body:
                return {"plaintext": known[call.body["ciphertext"]]}
            return {"plaintexts": {text: known[text] for text in call.body["ciphertexts"] or []}}
        except KeyError:
            raise RefusalError(400, "Bad Request: invalid ciphertext") from None

    @route(f"POST {STACK}/decrypt/log-(?:batch-)?decryption")
    def log_decryption(self, _: Call) -> Json:
        pass

    @route(f"POST {STACK}/(update|preview|refresh|destroy)")
    def announce(self, call: Call) -> Json:
        entry = {"kind": call.parts[1], "config": call.body["config"], **call.body["metadata"]}
        self.stacks[call.key].updates[name := secrets.token_hex(8)] = Update(
            entry, call.body["options"]["dryRun"]
        )
        common = {"version": 1, "versionTag": "1.0.0"}
        packs = [
            pack | common | {"packLocation": f"{self.url}/packs/{pack['name']}"}
            for pack in self.options.policies
        ]
        return {"updateID": name, "requiredPolicies": packs}

    @route(f"POST {UPDATE}")
    def start(self, call: Call) -> Json:
        expect(self.update(call).status == "not started", "an update starts once")
        update = self.begin(call, call.id)
        self.stacks[call.key].tags = call.body.get("tags") or {}
        # The client names the highest version that it can write.
        if self.options.journal and call.body.get("journalVersion", 0) >= 1:
            update.journal = Journal(update.checkpoint)
        return {
            "version": update.entry["version"],
            "journalVersion": int(bool(update.journal)),
            **self.lease(update),
        }

    @route(f"GET {UPDATE}")
    def status(self, call: Call) -> Json:
        return {"status": self.update(call).status, "events": []}

    @route(f"POST {UPDATE}/cancel")
    def cancel(self, call: Call) -> Json:
        if self.update(call).status not in ("not started", "running"):
            raise RefusalError(409, "The Update has already completed")
        self.end(self.update(call), "cancelled")

    @route(f"POST {UPDATE}/renew_lease", leased=True)
    def renew(self, call: Call) -> Json:
        return self.lease(self.update(call))

    @route(f"PATCH {UPDATE}/checkpoint", leased=True)
    def checkpoint(self, call: Call) -> Json:
        update = self.update(call)
        expect(not update.is_dry_run and not update.journal, "this update takes no checkpoint")
        update.checkpoint = self.checked(call.body["deployment"])

    @route(f"PATCH {UPDATE}/journalentries", leased=True)
    def journal(self, call: Call) -> Json:
        journal = self.update(call).journal
        expect(journal and not self.update(call).is_dry_run, "this update takes no journal")
        assert journal
        if len(call.body["entries"]) > self.options.most_entries:
            raise RefusalError(413, "Request Entity Too Large")
        for entry in call.body["entries"]:
            journal.add(entry)
        if self.options.verify:
            verify(journal.replay())

    @route(f"POST {UPDATE}/events/batch", leased=True)
    def events(self, call: Call) -> Json:
        update = self.update(call)
        for event in call.body["events"]:
            expect(update.events.setdefault(event["sequence"], event) == event, "two events have one number")
            if summary := event.get("summaryEvent"):
                update.entry["resourceChanges"] = summary["resourceChanges"]

    @route(f"POST {UPDATE}/complete", leased=True)
    def complete(self, call: Call) -> Json:
        expect(self.update(call).status in ("running", call.body["status"]), "the update has ended otherwise")
        self.end(self.update(call), call.body["status"])
