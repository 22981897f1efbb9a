"""What is measured. docs/performance.md says why, and how."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import programs
import servers
from harness import Engine, Plan, Project, Sample, measure, project, tools
from report import Results

CREATE = "up --yes --skip-preview"
NO_OP = "up --yes --expect-no-changes"
REFRESH = "refresh --yes --skip-preview"
DESTROY = "destroy --yes --skip-preview"


@contextmanager
def ten_resources(engine: Engine, language: str) -> Iterator[Project]:
    with project(engine, programs.TEN[language][1]) as app:
        if language == "TypeScript":
            app.link_packages("kubernetes-sdk")
        app.run(CREATE)
        app.expect(programs.THING, 10)
        yield app


def small(plan: Plan, results: Results) -> None:
    unpatched = plan.plumb.without_patches()
    engines = [plan.plumb, unpatched, *plan.peers]
    for language, (runtime, files) in programs.TEN.items():
        fit = [one for one in engines if one.can_run(runtime) and (runtime, one) != ("yaml", unpatched)]
        with ExitStack() as projects:
            apps = [projects.enter_context(ten_resources(one, language)) for one in fit]
            for app in apps * plan.samples:
                results.add(f"No-op `up`, {language}", app.engine.label, app.run(NO_OP))
                if language == "Python" and app.engine != unpatched:
                    results.add("`stack output`", app.engine.label, app.run("stack output name"))
            if language != "TypeScript":
                continue
            for _ in range(plan.samples):
                load = measure(["node", "--eval", programs.LOAD_THE_SDKS], apps[0].folder, apps[0].env)
                results.add("No-op `up`, TypeScript", "One load of the SDKs", load)
            for edit, app in enumerate([apps[0], *apps[2:]] * min(plan.samples, 2)):
                app.write({"index.ts": f"{files['index.ts']}// Edit {edit}\n"})
                results.add("`up` after an edit, TypeScript", app.engine.label, app.run(NO_OP))


def life(
    engine: Engine, count: int, env: Mapping[str, str] | None = None, options: str = ""
) -> Iterator[tuple[str, Sample]]:
    """One Python stack, from its creation to its end."""
    with project(engine, programs.python_stack(count, "a"), env) as app:
        yield "Create", app.run(f"{CREATE} {options}")
        app.expect(programs.THING, programs.things_in(count))
        yield "Preview", app.run(f"preview {options}")
        yield "No-op `up`", app.run(f"{NO_OP} {options}")
        app.write(programs.python_stack(count, "b"))
        yield "Change one", app.run(f"up --yes {options}")
        yield "Refresh", app.run(f"{REFRESH} {options}")
        yield "Destroy", app.run(f"{DESTROY} {options}")
        app.expect(programs.THING, 0)


def compare(plan: Plan, results: Results, env: Callable[[], Mapping[str, str]], options: str = "") -> None:
    for engine in plan.turns():
        for phase, sample in life(engine, plan.size, env(), options):
            results.add(phase, engine.label, sample)


def large(plan: Plan, results: Results) -> None:
    compare(plan, results, dict)


def slow(plan: Plan, results: Results) -> None:
    """The engines' own defaults for `--parallel` differ, and would decide this case."""
    compare(plan, results, lambda: {"LAB_SECONDS_A_CALL": "0.2"}, "--parallel 32")


def s3(plan: Plan, results: Results) -> None:
    with servers.slow_s3() as new_backend:
        compare(plan, results, new_backend)


def on_service(plan: Plan, results: Results, *, journal: bool) -> None:
    with ExitStack() as running:
        compare(plan, results, lambda: running.enter_context(servers.pulumi_cloud(journal)))


def service(plan: Plan, results: Results) -> None:
    on_service(plan, results, journal=True)


def checkpoints(plan: Plan, results: Results) -> None:
    on_service(plan, results, journal=False)


def schema(plan: Plan, results: Results) -> None:
    with project(plan.plumb, programs.TEN["Python"][1]) as app:
        file = app.folder.parent / "schema.json"
        file.write_text(programs.padding_for_a_schema(plan.size))
        app.env["LAB_MORE_SCHEMA"] = str(file)
        app.run("preview")
        for _ in range(plan.samples):
            shutil.rmtree(Path(app.env["HOME"]) / ".pulumi/plumb/schemas")
            first = app.run("preview")
            results.add("Preview", "Later", app.run("preview"))
            results.add("Preview", "First", first)


def growth(plan: Plan, results: Results) -> None:
    for shape in plan.shapes:
        for size in [plan.size // 10, plan.size] * plan.samples:
            with project(plan.plumb, programs.yaml_stack(shape, size)) as app:
                row, last = f"`{shape}`, {size:,}", f"urn:pulumi:dev::app::{programs.RANDOM_ID}::r{size - 1}"
                results.add(row, "Create", app.run(CREATE))
                app.expect(programs.RANDOM_ID, size)
                results.add(row, "Preview", app.run("preview --expect-no-changes"))
                results.add(row, "Refresh", app.run(REFRESH))
                app.run("config set round second")
                results.add(row, "Target one", app.run(f"{CREATE} --target {last}"))
                results.add(row, "Replace all", app.run(CREATE))
                results.add(row, "Destroy", app.run(DESTROY))
                app.expect(programs.RANDOM_ID, 0)


def huge(plan: Plan, results: Results) -> None:
    growth(replace(plan, shapes=["wide"]), results)


# By phase: each run of the engine in it, as whether the program runs and what the provider is asked.
RUNS = {
    "Create": [(True, "create")],
    "Preview": [(True, "same")],
    "No-op `up`": [(True, "same")] * 2,
    "Refresh": [(False, "read")],
    "Destroy": [(False, "delete")],
}


def limit(plan: Plan, results: Results) -> None:
    def least(parts: list[list[float]]) -> float:
        """The program and the provider can overlap, as far as the cores go."""
        walls, cpus = zip(*parts, strict=True)
        return float(max(*walls, sum(cpus) / len(os.sched_getaffinity(0))))

    for _ in range(plan.samples):
        with project(plan.plumb, programs.python_stack(plan.size, "a")) as app:
            command = [
                tools("python") / "bin/python",
                Path(__file__).resolve().with_name("limit.py"),
                app.provider,
            ]
            alone = json.loads(subprocess.check_output(command, cwd=app.folder, env=app.env))
        for phase, runs in RUNS.items():
            seconds = sum(
                least([alone[calls]] + [alone["program"]] * runs_program) for runs_program, calls in runs
            )
            results.add(phase, "No engine", Sample(seconds, 0, 0))
        for phase, sample in life(plan.plumb, plan.size):
            if phase in RUNS:
                results.add(phase, plan.plumb.label, sample)


GUARDS = [
    "changedSettings",
    "hiddenInputs",
    "otherStacks",
    "pendingCreates",
    "secretIds",
    "sharedIds",
    "stringifiedOutputs",
    "twoOwners",
    "unkeptInputs",
    "unknownFields",
]


def guards(plan: Plan, results: Results) -> None:
    with project(plan.plumb, programs.python_stack(plan.size, "a")) as app:
        app.run(CREATE)
        for level in ["off", "on"] * plan.samples:
            app.run("config set-all " + " ".join(f"--plaintext plumb:{guard}={level}" for guard in GUARDS))
            results.add("No-op `up`", f"Guards {level}", app.run(NO_OP))
