"""Samples, and the Markdown tables that they make."""

import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

from harness import Sample

UNITS = {"wall": "wall time, s", "cpu": "engine CPU, s", "megabytes": "engine memory, MB"}


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def spread(values: Sequence[float]) -> str:
    """The median, with the least and the greatest if there are several."""
    if len(values) < 2:
        return figure(values[0]) if values else "not run"
    return f"{figure(statistics.median(values))} ({figure(min(values))}–{figure(max(values))})"


def print_table(title: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n")
    for cells in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(cells)} |", flush=True)


class Results:
    """Samples by row and column, in the order in which they came."""

    def __init__(self) -> None:
        self.samples: dict[tuple[str, str], list[Sample]] = defaultdict(list)

    def add(self, row: str, column: str, sample: Sample) -> None:
        self.samples[row, column].append(sample)
        print(f"{column}, {row}: {sample.wall:.2f} s, {sample.cpu:.2f} s CPU", file=sys.stderr, flush=True)

    def values(self, row: str, column: str, quantity: str) -> list[float]:
        return [getattr(sample, quantity) for sample in self.samples.get((row, column), [])]

    def print(self, title: str, quantities: Iterable[str] = UNITS, *, to_previous: bool = False) -> None:
        """Each column after the first also gets its ratio to the first, or to the one before it."""
        rows, columns = (list(dict.fromkeys(names)) for names in zip(*self.samples, strict=True))

        def cell(row: str, index: int, quantity: str) -> str:
            values = self.values(row, columns[index], quantity)
            base = self.values(row, columns[index - 1 if to_previous else 0], quantity)
            if index == 0 or not values or not base or statistics.median(base) == 0:
                return spread(values)
            return f"{spread(values)}, **{statistics.median(values) / statistics.median(base):.1f}x**"

        for quantity in quantities:
            body = ([row, *(cell(row, index, quantity) for index in range(len(columns)))] for row in rows)
            print_table(f"{title}: {UNITS[quantity]}", ["", *columns], body)
