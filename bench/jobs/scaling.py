"""Work on sets of up to ten million tiny rows, as tools/make_rows.cc writes them."""

import itertools
import json
import os
from collections import Counter
from pathlib import Path

from bench import data, mounts
from bench.jobs.reading import CLASS_FOLDERS
from bench.system import Figures, Stopwatch, expect, run
from bench.workspace import Workspace

GROUPING = """
    PRAGMA threads = 4; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1000000;
    SELECT label_0, count(*) FROM INDEXES GROUP BY label_0"""
LIST_LINE = len("00000042\n")


def _check_sample(path: Path, sample: int) -> None:
    expect(str(path), path.read_text(), f"sample {sample:08}\n")


def _count_entries(folder: Path) -> int:
    with os.scandir(folder) as entries:
        return sum(1 for _ in entries)


def first_sample(space: Workspace, rows: int) -> Figures:
    source = data.tiny_rows(space, rows)
    sample = rows * 2 // 3
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        _check_sample(mount.path / f"samples/{sample:08}/data.txt", sample)
        return {"seconds": watch.lap(), "mib": mount.peak_mib()}


def label_queries(space: Workspace, rows: int) -> Figures:
    """`ls by/label` on a cold set; later, the start of one class and the size of another."""
    source = data.tiny_rows(space, rows)
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        labels = os.listdir(mount.path / "by/label")
        first = watch.lap()
        with os.scandir(mount.path / "by/label/3") as entries:
            threes = [int(entry.name) for entry in itertools.islice(entries, 10)]
        fives = (mount.path / "label=5/lists/samples.list").stat().st_size // LIST_LINE
        figures = {"seconds": first, "later": watch.lap(), "mib": mount.peak_mib()}
    expect("by/label", sorted(map(int, labels)), list(range(data.CLASSES)))
    expect("by/label/3", threes, list(range(3, 10 * data.CLASSES, data.CLASSES)))
    expect("the size of label=5", fives, rows // data.CLASSES)
    return figures


def sqlite_grouping(space: Workspace, rows: int) -> Figures:
    indexes = data.indexes(data.tiny_rows(space, rows))
    space.go_cold("sqlite3")
    figures = {}
    watch = Stopwatch()
    for name in ("seconds", "later"):
        counts: Counter[int] = Counter()
        for index in indexes:
            lines = run("sqlite3", "-readonly", index, GROUPING).splitlines()
            groups = (line.split("|") for line in lines if "|" in line)
            counts.update({int(label): int(count) for label, count in groups})
        figures[name] = watch.lap()
        expect("the groups", counts, dict.fromkeys(range(data.CLASSES), rows // data.CLASSES))
    return figures


def list_all(space: Workspace, rows: int) -> Figures:
    """Lists samples/ and folders/ whole, and reads a thousand samples through each."""
    source = data.tiny_rows(space, rows)
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        samples, classes = mount.path / "samples", mount.path / CLASS_FOLDERS
        expect("entries in samples/", _count_entries(samples), rows)
        expect("entries in folders/", sum(map(_count_entries, classes.iterdir())), rows)
        for sample in range(0, rows, rows // 1000):
            _check_sample(samples / f"{sample:08}/data.txt", sample)
            _check_sample(classes / f"{sample % data.CLASSES}/{sample:08}.txt", sample)
        return {"seconds": watch.lap(), "mib": mount.peak_mib()}


def one_file_commit(space: Workspace, rows: int, small_shards: bool) -> Figures:
    source = data.tiny_rows(space, rows, small_shards)
    with space.scratch() as folder:
        run("cp", "-r", f"{source}/.", folder)
        os.sync()
        with mounts.shardfs(space, folder, "rw") as mount:
            (mount.path / "staging/3").mkdir()
            (mount.path / "staging/3/new.txt").write_text(f"sample {rows:08}\n")
            watch = Stopwatch()
            report = json.loads(run(space.shardfs, "commit", "--json", mount.path))
            figures = {"seconds": watch.lap(), "mib": mount.peak_mib()}
            expect("samples after the commit", report["samples"], rows + 1)
            _check_sample(mount.path / f"samples/{rows:08}/data.txt", rows)
    return figures
