"""The jobs that set shardfs against MindSpore, whose settings are chosen by trying them."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from bench import data, mindspore_peer, mounts
from bench.jobs.reading import CLASS_FOLDERS
from bench.jobs.tables import checksum
from bench.jobs.writing import warm_source
from bench.system import Figures, Stopwatch, expect, run, sync_filesystem
from bench.workspace import Workspace

Settings = dict[str, int]

READER_SETTINGS = [{"workers": n} for n in (1, 2, 4, 8) if n <= (os.cpu_count() or 1)]
WRITER_SETTINGS = [
    {"shards": shards, "parallel": parallel, "batch": batch}
    for shards, parallel in ((1, 0), (2, 0), (4, 0), (2, 1))
    for batch in (1_000, 10_000)
]


def _fastest(
    space: Workspace, name: str, candidates: list[Settings], trial: Callable[[Settings], float]
) -> Settings:
    def make(folder: Path) -> None:
        trials = [(min(trial(each), trial(each)), each) for each in candidates]
        (folder / "trials.json").write_text(json.dumps(sorted(trials, key=lambda pair: pair[0])))

    trials = json.loads((space.cached(f"tuned-{name}", make) / "trials.json").read_text())
    return dict(trials[0][1])


def _sum_classes(root: Path) -> int:
    files = data.read_classes(root)
    return sum(mindspore_peer.labelled_checksum(image, label) for image, _, _, label in files)


def _check_sum(space: Workspace, kind: str, found: int) -> None:
    def make(folder: Path) -> None:
        (folder / "sum").write_text(str(_sum_classes(data.plain(space, kind))))

    wanted = int((space.cached(f"{kind}-labelled-sum", make) / "sum").read_text())
    expect("the images and their labels", found, wanted)


def _check_rows(folder: Path, wanted: int) -> None:
    counts = (run("sqlite3", each, "SELECT count(*) FROM INDEXES") for each in data.indexes(folder))
    expect("rows that MindSpore wrote", sum(map(int, counts)), wanted)


def read_mount(space: Workspace) -> Figures:
    source = data.packed(space, "small")
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        found = _sum_classes(mount.path / CLASS_FOLDERS)
        seconds = watch.lap()
    _check_sum(space, "small", found)
    return {"seconds": seconds}


def _time_mind_dataset(space: Workspace, kind: str, settings: Settings, cold: bool) -> float:
    shard = min(data.packed(space, kind).glob(f"{data.SET_NAME}*"))
    mindspore_peer.worker()
    if cold:
        space.go_cold()
    watch = Stopwatch()
    found = mindspore_peer.call(mindspore_peer.read_images, shard, **settings)
    seconds = watch.lap()
    _check_sum(space, kind, found)
    return seconds


def mind_dataset(space: Workspace) -> Figures:
    def trial(settings: Settings) -> float:
        return _time_mind_dataset(space, "fifth", settings, cold=False)

    best = _fastest(space, "reader", READER_SETTINGS, trial)
    return {"seconds": _time_mind_dataset(space, "small", best, cold=True), **best}


def _time_file_writer(space: Workspace, kind: str, settings: Settings) -> float:
    mindspore_peer.worker()
    source = warm_source(space, kind)
    with space.scratch() as folder:
        watch = Stopwatch()
        mindspore_peer.call(mindspore_peer.write_images, source, folder, **settings)
        sync_filesystem(folder)
        seconds = watch.lap()
        _check_rows(folder, data.digest(space, kind).files)
    return seconds


def file_writer(space: Workspace) -> Figures:
    def trial(settings: Settings) -> float:
        return _time_file_writer(space, "fifth", settings)

    best = _fastest(space, "writer", WRITER_SETTINGS, trial)
    return {"seconds": _time_file_writer(space, "small", best), **best}


def csv_to_mr(space: Workspace, rows: int) -> Figures:
    table = data.csv(space, rows)
    mindspore_peer.worker()
    checksum(table)
    with space.scratch() as folder:
        sync_filesystem(folder)
        watch = Stopwatch()
        mindspore_peer.call(mindspore_peer.convert_csv, table, folder)
        sync_filesystem(folder)
        seconds = watch.lap()
        _check_rows(folder, rows)
    return {"seconds": seconds}
