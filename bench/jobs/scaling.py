"""Work on sets of many tiny rows, as tools/make_rows.cc writes them."""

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
PARQUET_FILES = 1000
MIXED_BLOCK = "@mix=1/@block=3of8"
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
    """A cold `ls by/label`; later, two queries on that field; then `ls` on a new cold mount."""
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
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        again = os.listdir(mount.path / "by/label")
        figures["remount"] = watch.lap()
    expect("by/label on a later mount", again, labels)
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
    return {**figures, "remount": figures["seconds"]}  # It keeps nothing between cold runs.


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


def _linked_parquet(space: Workspace, rows: int) -> Path:
    """Many names for one file, as so many different ones would take an hour to write."""

    def make(folder: Path) -> None:
        import pyarrow.parquet

        texts = [f"sample {row:08}\n".encode() for row in range(rows)]
        table = pyarrow.table({"data": texts, "label": [row % data.CLASSES for row in range(rows)]})
        pyarrow.parquet.write_table(table, folder / "0000.parquet", row_group_size=rows // 10)
        for number in range(1, PARQUET_FILES):
            os.link(folder / "0000.parquet", folder / f"{number:04}.parquet")

    return space.cached(f"parquet-{PARQUET_FILES}-times-{rows}", make)


def _first_thousand(space: Workspace, sets: list[Path], steps: str, rows_per_file: int) -> Figures:
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.union(space, sets) as mount:
        with os.scandir(mount.path / steps / "samples") as entries:
            samples = [Path(entry) for entry in itertools.islice(entries, 1000)]
        for sample in samples:
            _check_sample(sample / "data", int(sample.name.partition("+")[0]) % rows_per_file)
        figures = {"seconds": watch.lap(), "mib": mount.peak_mib()}
        count = json.loads((mount.path / "info.json").read_text())["samples"]
    expect("different samples", len(set(samples)), 1000)
    expect("samples in the set", count, PARQUET_FILES * rows_per_file)
    return figures


def mixed_block(space: Workspace, rows_per_file: int) -> Figures:
    source = _linked_parquet(space, rows_per_file)
    return _first_thousand(space, [source], MIXED_BLOCK, rows_per_file)


def dealt_blend(space: Workspace, rows_per_file: int) -> Figures:
    """The files as two sets, resumed after half of them."""
    source = _linked_parquet(space, rows_per_file)
    sets = [source / "{0000..0599}.parquet", source / "{0600..0999}.parquet"]
    done = PARQUET_FILES * rows_per_file // 2 // 512 * 512
    steps = f"@fold=1..9of10/@mix=1/@blend=sample.set:0=7,1=3/@rows={done}../@deal=512:3of8"
    return _first_thousand(space, sets, steps, rows_per_file)


def _resharded(space: Workspace, rows: int, shards: int) -> Path:
    def make(folder: Path) -> None:
        source = data.tiny_rows(space, rows)
        run(space.shardfs, "copy", source, folder / data.SET_NAME, "--shards", shards)

    return space.cached(f"rows-{rows}-in-{shards}-shards", make)


def one_file_commit(space: Workspace, rows: int, shards: int) -> Figures:
    """The first commit of a mount. With 0 for `shards`, they have the default size."""
    source = _resharded(space, rows, shards) if shards else data.tiny_rows(space, rows)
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
