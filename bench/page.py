#!/usr/bin/env python3
"""Writes the saved results into the documents, between `<!-- CASE -->` and `<!-- end -->`, and draws the chart."""

import re
from pathlib import Path

import chart
from catalog import CASES
from harness import CHECKOUT
from report import Results, figure, markdown

RESULTS = CHECKOUT / "bench/results"
NOT_MEASURED = "Not measured."

# A title, in which `size` is the case's, and the case and row that it shows.
HEADLINES = [
    ("No-op `up`, {size}, TypeScript", "small", "No-op `up`, TypeScript"),
    ("No-op `up`, {size}, Python", "large", "No-op `up`"),
    ("Create {size}", "large", "Create"),
    ("Destroy {size}", "large", "Destroy"),
    ("Create {size}, at 200 ms a call", "slow", "Create"),
]


def section(name: str, results: Results) -> str:
    if not results.samples:
        return NOT_MEASURED
    counts = sorted({len(samples) for samples in results.samples.values()})
    samples = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    tables = (results.table(quantity, ratios=CASES[name].ratios) for quantity in CASES[name].quantities)
    return "\n\n".join([f"Size: {results.setting['size']}. Samples for each figure: {samples}.", *tables])


def headlines(saved: dict[str, Results]) -> list[chart.Group]:
    """Plumb beside Pulumi as it ships."""
    groups = []
    for title, name, row in HEADLINES:
        results = saved[name]
        engines = [column for column in results.columns() if re.fullmatch(r"Plumb|Pulumi [^,]*", column)]
        bars = {engine: seconds for engine in engines if (seconds := results.median(row, engine))}
        if len(bars) == 2:
            groups.append(chart.Group(title.format(**results.setting), bars))
    return groups


def headline_table(groups: list[chart.Group]) -> str:
    def row(group: chart.Group) -> list[str]:
        plumb, pulumi = group.bars.values()
        return [group.title, figure(plumb), f"{figure(pulumi)}, **{pulumi / plumb:.1f}x**"]

    return markdown(["Wall time, s", *groups[0].bars], map(row, groups)) if groups else NOT_MEASURED


def setting(saved: dict[str, Results]) -> str:
    settings = {(one.setting["machine"], one.setting["software"]) for one in saved.values() if one.samples}
    if len(settings) > 1:
        raise SystemExit(
            f"the page is of one machine, but {RESULTS} has results of several: remove the old ones"
        )
    return (
        "".join(f"Measured on {machine}, with {software}." for machine, software in settings) or NOT_MEASURED
    )


def replace_blocks(document: Path, blocks: dict[str, str]) -> None:
    def block(found: re.Match[str]) -> str:
        return f"<!-- {found[1]} -->\n{blocks[found[1]]}\n<!-- end -->"

    document.write_text(re.sub(r"(?s)<!-- (\w+) -->\n.*?<!-- end -->", block, document.read_text()))


def fill() -> None:
    saved = {name: Results.load(RESULTS / f"{name}.jsonl") for name in CASES}
    groups = headlines(saved)
    blocks = {name: section(name, results) for name, results in saved.items()}
    blocks |= {"setting": setting(saved), "headline": headline_table(groups), "chart": NOT_MEASURED}
    if groups:
        (CHECKOUT / "docs/performance.svg").write_text(chart.draw(groups))
        blocks["chart"] = "![Wall time of Plumb and of Pulumi, from the tables below](performance.svg)"
    for document in ("docs/performance.md", "README.md"):
        replace_blocks(CHECKOUT / document, blocks)


if __name__ == "__main__":
    fill()
