"""Runs jobs on every format at two sizes, and prints the worst cells first.

A cell is held against the same job on the best format, against a peer, and against itself at a
tenth of the size. Results are kept by cell, so a later run of some cells replaces only those.
The exit code is 1 if a cell failed or gave another answer than the other formats.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from dataclasses import astuple
from fnmatch import fnmatchcase
from pathlib import Path

from bench.markdown import markdown_table, number
from bench.slow_server import serving
from bench.sweep import findings
from bench.sweep.cells import PLACES, Bench, Cell
from bench.sweep.findings import Finding, Result, Results
from bench.sweep.jobs import JOBS, Job
from bench.sweep.sets import FORMATS, KINDS
from bench.workspace import BUILD, TINY, open_workspace

BY_NAME = {job.name: job for job in JOBS}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run.sh sweep", description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help="a name, or a pattern such as 'copy*'; default all")
    add("--format", action="append", choices=list(FORMATS), help="only these formats")
    add("--kind", action="append", choices=list(KINDS), help="only these kinds of data")
    add("--place", action="append", choices=PLACES, help="only from there")
    add("--all", action="store_true", help="every kind and place that a job can take")
    add("--worst", type=int, metavar="N", help="only the N worst of --against's file, or of --out")
    add("--against", type=Path, metavar="PROGRAM|FILE", help="another build, or its results")
    add("--scale", type=int, default=1, metavar="N", help="N times the data; default 1")
    add("--patience", type=int, default=10, metavar="SECONDS", help="for a cell; default 10")
    add("--clock", action="store_true", help="rank by wall time, which needs a quiet machine")
    add("--show", type=int, default=30, metavar="N", help="cells to print; default 30")
    add("--data", type=Path, default=BUILD / "bench-data", metavar="DIR", help="needs 4 GB")
    add("--out", type=Path, metavar="FILE", help="for the results; default inside --data")
    add("--tools", type=Path, default=BUILD / "bench", metavar="DIR", help="holds read_tree")
    add("--list", action="store_true", help="print the jobs' names and stop")
    add("--report", action="store_true", help="measure nothing; print the results so far")
    return parser


def _cells_of(job: Job, takes_all: bool) -> Iterator[Cell]:
    kinds = job.kinds.replace("|", "") if takes_all else job.kinds.partition("|")[0]
    places = PLACES if takes_all or job.served else PLACES[:1]
    for kind, name, place in itertools.product(kinds.split(), FORMATS, places):
        # A web server cannot be asked what a folder holds.
        if kind in FORMATS[name].kinds.split() and (FORMATS[name].named or place == "disk"):
            yield Cell(job.name, kind, name, place)


def _chosen(options: argparse.Namespace, ranked: Results) -> list[Cell]:
    def matches(job: str, pattern: str) -> bool:
        return job == pattern or fnmatchcase(job, pattern)

    def is_wanted(cell: Cell) -> bool:
        lists = (options.kind, options.format, options.place)
        return all(
            not wanted or value in wanted
            for wanted, value in zip(lists, astuple(cell)[1:], strict=True)
        ) and any(matches(cell.job, pattern) for pattern in options.jobs or ["*"])

    for pattern in options.jobs:
        if not any(matches(name, pattern) for name in BY_NAME):
            _parser().error(f"no job is named {pattern}; see --list")
    if not options.worst:
        return [cell for job in JOBS for cell in _cells_of(job, options.all) if is_wanted(cell)]
    found = findings.worst_first(ranked, options.clock)
    cells = [each.cell for each in found if each.cell.job in BY_NAME and not each.fault]
    return [*filter(is_wanted, cells)][: options.worst]


def _measure(bench: Bench, program: Path, cell: Cell, scale: int) -> Result:
    job = BY_NAME[cell.job]
    small = large = bench.ours(program, job, cell, scale)
    if not small.error and not small.is_cut_off:
        large = bench.ours(program, job, cell, 10 * scale)
    return Result(small, large, bench.peer(job, cell, 10 * scale), job.growth)


def _line(finding: Finding, other: Result | None, by_clock: bool) -> list[str]:
    def times(ratio: float) -> str:
        return f"{number(ratio)}×" if ratio else ""

    def seconds(result: Result, figure: str) -> str:
        value = result.large.figures.get(figure)
        return f"{'over ' if result.large.is_cut_off else ''}{value:.2f}" if value else ""

    cell, result = finding.cell, finding.result
    cells = [f"`{cell.job}`", cell.kind, cell.format, cell.place]
    cells.append("yes" if finding.is_formats_limit and finding.excess > 1 else "")
    cells += [seconds(result, figure) for figure in ("cpu", "waited", "seconds")]
    cells.append(f"{times(finding.to_best)} {finding.best_format}")
    cells += [times(finding.to_peer), times(finding.growth)]
    if not other or not other.large.figures:
        return [*cells, "", ""]
    ours, theirs = (findings.cost(each.large.figures, by_clock) for each in (result, other))
    return [
        *cells,
        f"{'over ' if other.large.is_cut_off else ''}{theirs:.2f}",
        times(ours / theirs),
    ]


def _report(found: list[Finding], others: Results, options: argparse.Namespace) -> str:
    heads = [
        "Job",
        "Data",
        "Format",
        "From",
        "The format's limit",
        "CPU s",
        "Waited s",
        "Wall s",
        "To the best",
    ]
    heads += ["To the peer", "Growth to the job's", "The other build's s", "To that"]
    shown = [each for each in found if not each.fault][: options.show]
    lines = [_line(each, others.get(each.cell), options.clock) for each in shown]
    parts = [f"{', '.join(astuple(each.cell))}: {each.fault}" for each in found if each.fault]
    parts += [markdown_table(heads, lines)] if lines else []
    past = [each.is_formats_limit for each in found if each.excess > 1]
    total = f"{len(past)} of {len(found)} cells are past a limit; the format explains {sum(past)}."
    return "\n\n".join([*parts, total])


def main() -> int:
    options = _parser().parse_intermixed_args()
    if options.list:
        print("\n".join(BY_NAME))
        return 0
    space = open_workspace(options.data / "sweep", TINY, options.tools, keep_caches=True)
    out = options.out or space.root / f"results-{options.scale}.json"
    results, others = findings.load(out), {}
    is_saved = options.against and options.against.suffix == ".json"
    if is_saved:
        others = findings.load(options.against)
    cells = _chosen(options, others if is_saved else results)
    with serving(space.root) as server:
        bench = Bench(space, server, options.patience)
        try:
            for done, cell in enumerate([] if options.report else cells, 1):
                print(f"{done} of {len(cells)}: {', '.join(astuple(cell))}", file=sys.stderr)
                results[cell] = _measure(bench, space.shardfs, cell, options.scale)
                if options.against and not is_saved:
                    others[cell] = _measure(bench, options.against.resolve(), cell, options.scale)
        finally:
            findings.save(out, results)
    # Where a format was not measured this time, the other build's result stands in as a reference.
    shown = results.keys() & cells
    found = findings.worst_first(others | results, options.clock)
    found = [each for each in found if each.cell in shown]
    print(_report(found, others, options))
    return int(any(each.fault for each in found))


if __name__ == "__main__":
    sys.exit(main())
