"""Uses the SDK of awkward.json, under Pulumi's mocks. It must also pass mypy."""

import json
from typing import Any

import pulumi
import pulumi_awkward as awkward
from pulumi_awkward.net import RuleArgs, Server, ServerInitArgs, Size, get_image, get_image_output

seen: dict[str, Any] = {}


class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args: pulumi.runtime.MockResourceArgs) -> tuple[str, dict[str, Any]]:
        seen[args.name] = args.inputs
        return f"{args.name}-id", {**args.inputs, "ipAddress": "10.0.0.1"}

    def call(self, args: pulumi.runtime.MockCallArgs) -> Any:
        return {"result": 7} if args.token.endswith("count") else {"imageId": args.args["osName"], **args.args}


def refusal(**arguments: Any) -> str:
    try:
        Server("wrong", **arguments)
    except TypeError as error:
        return str(error)
    return "accepted"


def program() -> pulumi.Output[None]:
    first = Server("first", ServerInitArgs(name="a", size=Size.T2_MICRO, port="http"))
    second = Server(
        "second",
        name=first.ip_address,
        rules=[RuleArgs(from_port=1, otherwise={"from_port": 2}), {"from_port": 3, "any_of": [{"from_port": 4}]}],
        health={"url_path": "/"},
        labels={"snake_key": "kept"},
        password="hunter2",
    )
    result = awkward.Result("result", lambda_="l", opts_="o", args="a", text={"type": "t", "self": "s", "items": "i"})
    seen["misspelt"] = refusal(name="a", pasword="x")
    seen["beside_args"] = refusal(args=ServerInitArgs(name="a"), port=1)
    seen["missing"] = "name" in refusal(port=1)
    seen["image"] = get_image("debian", rules=[{"from_port": 5}]).image_id
    seen["count"] = awkward.count()
    return pulumi.Output.all(
        nested=second.rules.apply(lambda rules: rules and rules[0].otherwise and rules[0].otherwise.from_port),
        items=result.text.apply(lambda text: text and text.items),
        later=get_image_output(os_name=first.name).image_id,
        found=Server.get("found", "i-1").ip_address,
    ).apply(seen.update)


pulumi.runtime.set_mocks(Mocks())
pulumi.runtime.test(program)()  # type: ignore[no-untyped-call, unused-ignore]
print(json.dumps(seen))
