"""Takes an inline and a local program through their lives with the Python Automation API."""

import pulumi
from lab import thing
from pulumi import automation as auto


def program():
    config = pulumi.Config()
    if config.get_bool("crash"):
        raise ValueError("the program gave up")
    pulumi.export("id", thing("web", name="web", value=config.require_secret("password")).id)
    pulumi.export("password", config.require_secret("password"))


def raises(kind, action):
    try:
        action()
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


inline = {"stack_name": "dev", "project_name": "inline", "program": program}
raises(auto.StackNotFoundError, lambda: auto.select_stack(**inline))
stack = auto.create_stack(**inline)
raises(auto.StackAlreadyExistsError, lambda: auto.create_stack(**inline))
stack.set_all_config({"password": auto.ConfigValue("hunter2", secret=True), "size": auto.ConfigValue("-1")})
assert stack.get_all_config()["inline:password"].value == "hunter2"
stack.set_tag("team", "web")
assert stack.list_tags() == {"team": "web"}

assert stack.preview().change_summary == {"create": 2}
events = []
result = stack.up(on_event=events.append, message="first")
assert (result.summary.result, result.summary.resource_changes) == ("succeeded", {"create": 2})
assert (result.outputs["id"].value, result.outputs["id"].secret) == ("web", False)
assert (result.outputs["password"].value, result.outputs["password"].secret) == ("hunter2", True)
assert any(e.res_outputs_event and e.res_outputs_event.metadata.urn.endswith("::web") for e in events)
assert any(event.summary_event for event in events)
assert stack.refresh().summary.kind == "refresh"

stack.set_config("crash", auto.ConfigValue("true"))
raises(auto.InlineSourceRuntimeError, stack.up)
stack.remove_config("crash")
stack.import_stack(stack.export_stack())
assert (stack.info().result, stack.history()[-1].message) == ("failed", "first")
assert stack.destroy().summary.resource_changes == {"delete": 2}
stack.workspace.remove_stack("dev")
assert stack.workspace.list_stacks() == []

local = auto.create_or_select_stack("dev", work_dir="local")
assert local.up().outputs["key"].secret
assert local.workspace.stack().resource_count == 5
assert local.workspace.who_am_i().url.startswith("file://")
assert local.workspace.list_plugins() == []
local.destroy(remove=True)
print("all went well")
