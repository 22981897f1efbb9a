#!/usr/bin/env python3
"""Times Plumb beside OpenTofu, in one run and on the same provider binaries.

    scripts/tools.py opentofu terraform terraform-aws moto
    scripts/loopback-only bench/terraform.py target/release/plumb

The tools take turns. A first round warms the caches, and is not counted.
The floor is what the provider takes to start, which no host can avoid.
"""

import argparse
import json
import subprocess
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Engine, Project, Sample, project, tools
from report import Results
from servers import moto

NAMESPACE = "registry.terraform.io/hashicorp"
TRUST = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}
POLICY = json.dumps({"Version": "2012-10-17", "Statement": [TRUST]})

Json = dict[str, Any]


@dataclass
class Resource:
    """One resource, in the words of both tools."""

    name: str
    token: str
    properties: Json
    type: str
    arguments: Json


TABLE_KEY = [{"name": "key", "type": "S"}]
FUNCTION = {"runtime": "python3.12", "handler": "main.handle", "filename": "function.zip"}


def aws_stack(own: str) -> list[Resource]:
    """Five resources, named `own` so that the tools' stacks can stand side by side."""
    return [
        Resource("vpc", "aws:Vpc", {"cidrBlock": "10.0.0.0/16"}, "aws_vpc", {"cidr_block": "10.0.0.0/16"}),
        Resource("bucket", "aws:S3Bucket", {"bucket": own}, "aws_s3_bucket", {"bucket": own}),
        Resource(
            "role",
            "aws:IamRole",
            {"name": own, "assumeRolePolicy": POLICY},
            "aws_iam_role",
            {"name": own, "assume_role_policy": POLICY},
        ),
        Resource(
            "table",
            "aws:DynamodbTable",
            {"name": own, "billingMode": "PAY_PER_REQUEST", "hashKey": "key", "attributes": TABLE_KEY},
            "aws_dynamodb_table",
            {"name": own, "billing_mode": "PAY_PER_REQUEST", "hash_key": "key", "attribute": TABLE_KEY},
        ),
        Resource(
            "function",
            "aws:LambdaFunction",
            {"functionName": own, "role": "${role.arn}", **FUNCTION},
            "aws_lambda_function",
            {"function_name": own, "role": "${aws_iam_role.role.arn}", **FUNCTION},
        ),
    ]


def with_function(app: Project) -> Project:
    with zipfile.ZipFile(app.folder / "function.zip", "w") as archive:
        archive.writestr("main.py", "handle = print")
    return app


@contextmanager
def plumb_project(
    plumb: Engine, mirror: Path, provider: str, resources: list[Resource], env: dict[str, str]
) -> Iterator[Project]:
    program = {
        "name": "app",
        "runtime": "yaml",
        "packages": {provider: {"source": "terraform-provider", "parameters": [f"{NAMESPACE}/{provider}"]}},
        "resources": {each.name: {"type": each.token, "properties": each.properties} for each in resources},
    }
    files = {"Pulumi.yaml": json.dumps(program, indent=1)}
    with project(plumb, files, env | {"PLUMB_TERRAFORM_MIRROR": str(mirror)}) as app:
        yield with_function(app)


@contextmanager
def tofu_project(
    mirror: Path, provider: str, resources: list[Resource], env: dict[str, str]
) -> Iterator[Project]:
    blocks: dict[str, Json] = {}
    for each in resources:
        blocks.setdefault(each.type, {})[each.name] = each.arguments
    required = {"required_providers": {provider: {"source": f"{NAMESPACE}/{provider}"}}}
    files = {"main.tf.json": json.dumps({"terraform": required, "resource": blocks})}
    tofu = Engine("OpenTofu", tools("opentofu") / "bin/tofu")
    with project(tofu, files, env, start=f"init -plugin-dir={mirror}") as app:
        yield with_function(app)


def provider_start(mirror: Path, scratch: Path) -> float:
    """The time from starting the provider to its handshake, which any host must wait for once."""
    (binary,) = mirror.glob(f"{NAMESPACE}/aws/*/*/terraform-provider-*")
    cookie = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
    env = {"TF_PLUGIN_MAGIC_COOKIE": cookie, "PLUGIN_PROTOCOL_VERSIONS": "5", "TMPDIR": str(scratch)}
    start = time.perf_counter()
    with subprocess.Popen([binary], env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as provider:
        assert provider.stdout and provider.stdout.readline()
        elapsed = time.perf_counter() - start
        provider.kill()
    return elapsed


def previews(engine: Engine, rounds: int, results: Results) -> None:
    mirror = tools("terraform-aws") / "plugins"
    # With these flags, each tool fails unless it finds nothing to do.
    preview, plan = "preview --expect-no-changes", "plan -detailed-exitcode"
    cases = {
        "no-op preview of 5 AWS resources, not refreshing": (preview, f"{plan} -refresh=false"),
        "the same, refreshing": (f"{preview} --refresh", plan),
    }
    with (
        moto() as env,
        plumb_project(engine, mirror, "aws", aws_stack("plumb"), env) as plumb,
        tofu_project(mirror, "aws", aws_stack("tofu"), env) as tofu,
    ):
        plumb.run("up --yes --skip-preview")
        tofu.run("apply -auto-approve")
        for number, (case, (ours, theirs)) in enumerate(list(cases.items()) * (rounds + 1)):
            samples = {"Plumb": plumb.run(ours), "OpenTofu": tofu.run(theirs)}
            for label, sample in samples.items() if number >= len(cases) else []:
                results.add(case, label, sample)
        for _ in range(rounds):
            results.add(
                "floor: the AWS provider's start", "Plumb", Sample(provider_start(mirror, plumb.folder), 0, 0)
            )


def applies(engine: Engine, rounds: int, count: int, results: Results) -> None:
    mirror, case = tools("terraform") / "plugins", f"plan and create {count:,} `random_pet`s"
    pets = [
        Resource(f"pet{number}", "random:Pet", {"length": 4}, "random_pet", {"length": 4})
        for number in range(count)
    ]
    for number in range(rounds + 1):
        with plumb_project(engine, mirror, "random", pets, {}) as plumb:
            ours = plumb.run("up --yes")
            plumb.expect("random:index/pet:Pet", count)
        with tofu_project(mirror, "random", pets, {}) as tofu:
            theirs = tofu.run("apply -auto-approve")
            assert len(json.loads((tofu.folder / "terraform.tfstate").read_text())["resources"]) == count
        if number > 0:
            results.add(case, "Plumb", ours)
            results.add(case, "OpenTofu", theirs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("plumb", type=Path, help="the binary, built with --release")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--resources", type=int, default=1000, help="how many the apply creates")
    options = parser.parse_args()
    plumb, results = Engine("Plumb", options.plumb.resolve()), Results()
    previews(plumb, options.rounds, results)
    applies(plumb, options.rounds, options.resources, results)
    results.print("Terraform providers", ["wall", "cpu"])


if __name__ == "__main__":
    main()
