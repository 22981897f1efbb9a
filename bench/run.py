#!/usr/bin/env python3
"""Measures Plumb beside Pulumi, and writes the results into docs/performance.md, which has the method. It needs Linux."""

import argparse
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import page
import programs
from catalog import CASES
from harness import Engine, Plan, tools
from report import Results


def machine() -> str:
    processor = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", processor)
    has_sha = re.search(r"\b(sha_ni|sha2)\b", processor)
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine} "
        f"{'with' if has_sha else 'without'} SHA instructions, and {gigabytes:.0f} GB of memory"
    )


def software(plumb: Engine, pulumi: Engine) -> str:
    def version(*command: str | Path) -> str:
        return subprocess.check_output(command, text=True).split()[-1].removeprefix("v")

    return (
        f"Plumb {version(plumb.binary, '--version')}, {pulumi.label}, Node {version('node', '--version')} "
        f"and Python {version(tools('python') / 'bin/python', '--version')}"
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("plumb", type=Path, help="a release build of plumb")
    add("cases", nargs="*", metavar="case", help=f"any of {', '.join(CASES)}; all by default")
    add("--pulumi", type=Path, required=True, help="a pulumi binary, with its language hosts beside it")
    add("--samples", type=int, help="how often each figure is measured; each case has its own default")
    add("--peer-samples", type=int, default=1, help="the same for Pulumi, where it takes minutes")
    add(
        "--peers", nargs="*", choices=["pulumi", "unsafe"], help="Pulumi as it ships, and without checkpoints"
    )
    add("--size", type=int, help="in place of the case's own size")
    add("--shapes", nargs="+", choices=programs.SHAPES, default=list(programs.SHAPES), help="for growth")
    add("--results", type=Path, default=page.RESULTS, help="another folder, which leaves the page as it is")
    given = parser.parse_intermixed_args()
    if unknown := [name for name in given.cases if name not in CASES]:
        parser.error(f"there is no case `{unknown[0]}`: choose from {', '.join(CASES)}")
    return given


def main() -> None:
    given = arguments()
    plumb, pulumi = Engine("Plumb", given.plumb.absolute()), Engine.pulumi(given.pulumi.absolute())
    peers = {"pulumi": pulumi, "unsafe": pulumi.without_checkpoints()}
    setting = {"machine": machine(), "software": software(plumb, pulumi)}
    failed = []
    for name in given.cases or CASES:
        case, began = CASES[name], time.monotonic()
        chosen = [peers[peer] for peer in (case.peers if given.peers is None else given.peers)]
        size, samples = given.size or case.size, given.samples or case.samples
        results = Results(given.results / f"{name}.jsonl", {**setting, "size": f"{size:,} {case.unit}"})
        try:
            case.measure(Plan(plumb, chosen, size, samples, given.peer_samples, given.shapes), results)
        except (SystemExit, subprocess.CalledProcessError) as failure:
            print(f"{name}: {failure}", file=sys.stderr)
            failed.append(name)
        print(
            f"\n### {name}, in {time.monotonic() - began:.0f} s\n\n{page.section(name, results)}", flush=True
        )
        if given.results == page.RESULTS:
            page.fill()
    if failed:
        sys.exit(f"these cases did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
