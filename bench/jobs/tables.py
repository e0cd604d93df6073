"""Packing and mounting tables, and LightGBM loading one. The inputs are in the page cache."""

import json
import os
import shutil
import zlib
from pathlib import Path

import numpy as np

from bench import data, mounts
from bench.system import MIB, Figures, Meter, Stopwatch, expect, run, run_measured
from bench.workspace import Workspace


def checksum(path: Path) -> int:
    """Also brings the file into the page cache."""
    result = 0
    with path.open("rb") as file:
        while block := file.read(MIB):
            result = zlib.crc32(block, result)
    return result


def _last_line(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(-1000, os.SEEK_END)
        return file.read().decode().splitlines()[-1]


def pack_csv(space: Workspace, rows: int) -> Figures:
    table = data.csv(space, rows)
    checksum(table)
    os.sync()
    with space.scratch() as folder:
        report, figures = run_measured(
            space.shardfs, "pack", "--json", table, folder / data.SET_NAME
        )
        expect("rows packed", report["samples"], rows)
        with mounts.shardfs(space, folder) as mount:
            last = (mount.path / f"samples/{rows - 1:08}/f{data.FEATURES - 1}.txt").read_text()
    expect("the last cell", float(last), float(_last_line(table).split(",")[-1]))
    return figures


def _plain_tsv(space: Workspace, rows: int) -> Path:
    """A copy of the mount's data.tsv, which holds the values of the CSV file."""

    def make(folder: Path) -> None:
        with mounts.shardfs(space, data.packed_csv(space, rows)) as mount:
            shutil.copyfile(mount.path / "tables/data.tsv", folder / "data.tsv")
        source = np.loadtxt(data.csv(space, rows), delimiter=",", skiprows=1)
        same = np.array_equal(np.loadtxt(folder / "data.tsv"), source)
        expect("data.tsv equals its source", same, True)

    return space.cached(f"tsv-{rows}", make) / "data.tsv"


def lightgbm_load(space: Workspace, rows: int, mounted: bool) -> Figures:
    import lightgbm  # Slow, and no other job needs it.

    def load(path: Path) -> None:
        table = lightgbm.Dataset(path, params={"verbose": -1}).construct()
        expect("LightGBM's table", (table.num_data(), table.num_feature()), (rows, data.FEATURES))

    source, plain = data.packed_csv(space, rows), _plain_tsv(space, rows)
    wanted = checksum(plain)
    if not mounted:
        watch = Stopwatch()
        load(plain)
        return {"seconds": watch.lap()}
    for path in source.iterdir():
        checksum(path)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        load(mount.path / "tables/data.tsv")
        seconds = watch.lap()
        expect("the bytes of data.tsv", checksum(mount.path / "tables/data.tsv"), wanted)
    return {"seconds": seconds}


def _numbers_in_parquet(space: Workspace, rows: int) -> Path:
    def make(folder: Path) -> None:
        import pandas  # Slow, as is lightgbm.

        random = np.random.default_rng(0)
        frame = pandas.DataFrame(random.normal(size=(rows, data.FEATURES))).add_prefix("f")
        frame.assign(label=random.integers(0, 2, rows)).to_parquet(folder / "numbers.parquet")

    return space.cached(f"numbers-{rows}", make) / "numbers.parquet"


def lightgbm_from_parquet(space: Workspace, rows: int, mounted: bool) -> Figures:
    """The figure is CPU time, the daemon's included."""
    import lightgbm
    import pandas

    def load(features: object, labels: object) -> None:
        table = lightgbm.Dataset(features, labels, params={"verbose": -1}).construct()
        expect("LightGBM's table", (table.num_data(), table.num_feature()), (rows, data.FEATURES))

    source = _numbers_in_parquet(space, rows)
    checksum(source)
    meter = Meter()
    if mounted:
        with mounts.shardfs(space, source) as mount:
            load(*(np.load(mount.path / f"tables/{name}.npy") for name in ("features", "label")))
            figures = mount.figures(meter)
    else:
        frame = pandas.read_parquet(source)
        load(frame.drop(columns="label"), frame["label"])
        figures = meter.figures()
    return {**figures, "seconds": figures["cpu"]}


def _documents(space: Workspace, rows: int) -> Path:
    """JSON Lines in one zstd frame, with about 700 bytes of text in each row."""

    def make(folder: Path) -> None:
        random = np.random.default_rng(0)
        letters = np.array(list("etaoinshrdlucmwf"))
        words = np.array(["".join(random.choice(letters, 2 + i % 8)) for i in range(20_000)])
        with (folder / "documents.jsonl").open("w") as file:
            for row in range(rows):
                text = " ".join(words[random.zipf(1.2, 110) % len(words)])
                language = "en" if row % 3 else "de"
                document = {"id": row, "lang": language, "score": random.random(), "text": text}
                file.write(json.dumps(document) + "\n")
        run("zstd", "-q", "--rm", folder / "documents.jsonl")

    return space.cached(f"documents-{rows}", make) / "documents.jsonl.zst"


def first_mount_of_json_lines(space: Workspace, rows: int) -> Figures:
    table = _documents(space, rows)
    checksum(table)
    with space.scratch() as cache:
        watch = Stopwatch()
        with mounts.shardfs(space, table, under=("env", f"XDG_CACHE_HOME={cache}")) as mount:
            count = json.loads((mount.path / "info.json").read_text())["samples"]
            seconds = watch.lap()
    expect("rows mounted", count, rows)
    return {"seconds": seconds}


def duckdb_count(space: Workspace, rows: int) -> Figures:
    import duckdb  # No other job needs it.

    table = _documents(space, rows)
    checksum(table)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        watch = Stopwatch()
        counts = database.execute("SELECT count(*) FROM read_json(?)", [str(table)]).fetchall()
        seconds = watch.lap()
    expect("rows counted", counts, [(rows,)])
    return {"seconds": seconds}
