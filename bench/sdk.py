#!/usr/bin/env python3
"""Times Rust programs beside their TypeScript twins after a one-line edit, and the generation of the AWS SDK.

bench/sdk.py PLUMB [--runs N] [guestbook] [uploads] [generation]
"""

import argparse
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import CHECKOUT, Engine, Project, Sample, project, tools
from report import Results
from servers import cluster, moto

# Each language's source file, the text that its last statement starts with, and a statement to put before that.
EDITS = {
    "Rust": ("src/main.rs", "    Ok(())", '    std::fs::write("declared", "{}")?;\n'),
    "TypeScript": ("index.ts", "export ", 'require("fs").writeFileSync("declared", "{}");\n'),
}


def aws_mirror() -> dict[str, str]:
    return {"PLUMB_TERRAFORM_MIRROR": str(tools("terraform-aws") / "plugins")}


@contextmanager
def installed(plumb: Engine, example: str, language: str, env: dict[str, str]) -> Iterator[Project]:
    """One half of an example, built once. Its npm packages come from a tool set."""
    source = CHECKOUT / "examples/rust-and-typescript" / example / language.lower()
    rust = {
        name: os.environ.get(name, str(Path.home() / usual))
        for name, usual in (("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"))
    }
    with project(plumb, {"Pulumi.yaml": (source / "Pulumi.yaml").read_text()}, {**rust, **env}) as app:
        shutil.copytree(source, app.folder, dirs_exist_ok=True)
        shutil.copy(CHECKOUT / "Cargo.lock", app.folder)
        (app.provider.parent / "npm").symlink_to("/bin/true")
        app.run("install")
        (app.folder.parent / "node_modules").symlink_to(tools("kubernetes-sdk") / "node_modules")
        (app.folder / "node_modules").mkdir()
        (app.folder / "node_modules/@pulumi").symlink_to(app.folder / "sdks")
        app.run("config set --secret password example")
        app.run("preview")
        yield app


def edit_and_preview(plumb: Engine, example: str, env: dict[str, str], runs: int, results: Results) -> None:
    for language, (file, last, statement) in EDITS.items():
        with installed(plumb, example, language, env) as app:
            original = (app.folder / file).read_text()
            for run in range(runs):
                app.write({file: original.replace(last, statement.format(run) + last, 1)})
                began = time.time()
                whole = app.run("preview")
                declared = (app.folder / "declared").stat().st_mtime - began
                results.add(f"{example}: until its resources are declared", language, Sample(declared, 0, 0))
                results.add(f"{example}: the whole preview", language, whole)


def generation(plumb: Engine, runs: int) -> None:
    results = Results()
    with project(plumb, {"Pulumi.yaml": "name: app\nruntime: yaml\n"}, aws_mirror()) as app:
        command = [
            str(plumb.binary),
            "package",
            "get-schema",
            "terraform-provider",
            "registry.terraform.io/hashicorp/aws",
        ]
        app.write({"aws.json": subprocess.check_output(command, cwd=app.folder, env=app.env, text=True)})
        for language in ("rust", "python", "nodejs"):
            for _ in range(runs):
                results.add(language, "Plumb", app.run(f"package gen-sdk aws.json --language {language}"))
                shutil.rmtree(app.folder / "sdk")
    results.print("Generating the AWS SDK", ["wall", "megabytes"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plumb", type=Path)
    parser.add_argument("parts", nargs="*", default=["guestbook", "uploads", "generation"])
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_intermixed_args()
    plumb, results = Engine("Plumb", arguments.plumb.resolve()), Results()
    for example, service in (("guestbook", cluster), ("uploads", moto)):
        if example in arguments.parts:
            with service() as env:
                edit_and_preview(plumb, example, env | aws_mirror(), arguments.runs, results)
    if results.samples:
        results.print("`plumb preview` after a one-line edit", ["wall"])
    if "generation" in arguments.parts:
        generation(plumb, arguments.runs)


if __name__ == "__main__":
    main()
