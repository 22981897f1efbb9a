#!/usr/bin/env python3
"""Measures Plumb beside Pulumi, and prints Markdown tables. It needs Linux. docs/performance.md has the method."""

import argparse
import json
import os
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import programs
from harness import Engine, Sample, project, tools
from report import Results, figure, print_table, spread
from servers import pulumi_cloud, slow_s3

CREATE = "up --yes --skip-preview"
UP = "up --yes"
REFRESH = "refresh --yes --skip-preview"
DESTROY = "destroy --yes --skip-preview"


@dataclass(frozen=True)
class Plan:
    plumb: Engine
    pulumis: list[Engine]
    modes: list[str]
    resources: int
    sizes: list[int]
    shapes: list[str]
    repeats: int

    def turns(self) -> list[Engine]:
        """Engines take turns, so that a slow spell of the machine falls on all. One that takes minutes has one."""
        durable = self.pulumis if "durable" in self.modes else []
        unsafe = [pulumi.without_checkpoints() for pulumi in self.pulumis if "off" in self.modes]
        return [self.plumb, *durable, *unsafe, *[self.plumb, *unsafe] * (self.repeats - 1)]


def life(engine: Engine, count: int, env: Mapping[str, str] | None = None) -> Iterator[tuple[str, Sample]]:
    """One Python stack, from its creation to its end."""
    with project(engine, programs.python_stack(count, "a"), env) as app:
        yield "create", app.run(CREATE)
        app.expect(programs.THING, programs.things_in(count))
        yield "preview", app.run("preview")
        yield "no-op up", app.run(f"{UP} --expect-no-changes")
        app.write(programs.python_stack(count, "b"))
        yield "change one", app.run(UP)
        yield "refresh", app.run(REFRESH)
        yield "destroy", app.run(DESTROY)
        app.expect(programs.THING, 0)


def compare(plan: Plan, title: str, backend: Callable[[Engine], Mapping[str, str]]) -> None:
    results = Results()
    for engine in plan.turns():
        for phase, sample in life(engine, plan.resources, backend(engine)):
            results.add(phase, engine.label, sample)
    results.print(f"{plan.resources:,} resources, Python, {title}")


def table(plan: Plan) -> None:
    compare(plan, "file backend", lambda _: {})


def s3(plan: Plan) -> None:
    with slow_s3() as new_backend:
        compare(plan, "S3 with 50 ms of latency", lambda _: new_backend())


def service(plan: Plan) -> None:
    """Pulumi 3.125 does not take the journal, so it has the same work in both tables."""
    with ExitStack() as servers:
        title = "the stand-in for Pulumi Cloud"
        compare(
            plan, f"{title}, journal offered", lambda _: servers.enter_context(pulumi_cloud(journal=True))
        )
        compare(
            plan, f"{title}, checkpoints only", lambda _: servers.enter_context(pulumi_cloud(journal=False))
        )


# By phase: each run of the engine in it, as whether the program runs and what the provider is asked.
RUNS = {
    "create": [(True, "create")],
    "preview": [(True, "same")],
    "no-op up": [(True, "same")] * 2,
    "refresh": [(False, "read")],
    "destroy": [(False, "delete")],
}


def limit(plan: Plan) -> None:
    cores = len(os.sched_getaffinity(0))
    results = Results()
    parts: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for _ in range(plan.repeats):
        with project(plan.plumb, programs.python_stack(plan.resources, "a")) as app:
            command = [
                tools("python") / "bin/python",
                Path(__file__).resolve().with_name("limit.py"),
                app.provider,
            ]
            for part, times in json.loads(
                subprocess.check_output(command, cwd=app.folder, env=app.env)
            ).items():
                parts[part].append(times)
        for phase, sample in life(plan.plumb, plan.resources):
            results.add(phase, "Plumb", sample)

    def least(runs_program: bool, calls: str, repeat: int) -> float:
        """The two can overlap, as far as the cores go."""
        walls, cpus = zip(
            *(parts[part][repeat] for part in [calls] + ["program"] * runs_program), strict=True
        )
        return float(max(*walls, sum(cpus) / cores))

    def row(phase: str) -> list[str]:
        limits = [sum(least(*run, repeat) for run in RUNS[phase]) for repeat in range(plan.repeats)]
        walls = results.values(phase, "Plumb", "wall")
        return [
            phase,
            spread(limits),
            spread(walls),
            figure(statistics.median(walls) / statistics.median(limits)),
        ]

    alone = ([part, *map(spread, zip(*times, strict=True))] for part, times in parts.items())
    print_table(
        "The program alone, and the provider alone by kind of call, s", ["", "wall time", "CPU"], alone
    )
    print_table(f"The limit on {cores} cores: wall time, s", ["", "limit", "Plumb", "ratio"], map(row, RUNS))


def grow(plumb: Engine, shape: str, size: int) -> Iterator[tuple[str, Sample]]:
    with project(plumb, programs.yaml_stack(shape, size)) as app:
        yield "create", app.run(CREATE)
        app.expect(programs.RANDOM_ID, size)
        yield "preview", app.run("preview --expect-no-changes")
        yield "refresh", app.run(REFRESH)
        app.run("config set round second")
        yield (
            "target one",
            app.run(f"{CREATE} --target urn:pulumi:dev::app::{programs.RANDOM_ID}::r{size - 1}"),
        )
        yield "replace all", app.run(CREATE)
        yield "destroy", app.run(DESTROY)
        app.expect(programs.RANDOM_ID, 0)


def growth(plan: Plan) -> None:
    results = Results()
    for shape in plan.shapes:
        for size in plan.sizes * plan.repeats:
            for phase, sample in grow(plan.plumb, shape, size):
                results.add(f"{shape}, {phase}", f"{size:,}", sample)
    results.print("Growth, YAML", to_previous=True)


def startup(plan: Plan) -> None:
    results = Results()
    for engine in [plan.plumb, *plan.pulumis]:
        for language, (runtime, files) in programs.TEN.items():
            if not engine.can_run(runtime):
                continue
            with project(engine, files) as app:
                if runtime == "nodejs":
                    (app.folder / "node_modules").symlink_to(tools("node") / "node_modules")
                app.run(CREATE)
                for _ in range(plan.repeats):
                    results.add(f"no-op up, {language}", engine.label, app.run(f"{UP} --expect-no-changes"))
                    if runtime == "python":
                        results.add("stack output", engine.label, app.run("stack output name"))
    results.print("Ten resources", ["wall", "cpu"])


GUARDS = ["pendingCreates", "sharedIds", "unknownFields", "twoOwners", "unkeptInputs", "stringifiedOutputs"]
# The difference is small beside the noise of one sample.
GUARD_SAMPLES_PER_REPEAT = 5


def guards(plan: Plan) -> None:
    results = Results()
    with project(plan.plumb, programs.python_stack(plan.resources, "a")) as app:
        app.run(CREATE)
        for level in ["off", "on"] * plan.repeats * GUARD_SAMPLES_PER_REPEAT:
            app.run("config set-all " + " ".join(f"--plaintext plumb:{guard}={level}" for guard in GUARDS))
            results.add("no-op up", f"guards {level}", app.run(f"{UP} --expect-no-changes"))
    results.print(f"{plan.resources:,} resources, Python", ["wall", "cpu"])


CASES = {case.__name__: case for case in (table, limit, growth, startup, s3, service, guards)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("plumb", type=Path, help="a release build of plumb")
    add("--cases", nargs="+", choices=CASES, default=list(CASES), help="what to measure")
    add("--pulumi", type=Path, help="another pulumi binary, with its language hosts beside it")
    add(
        "--modes",
        nargs="*",
        choices=["durable", "off"],
        default=["durable", "off"],
        help="Pulumi's checkpoints",
    )
    add(
        "--resources",
        type=int,
        default=1000,
        help="the stack's size for table, limit, s3, service and guards",
    )
    add("--sizes", type=int, nargs="+", default=[1000, 10_000, 100_000], help="the sizes for growth")
    add(
        "--shapes",
        nargs="+",
        choices=programs.SHAPES,
        default=list(programs.SHAPES),
        help="the graphs for growth",
    )
    add("--repeats", type=int, default=3, help="how often each figure is measured")
    given = parser.parse_args()
    binaries = [tools("pulumi") / "bin/pulumi", *([given.pulumi.absolute()] if given.pulumi else [])]
    plumb, pulumis = Engine("Plumb", given.plumb.absolute()), [Engine.pulumi(binary) for binary in binaries]
    plan = Plan(plumb, pulumis, given.modes, given.resources, given.sizes, given.shapes, given.repeats)
    for case in given.cases:
        CASES[case](plan)


if __name__ == "__main__":
    main()
