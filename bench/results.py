"""Measuring rows, and keeping their results so that separate runs add up to one table."""

import json
import os
import platform
import statistics
import sys
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

import psutil

from bench.model import Job, Row, Target
from bench.system import BenchError, Figures, Stopwatch, run, time_limit
from bench.workspace import Workspace


@dataclass
class Result:
    name: str
    work: str
    against: str
    target: Target
    figure: str
    machine: str
    measured_at: str
    ours: list[Figures] = field(default_factory=list)
    peer: list[Figures] = field(default_factory=list)
    between: list[Figures] = field(default_factory=list)
    error: str = ""

    def median(self, runs: list[Figures], suffix: str = "") -> float:
        return statistics.median(each[self.figure + suffix] for each in runs)

    @property
    def ratio(self) -> float:
        return self.target.ratio(self.median(self.ours), self.median(self.peer))

    @property
    def spread(self) -> tuple[float, float]:
        """The least and the greatest ratio of any run of ours to any run of the peer."""
        ratios = [
            self.target.ratio(ours[self.figure], peer[self.figure])
            for ours in self.ours
            for peer in self.peer
        ]
        return min(ratios), max(ratios)

    @property
    def verdict(self) -> str:
        if self.error:
            return "failed"
        return "met" if self.target.is_met(self.ratio) else "missed"


def _describe_machine(space: Workspace) -> str:
    filesystem = run("findmnt", "-no", "FSTYPE", "--target", space.root).strip()
    memory = psutil.virtual_memory().total / 2**30
    caches = "CACHES KEPT, so no pass was cold" if space.keep_caches else "caches dropped"
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores, {memory:.0f} GiB, Linux {platform.release()}, {filesystem}; {caches}"


class Runner:
    def __init__(self, space: Workspace, repeat_slow: bool, patience: int) -> None:
        self._space = space
        self._repeat_slow = repeat_slow
        self._patience = patience
        self._machine = _describe_machine(space)
        self._runs: dict[Job, list[Figures]] = {}
        self._errors: dict[Job, str] = {}

    def _run(self, job: Job) -> Figures:
        """In an empty user's cache, so that nothing is known from an earlier job."""
        watch = Stopwatch()
        with self._space.scratch() as cache, time_limit(self._patience):
            os.environ["XDG_CACHE_HOME"] = str(cache)
            figures = job.function(self._space, *job.arguments)
        text = " ".join(f"{name}={value:.3g}" for name, value in figures.items())
        print(f"  {job}: {text} ({watch.lap():.1f} s in all)", file=sys.stderr)
        return figures

    def _runs_of(self, job: Job | float | None, repeats: int, figure: str) -> list[Figures]:
        if not isinstance(job, Job):
            return [] if job is None else [{figure: job}]
        runs = self._runs.setdefault(job, [])
        wanted = 1 if job.slow and not self._repeat_slow else repeats
        while len(runs) < wanted and job not in self._errors:
            try:
                runs.append(self._run(job))
            except Exception as error:  # Whatever a peer raises, the other rows go on.
                self._errors[job] = f"{job}: {type(error).__name__}: {error}"
        if job in self._errors:
            raise BenchError(self._errors[job])
        return runs

    def measure(self, row: Row, repeats: int) -> Result:
        """Runs those of the row's jobs that have fewer runs than `repeats`."""
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        result = Result(row.name, row.work, row.against, row.target, row.figure, self._machine, now)
        try:
            result.peer = self._runs_of(row.peer, repeats, row.figure)
            result.between = self._runs_of(row.between, repeats, row.figure)
            result.ours = self._runs_of(row.ours, repeats, row.figure)
        except BenchError as error:
            result.error = str(error)
        return result


def load(path: Path) -> dict[str, Result]:
    results = {}
    for entry in json.loads(path.read_text()) if path.exists() else []:
        del entry["summary"]
        target = Target(**{"is_least": entry["target"]["is_speedup"], **entry["target"]})
        results[entry["name"]] = Result(**{**entry, "target": target})
    return results


def save(path: Path, results: list[Result]) -> None:
    def entry(result: Result) -> dict[str, object]:
        ratios = {} if result.error else {"ratio": result.ratio, "spread": result.spread}
        return {**asdict(result), "summary": {"verdict": result.verdict, **ratios}}

    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps([entry(result) for result in results], indent=1) + "\n")
    partial.replace(path)
