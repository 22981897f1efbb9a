"""The programs that are measured, each as its files by name."""

import json
from collections.abc import Callable

THING = "lab:index:Thing"
GROUP_SIZE = 50
DENSE_DEGREE = 10


def things_in(count: int) -> int:
    return count // GROUP_SIZE * (GROUP_SIZE - 1) + 1


def python_stack(count: int, first_value: str) -> dict[str, str]:
    """Components of 49 things with eight tags each, all of which depend on one root."""
    program = f"""
from pulumi import ResourceOptions
from lab import group, thing

root = thing("root")
for g in range({count // GROUP_SIZE}):
    parent = group(f"g{{g}}")
    for i in range({GROUP_SIZE - 1}):
        value = "{first_value}" if g == i == 0 else "v" * 200
        tags = {{f"key{{k}}": f"value-{{g}}-{{i}}-{{k}}" for k in range(8)}}
        thing(f"t{{g}}-{{i}}", ResourceOptions(parent=parent), needs=root.id, value=value, tags=tags)
"""
    return {"Pulumi.yaml": "name: app\nruntime: python\n", "__main__.py": program}


TEN_IN_PYTHON = """
import pulumi
from lab import thing

pulumi.export("name", [thing(f"t{i}", value="v") for i in range(10)][0].id)
"""
TEN_IN_TYPESCRIPT = f"""
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";

class Thing extends pulumi.CustomResource {{
  constructor(name: string) {{ super("{THING}", name, {{ value: k8s.core.v1.ConfigMap.name }}); }}
}}
export const name = Array.from({{ length: 10 }}, (_, i) => new Thing(`t${{i}}`))[0].id;
"""
LOAD_THE_SDKS = 'require("@pulumi/pulumi"); require("@pulumi/kubernetes")'
TEN_IN_YAML = "".join(f"  t{i}: {{type: {THING}, properties: {{value: v}}}}\n" for i in range(10))
TSCONFIG = {"target": "es2020", "module": "commonjs", "moduleResolution": "node", "strict": True}

# By language: its runtime, and a program of ten things.
TEN: dict[str, tuple[str, dict[str, str]]] = {
    "TypeScript": (
        "nodejs",
        {
            "Pulumi.yaml": "name: app\nruntime: nodejs\n",
            "package.json": json.dumps({"name": "app", "main": "index.ts"}),
            "tsconfig.json": json.dumps({"compilerOptions": TSCONFIG, "files": ["index.ts"]}),
            "index.ts": TEN_IN_TYPESCRIPT,
        },
    ),
    "Python": ("python", {"Pulumi.yaml": "name: app\nruntime: python\n", "__main__.py": TEN_IN_PYTHON}),
    "YAML": (
        "yaml",
        {"Pulumi.yaml": f"name: app\nruntime: yaml\nresources:\n{TEN_IN_YAML}outputs:\n  name: ${{t0.id}}\n"},
    ),
}


def padding_for_a_schema(megabytes: int) -> str:
    """The JSON of resources with 30 inputs and outputs each, about two thirds of which is descriptions."""
    field = {"type": "array", "items": {"type": "string"}, "description": "What this field is for. " * 5}
    fields = {f"someField{index}": field for index in range(30)}
    resource = {"description": "An example. " * 200, "inputProperties": fields, "properties": fields}
    count = megabytes * 10**6 // len(json.dumps(resource)) + 1
    return json.dumps({f"lab:module{index // 20}:Resource{index}": resource for index in range(count)})


RANDOM_ID = "random:index/randomId:RandomId"


def earlier(index: int, count: int) -> list[str]:
    return [f"${{r{before}.hex}}" for before in range(max(0, index - count), index)]


# By shape: the text that the resource of each index keeps, which makes its dependencies too.
SHAPES: dict[str, Callable[[int], str]] = {
    "wide": lambda index: str(index),
    "chain": lambda index: "".join(earlier(index, 1)),
    "dense": lambda index: "".join(earlier(index, DENSE_DEGREE)),
    "large": lambda index: f"{index} ${{twoKilobytes}}",
    "secrets": lambda index: f"{index} ${{secret}}",
}


def yaml_stack(shape: str, count: int) -> dict[str, str]:
    """Random ids, which the config key `round` replaces."""
    lines = [
        "config: {round: first}",
        f"variables: {{twoKilobytes: {'x' * 2048}, secret: {{fn::secret: hunter2}}}}",
        "resources:",
    ]
    for index in range(count):
        keepers = f"{{round: '${{round}}', kept: '{SHAPES[shape](index)}'}}"
        lines.append(
            f"  r{index}: {{type: random:RandomId, properties: {{byteLength: 8, keepers: {keepers}}}}}"
        )
    return {"Pulumi.yaml": "\n".join(["name: app", "runtime: yaml", *lines, ""])}
