#!/usr/bin/env python3
"""Times Plumb beside OpenTofu, in one run and on the same provider binaries.

    scripts/tools.py opentofu terraform terraform-aws moto
    scripts/loopback-only bench/terraform.py target/release/plumb

The tools take turns. Each figure is the median wall time of the rounds, after one that warms the caches.
The floor is what the provider takes to start, which no host can avoid.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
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


def tools(name: str) -> Path:
    return Path(subprocess.check_output([sys.executable, ROOT / "scripts/tools.py", name], text=True).strip())


@dataclass
class Workspace:
    """A folder in which one tool runs, with a home of its own."""

    program: Path
    folder: Path
    env: dict[str, str]

    def run(self, *arguments: str) -> str:
        done = subprocess.run(
            [self.program, *arguments],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            sys.exit(f"{self.program.name} {' '.join(arguments)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def time(self, *arguments: str) -> float:
        start = time.perf_counter()
        self.run(*arguments)
        return time.perf_counter() - start


def workspace(program: Path, folder: Path, env: dict[str, str]) -> Workspace:
    folder.mkdir()
    with zipfile.ZipFile(folder / "function.zip", "w") as archive:
        archive.writestr("main.py", "handle = print")
    return Workspace(
        program, folder, {"PATH": os.environ["PATH"], "HOME": str(folder), "CHECKPOINT_DISABLE": "1", **env}
    )


def plumb_project(
    plumb: Path, folder: Path, mirror: Path, provider: str, resources: list[Resource], env: dict[str, str]
) -> Workspace:
    own = {"PLUMB_TERRAFORM_MIRROR": str(mirror), "PULUMI_CONFIG_PASSPHRASE": "benchmark"}
    project = workspace(plumb, folder, env | own)
    program = {
        "name": "bench",
        "runtime": "yaml",
        "packages": {provider: {"source": "terraform-provider", "parameters": [f"{NAMESPACE}/{provider}"]}},
        "resources": {each.name: {"type": each.token, "properties": each.properties} for each in resources},
    }
    (folder / "Pulumi.yaml").write_text(json.dumps(program, indent=1))
    project.run("stack", "init", "dev")
    return project


def tofu_project(
    folder: Path, mirror: Path, provider: str, resources: list[Resource], env: dict[str, str]
) -> Workspace:
    project = workspace(tools("opentofu") / "bin/tofu", folder, env)
    blocks: dict[str, Json] = {}
    for each in resources:
        blocks.setdefault(each.type, {})[each.name] = each.arguments
    required = {"required_providers": {provider: {"source": f"{NAMESPACE}/{provider}"}}}
    (folder / "main.tf.json").write_text(json.dumps({"terraform": required, "resource": blocks}))
    project.run("init", f"-plugin-dir={mirror}")
    return project


@contextmanager
def moto() -> Iterator[dict[str, str]]:
    """Runs moto on loopback, and gives the environment that points the AWS provider at it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [str(tools("moto") / "bin/moto_server"), "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    sys.exit("moto did not start")
                time.sleep(0.1)
            urls = dict.fromkeys(
                ["AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"], f"http://127.0.0.1:{port}"
            )
            keys = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy")
            yield {**urls, **keys, "AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
        finally:
            server.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def compare(title: str, rounds: int, plumb: Callable[[], float], tofu: Callable[[], float]) -> None:
    times = [(plumb(), tofu()) for _ in range(rounds + 1)][1:]
    ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"| {title} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}x |", flush=True)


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


def previews(binary: Path, scratch: Path, rounds: int) -> None:
    mirror = tools("terraform-aws") / "plugins"
    with moto() as env:
        plumb = plumb_project(binary, scratch / "plumb-aws", mirror, "aws", aws_stack("plumb"), env)
        tofu = tofu_project(scratch / "tofu-aws", mirror, "aws", aws_stack("tofu"), env)
        plumb.run("up", "--yes", "--skip-preview")
        tofu.run("apply", "-auto-approve")
        # With these flags, each tool fails unless it finds nothing to do.
        preview, plan = ("preview", "--expect-no-changes"), ("plan", "-detailed-exitcode")
        compare(
            "No-op preview of 5 AWS resources, neither refreshing",
            rounds,
            lambda: plumb.time(*preview),
            lambda: tofu.time(*plan, "-refresh=false"),
        )
        compare(
            "The same, both refreshing",
            rounds,
            lambda: plumb.time(*preview, "--refresh"),
            lambda: tofu.time(*plan),
        )
    floor = statistics.median(provider_start(mirror, scratch) for _ in range(rounds))
    print(f"| Floor: the AWS provider's own start | {floor:.2f} s | {floor:.2f} s | |", flush=True)


def applies(binary: Path, scratch: Path, rounds: int, count: int) -> None:
    mirror = tools("terraform") / "plugins"
    pets = [
        Resource(f"pet{number}", "random:Pet", {"length": 4}, "random_pet", {"length": 4})
        for number in range(count)
    ]

    def fresh() -> Path:
        return Path(tempfile.mkdtemp(dir=scratch)) / "project"

    def plumb() -> float:
        project = plumb_project(binary, fresh(), mirror, "random", pets, {})
        elapsed = project.time("up", "--yes")
        assert project.run("stack", "export").count('"type": "random:index/pet:Pet"') == count
        return elapsed

    def tofu() -> float:
        project = tofu_project(fresh(), mirror, "random", pets, {})
        elapsed = project.time("apply", "-auto-approve")
        assert len(project.run("state", "list").splitlines()) == count
        return elapsed

    compare(f"Plan and create {count:,} `random_pet`s", rounds, plumb, tofu)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("plumb", type=Path, help="the binary, built with --release")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--resources", type=int, default=1000, help="how many the apply creates")
    options = parser.parse_args()
    print("| | Plumb | OpenTofu | Ratio |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        previews(options.plumb.resolve(), Path(scratch), options.rounds)
        applies(options.plumb.resolve(), Path(scratch), options.rounds, options.resources)


if __name__ == "__main__":
    main()
