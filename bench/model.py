"""A row of the table: which two figures it compares, and what their ratio should be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Concatenate, ParamSpec

from bench.system import Figures
from bench.workspace import Workspace

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Job:
    """Equal jobs are run once per repeat, however many rows use them."""

    function: Callable[..., Figures]
    arguments: tuple[object, ...]
    slow: bool = False  # Runs once for all repeats, except under --repeat-slow.

    def once(self, slow: bool = True) -> "Job":
        return replace(self, slow=slow)

    def __str__(self) -> str:
        return " ".join([self.function.__name__, *map(str, self.arguments)])


def job(
    function: Callable[Concatenate[Workspace, Arguments], Figures],
    *args: Arguments.args,
    **_: Arguments.kwargs,
) -> Job:
    return Job(function, args)


@dataclass(frozen=True)
class Target:
    factor: float
    is_speedup: bool  # The ratio is the peer's figure over ours; otherwise ours over its.
    is_least: bool

    def ratio(self, ours: float, peer: float) -> float:
        return peer / ours if self.is_speedup else ours / peer

    def is_met(self, ratio: float) -> bool:
        return ratio >= self.factor if self.is_least else ratio <= self.factor


def faster(factor: float) -> Target:
    return Target(factor, is_speedup=True, is_least=True)


def at_most(factor: float) -> Target:
    return Target(factor, is_speedup=False, is_least=False)


def at_least(factor: float) -> Target:
    return Target(factor, is_speedup=False, is_least=True)


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    against: str
    target: Target
    ours: Job
    peer: Job | float  # A number is a fixed limit.
    figure: str = "seconds"
    between: Job | None = None  # A third figure, which is shown but has no part in the ratio.


@dataclass(frozen=True)
class Section:
    """One table of the report."""

    title: str
    rows: list[Row]
    # For rows of three figures: the heads of `against`, `peer`, `between` and `ours`.
    heads: tuple[str, ...] = ()
