#!/usr/bin/env python3
"""Installs the outside tools that tests and benchmarks run against, and prints their folders.

    scripts/tools.py [SET ...]

A set is a file in tests/tools with one pinned package a line: SET.pip becomes a virtual environment,
SET.npm a folder with node_modules, SET.gomod one of Go programs, and SET.conda a prefix of conda-forge
packages. With no argument, every set outside tests/tools/extra is installed. Sets go to
$PLUMB_TEST_TOOLS, or to .tools in the checkout, and are installed again when their file changes.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SETS = ROOT / "tests" / "tools"
TOOLS = Path(os.environ.get("PLUMB_TEST_TOOLS", ROOT / ".tools"))

SOLVE_AND_INSTALL = """
import asyncio, os, sys, rattler
async def main():
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=machine)
    await rattler.install(records, sys.argv[1], show_progress=False)
asyncio.run(main())
os._exit(0)  # Its worker threads can crash an orderly shutdown.
"""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def fill(folder: Path, kind: str, packages: list[str]) -> None:
    if kind == ".pip":
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check", *packages)
    elif kind == ".npm":
        folder.mkdir()
        run("npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder, *packages)
    elif kind == ".gomod":
        # Without optimisation or debug information it compiles sooner, and no test can tell.
        quickly = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"]
        run("env", f"GOBIN={folder / 'bin'}", "CGO_ENABLED=0", "go", "install", *quickly, *packages)
    else:
        run(install("rattler") / "bin" / "python", "-c", SOLVE_AND_INSTALL, folder, *packages)


def install(name: str) -> Path:
    manifest = next(SETS.rglob(f"{name}.*"), None)
    if manifest is None:
        sys.exit(f"no tool set is named {name}: see {SETS}")
    lines = (line.partition("#")[0].strip() for line in manifest.read_text().splitlines())
    packages = [line for line in lines if line]
    folder, stamp = TOOLS / name, TOOLS / name / ".installed"
    TOOLS.mkdir(parents=True, exist_ok=True)
    with open(TOOLS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text().splitlines() != packages:
            print(f"installing {name}: {' '.join(packages)}", file=sys.stderr)
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder, manifest.suffix, packages)
            stamp.write_text("\n".join(packages))
    return folder


if __name__ == "__main__":
    for wanted in sys.argv[1:] or sorted(path.stem for path in SETS.iterdir() if path.is_file()):
        print(install(wanted))
