"""Samples, the files that keep them, and the Markdown tables that they make."""

import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from harness import Sample

UNITS = {"wall": "Wall time, s", "cpu": "Engine CPU, s", "megabytes": "Engine memory, MB"}


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def spread(values: Sequence[float]) -> str:
    """The median, with the least and the greatest if there are several."""
    if len(values) < 2:
        return figure(values[0]) if values else ""
    return f"{figure(statistics.median(values))} ({figure(min(values))}–{figure(max(values))})"


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows))


class Results:
    """Samples by row and column, in the order in which they came. With a `file`, each is saved at once."""

    def __init__(self, file: Path | None = None, setting: dict[str, str] | None = None) -> None:
        self.file, self.setting = file, setting or {}
        self.samples: dict[tuple[str, str], list[Sample]] = defaultdict(list)

    @staticmethod
    def load(file: Path) -> "Results":
        """What the file holds, which is nothing if there is none."""
        results = Results(file)
        for line in file.read_text().splitlines() if file.exists() else []:
            record = json.loads(line)
            if "row" in record:
                results.samples[record.pop("row"), record.pop("column")].append(Sample(**record))
            else:
                results.setting = record
        return results

    def add(self, row: str, column: str, sample: Sample) -> None:
        if self.file:
            if not self.samples:
                self.file.parent.mkdir(parents=True, exist_ok=True)
                self.file.write_text(json.dumps(self.setting) + "\n")
            figures = {name: round(value, 3) for name, value in asdict(sample).items()}
            with self.file.open("a") as lines:
                print(json.dumps({"row": row, "column": column, **figures}), file=lines)
        self.samples[row, column].append(sample)
        print(f"{column}, {row}: {sample.wall:.2f} s, {sample.cpu:.2f} s CPU", file=sys.stderr, flush=True)

    def rows(self) -> list[str]:
        return list(dict.fromkeys(row for row, _ in self.samples))

    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for _, column in self.samples))

    def values(self, row: str, column: str, quantity: str = "wall") -> list[float]:
        return [getattr(sample, quantity) for sample in self.samples.get((row, column), [])]

    def median(self, row: str, column: str, quantity: str = "wall") -> float | None:
        values = self.values(row, column, quantity)
        return statistics.median(values) if values else None

    def table(self, quantity: str, *, ratios: bool = True) -> str:
        """With `ratios`, each column after the first also gets its ratio to the first."""
        first, *others = self.columns()

        def cell(row: str, column: str) -> str:
            own, base = self.median(row, column, quantity), self.median(row, first, quantity)
            ratio = f", **{own / base:.2f}x**" if ratios and own and base and column != first else ""
            return spread(self.values(row, column, quantity)) + ratio

        body = ([row, *(cell(row, column) for column in [first, *others])] for row in self.rows())
        return markdown([UNITS[quantity], first, *others], body)

    def print(self, title: str, quantities: Iterable[str] = UNITS) -> None:
        print(f"\n### {title}", *map(self.table, quantities), sep="\n\n", flush=True)
