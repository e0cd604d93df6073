"""The cells' results: how they are kept, and how each compares with its references."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict, astuple, dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from bench.sweep.cells import Cell, Outcome
from bench.sweep.jobs import FORMAT_LIMITS
from bench.system import Figures

FLOOR = 0.05  # Seconds. Starting a program and loading Arrow take nearly that long.
MB_A_SECOND = 500
MOST_TIMES = 3  # Of a reference.
MOST_GROWTH = 2  # Times that of the job.


@dataclass(frozen=True)
class Result:
    small: Outcome
    large: Outcome
    peer: Figures  # At the large size.
    growth: int


Results = dict[Cell, Result]


def load(path: Path) -> Results:
    return {
        Cell(*cell): Result(Outcome(**small), Outcome(**large), peer, growth)
        for cell, small, large, peer, growth in (
            json.loads(path.read_text()) if path.exists() else []
        )
    }


def save(path: Path, results: Results) -> None:
    entries = [[astuple(cell), *asdict(result).values()] for cell, result in results.items()]
    partial = path.with_suffix(".partial")
    partial.write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")
    partial.replace(path)


def cost(figures: Figures, by_clock: bool) -> float:
    """Loopback moves bytes at no cost, so the time that a fast network would take is added."""
    spent = figures["seconds"] if by_clock else figures["cpu"] + figures.get("waited", 0)
    return spent + figures.get("mb", 0) / MB_A_SECOND


@dataclass(frozen=True)
class Finding:
    cell: Cell
    result: Result
    fault: str = ""  # Why there are no ratios.
    best_format: str = ""
    to_best: float = 0
    to_peer: float = 0  # 0 without a peer.
    growth: float = 0  # As a multiple of the job's own.

    @property
    def is_formats_limit(self) -> bool:
        """Whether a format's nature explains a slow cell. It never explains a wrong one."""
        return any(
            self.excess <= most
            and all(
                any(fnmatchcase(part, pattern) for pattern in patterns.split())
                for part, patterns in zip(astuple(self.cell), limit, strict=True)
            )
            for *limit, most in FORMAT_LIMITS
        )

    @property
    def excess(self) -> float:
        """Above 1, the cell is past a limit."""
        if self.fault:
            return float("inf")
        return max(self.to_best / MOST_TIMES, self.to_peer / MOST_TIMES, self.growth / MOST_GROWTH)


def _judge(rivals: Results, by_clock: bool) -> list[Finding]:
    """`rivals` differ only in their format."""
    ran = {cell: each for cell, each in rivals.items() if not each.small.error + each.large.error}
    costs = {cell: cost(each.large.figures, by_clock) for cell, each in ran.items()}
    answers = Counter(each.large.answer for each in ran.values() if each.large.answer)
    findings = []
    for cell, result in rivals.items():
        if cell not in ran:
            findings.append(Finding(cell, result, result.small.error or result.large.error))
        elif result.large.answer and result.large.answer != answers.most_common(1)[0][0]:
            findings.append(Finding(cell, result, "its answer differs from the other formats'"))
        else:
            best = min(costs, key=costs.__getitem__)
            to_best = costs[cell] / max(costs[best], FLOOR)
            to_peer = costs[cell] / max(cost(result.peer, by_clock), FLOOR) if result.peer else 0
            growth = costs[cell] / max(cost(result.small.figures, by_clock), FLOOR) / result.growth
            findings.append(Finding(cell, result, "", best.format, to_best, to_peer, growth))
    return findings


def worst_first(results: Results, by_clock: bool) -> list[Finding]:
    groups: dict[tuple[str, str, str], Results] = defaultdict(dict)
    for cell, result in results.items():
        groups[cell.job, cell.kind, cell.place][cell] = result
    findings = [finding for rivals in groups.values() for finding in _judge(rivals, by_clock)]
    return sorted(
        findings, key=lambda each: (each.excess <= 1, each.is_formats_limit, -each.excess)
    )
