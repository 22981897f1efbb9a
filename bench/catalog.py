"""Every case, the most telling first, with what it runs by default and how its results are shown."""

from collections.abc import Callable
from dataclasses import dataclass

import cases
import kubernetes
import stacks
from harness import Plan
from report import Results


@dataclass(frozen=True)
class Case:
    measure: Callable[[Plan, Results], None]
    size: int
    # What the size counts.
    unit: str
    samples: int = 3
    peers: tuple[str, ...] = ("pulumi",)
    quantities: tuple[str, ...] = ("wall",)
    ratios: bool = True


CASES = {
    "small": Case(cases.small, 10, "resources", samples=5),
    "large": Case(
        cases.large, 1000, "resources", peers=("pulumi", "unsafe"), quantities=("wall", "cpu", "megabytes")
    ),
    "kubernetes": Case(kubernetes.configmaps, 500, "ConfigMaps", peers=()),
    "slow": Case(cases.slow, 200, "resources"),
    "stacks": Case(stacks.measure, 20, "stacks", samples=1, quantities=("wall", "megabytes")),
    "service": Case(cases.service, 200, "resources"),
    "schema": Case(cases.schema, 55, "MB of schema", peers=(), quantities=("wall", "megabytes")),
    "s3": Case(cases.s3, 50, "resources"),
    "limit": Case(cases.limit, 1000, "resources", samples=2, peers=()),
    "growth": Case(
        cases.growth, 10_000, "resources at most", 1, (), quantities=("cpu", "megabytes"), ratios=False
    ),
    "guards": Case(cases.guards, 1000, "resources", samples=4, peers=(), quantities=("wall", "cpu")),
    "neighbours": Case(stacks.measure_check, 500, "other stacks", peers=()),
    "checkpoints": Case(cases.checkpoints, 200, "resources"),
    "huge": Case(
        cases.huge, 100_000, "resources at most", 1, (), quantities=("cpu", "megabytes"), ratios=False
    ),
}
