"""Measures shardfs against its peers, and prints each ratio beside its target.

Results are kept by row, so a later run of some rows replaces only those. The exit code is 1 if a
row could not be measured or read wrong bytes; a missed target is reported, and is no failure.
"""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from bench import headlines, report, results
from bench.model import Row
from bench.rows import against_build, all_sections
from bench.workspace import BUILD, FULL, TINY, open_workspace


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a name, or a pattern such as 'cold-*'; default all")
    add("--headlines", action="store_true", help="the rows of docs/performance.md")
    add("--skip", action="append", default=[], metavar="ROW", help="leave these rows out")
    add("--repeats", type=int, default=3, metavar="N", help="runs of each job; default 3")
    add("--minutes", type=float, default=math.inf, metavar="N", help="start no repeat after this")
    add("--patience", type=int, default=900, metavar="SECONDS", help="for a job; default 900")
    add("--repeat-slow", action="store_true", help="repeat the slowest jobs too, which run once")
    add("--data", type=Path, default=BUILD / "bench-data", metavar="DIR", help="needs 30 GB")
    add("--out", type=Path, metavar="DIR", help="for the results; default inside --data")
    add("--tools", type=Path, default=BUILD / "bench", metavar="DIR", help="holds read_tree")
    add("--against", type=Path, metavar="PROGRAM", help="compare with another build, not the peers")
    add("--tiny", action="store_true", help="use very little data, to try the benchmark itself")
    add("--keep-caches", action="store_true", help="needs no root, but then no pass is cold")
    add("--list", action="store_true", help="print the rows' names and stop")
    add("--report", action="store_true", help="measure nothing; print the results so far")
    parser.epilog = "$SHARDFS names the program, and $SHARDFS_VENV a Python environment to use."
    return parser


def _matching(rows: list[Row], patterns: list[str]) -> list[Row]:
    for pattern in patterns:
        if not any(fnmatchcase(row.name, pattern) for row in rows):
            _parser().error(f"no row is named {pattern}; see --list")
    return [row for row in rows if any(fnmatchcase(row.name, pattern) for pattern in patterns)]


def _turns(rows: list[Row], repeats: int, minutes: float) -> Iterator[tuple[Row, int]]:
    """Every row once. Then the repeats while there is time, the headlines' first."""
    deadline = time.monotonic() + 60 * minutes
    yield from ((row, 1) for row in rows)
    for is_headline in (True, False):
        for repeat in range(2, repeats + 1):
            for row in rows:
                if (row.name in headlines.HEADLINES) == is_headline and time.monotonic() < deadline:
                    yield row, repeat


def main() -> int:
    options = _parser().parse_intermixed_args()
    if options.repeats < 1:
        _parser().error("--repeats must be at least 1")
    sizes, name = (TINY, "tiny") if options.tiny else (FULL, "full")
    sections = all_sections(sizes)
    rows = [row for section in sections for row in section.rows]
    if options.against:
        rows = [against_build(row, options.against.resolve()) for row in rows]
    skipped = _matching(rows, options.skip)
    named = [*options.rows, *(headlines.HEADLINES if options.headlines else ())]
    chosen = [row for row in _matching(rows, named or ["*"]) if row not in skipped]
    if options.list:
        print("\n".join(f"{row.name:38}{row.work}; against {row.against}" for row in chosen))
        return 0

    space = open_workspace(options.data / name, sizes, options.tools, options.keep_caches)
    kind = ("-against" if options.against else "") + ("-caches-kept" if space.keep_caches else "")
    out = options.out or space.root / f"results{kind}"
    out.mkdir(parents=True, exist_ok=True)
    known = results.load(out / "results.json")
    runner = results.Runner(space, options.repeat_slow, options.patience)
    for row, repeat in _turns([] if options.report else chosen, options.repeats, options.minutes):
        known[row.name] = runner.measure(row, repeat)
        results.save(out / "results.json", list(known.values()))
        print(report.summary(known[row.name]), file=sys.stderr)

    if lines := headlines.of(known):
        (out / "performance.md").write_text(headlines.table(lines) + "\n")
        headlines.draw(lines, out / "performance.svg")
    text = report.markdown(sections, known)
    (out / "results.md").write_text(text)
    print(text, flush=True)
    print(f"The results are in {out}", file=sys.stderr)
    return int(any(known[row.name].error for row in chosen if row.name in known))


if __name__ == "__main__":
    sys.exit(main())
