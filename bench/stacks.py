"""Many stacks: one run beside a loop over them, and the check for users in a backend full of others."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from harness import Engine, Plan, Project, Sample, project
from report import Results
from servers import slow_s3

RESOURCES = 50
MEMORY_POLL_SECONDS = 0.2
PLAIN = {"Pulumi.yaml": "name: app\nruntime: yaml\n"}


def program(index: int) -> str:
    """Stack 0 is the root of a binary tree, and every other reads its parent."""
    upstream = f'pulumi.StackReference("organization/p{(index - 1) // 2}/dev").require_output("root")'
    return f"""
import pulumi
from lab import thing

root = thing("root", needs={upstream if index else None})
for i in range({RESOURCES - 1}):
    thing(f"t{{i}}", needs=root.id, value="v" * 200)
pulumi.export("root", root.id)
"""


def kilobytes_below(pid: int) -> int:
    """The proportional set size of a process's descendants, in which shared pages count once."""
    total = 0
    # Processes and threads end while they are looked at.
    with suppress(OSError, IndexError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError, IndexError):
                for child in (task / "children").read_text().split():
                    rollup = Path(f"/proc/{child}/smaps_rollup").read_text()
                    total += int(rollup.split("Pss:")[1].split()[0]) + kilobytes_below(int(child))
    return total


def in_turn(app: Project, commands: list[str]) -> Sample:
    """Runs the commands. The memory is the peak of all processes together: engine, programs and providers."""
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(MEMORY_POLL_SECONDS):
            peak[0] = max(peak[0], kilobytes_below(os.getpid()))

    threading.Thread(target=watch, daemon=True).start()
    samples = [app.run(command) for command in commands]
    done.set()
    return Sample(sum(own.wall for own in samples), sum(own.cpu for own in samples), peak[0] / 1024)


def up(engine: Engine, names: list[str], flags: str) -> list[str]:
    if engine.is_pulumi:
        return [f"up --yes --stack dev --cwd {name} {flags}" for name in names]
    return [f"up --yes --stack dev --all --except app {flags}"]


def measure(plan: Plan, results: Results) -> None:
    """`plan.size` Python stacks. Pulumi takes them one by one, each after the one that it reads."""
    names = [f"p{index}" for index in range(plan.size)]
    for engine in plan.turns():
        with project(engine, PLAIN, start="version") as app:
            for index, name in enumerate(names):
                (app.folder / name).mkdir()
                shutil.copy(app.folder / "lab.py", app.folder / name)
                files = {"Pulumi.yaml": f"name: {name}\nruntime: python\n", "__main__.py": program(index)}
                app.write({f"{name}/{file}": text for file, text in files.items()})
                app.run(f"stack init dev --cwd {name}")
            results.add("create", engine.label, in_turn(app, up(engine, names, "--skip-preview")))
            results.add("no-op up", engine.label, in_turn(app, up(engine, names, "--expect-no-changes")))


def upload_others(app: Project, count: int) -> None:
    """Puts `count` copies of the stack into its bucket, each as another project's and with ids of its own."""
    export = [str(app.engine.binary), "stack", "export"]
    deployment = json.loads(subprocess.check_output(export, cwd=app.folder, env=app.env))["deployment"]
    state = json.dumps({"version": 3, "checkpoint": {"latest": deployment}})
    url = urlsplit(app.env["PULUMI_BACKEND_URL"])
    stacks = f"http://{parse_qs(url.query)['endpoint'][0]}/{url.netloc}{url.path}/.pulumi/stacks"
    user = f"{app.env['AWS_ACCESS_KEY_ID']}:{app.env['AWS_SECRET_ACCESS_KEY']}"
    curl = [
        "curl",
        "-sSfZ",
        "--no-progress-meter",
        "--noproxy",
        "*",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "--user",
        user,
    ]
    curl += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    for index in range(count):
        copy = app.folder / f"other{index}.json"
        copy.write_text(state.replace("::app::", f"::other{index}::").replace("own-", f"other{index}-"))
        curl += ["-T", str(copy), f"{stacks}/other{index}/dev.json"]
    subprocess.run(curl, check=True)


def measure_check(plan: Plan, results: Results) -> None:
    """The preview of a destroy, on S3 with 50 ms of latency and `plan.size` other stacks."""
    pets = (f"  r{i}: {{type: random:RandomPet, properties: {{prefix: own}}}}\n" for i in range(RESOURCES))
    files = {"Pulumi.yaml": f"{PLAIN['Pulumi.yaml']}resources:\n{''.join(pets)}"}
    with slow_s3() as new_backend, project(plan.plumb, files, new_backend()) as app:
        app.run("up --yes --skip-preview")
        upload_others(app, plan.size)
        for _ in range(plan.samples):
            shutil.rmtree(Path(app.env["HOME"], ".pulumi/plumb/stacks"), ignore_errors=True)
            for column, level in [("check off", "off"), ("first time", "on"), ("warm", "on")]:
                app.run(f"config set plumb:otherStacks {level}")
                results.add("destroy --preview-only", column, app.run("destroy --preview-only"))
