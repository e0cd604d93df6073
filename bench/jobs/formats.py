"""Reading WebDataset, TFRecord, Parquet and MDS, and converting between the formats."""

import importlib
import itertools
import os
import struct
import subprocess
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from bench import data, mds, mounts
from bench.jobs import reading, writing
from bench.model import Row, at_most, faster, job
from bench.system import Figures, Stopwatch, expect, run, run_measured, sync_filesystem
from bench.workspace import Workspace

TITLES = {"webdataset": "WebDataset", "tfrecord": "TFRecord", "parquet": "Parquet"}
WRITTEN = {"mindrecord": "MindRecord", **TITLES}
READ = {**WRITTEN, "mds": "MDS"}


def converted(space: Workspace, kind: str, to: str) -> Path:
    """The folder of shards that `copy` writes, with its offsets in the cache."""
    if to == "mindrecord":
        return data.packed(space, kind)

    def make(folder: Path) -> None:
        if to == "mds":
            samples = data.read_classes(data.plain(space, kind))
            rows = ((image, struct.pack("<q", label)) for image, _, _, label in samples)
            mds.write(folder, {"data": "bytes", "label": "int"}, rows)
        else:
            run(space.shardfs, "copy", data.packed(space, kind), folder, "--to", to)

    folder = space.cached(f"{kind}-{to}", make)
    run(space.shardfs, "info", folder)
    return folder


def _source(space: Workspace, kind: str, name: str) -> Path:
    """For WebDataset it is the tar that ratarmount gets, which `tar` wrote."""
    if name != "webdataset":
        return converted(space, kind, name)
    archive = data.indexed_tar(space, kind)
    run(space.shardfs, "info", archive)
    return archive


def _images(name: str) -> str:
    return "files" if name == "webdataset" else reading.CLASS_FOLDERS


def _cat(source: Path) -> None:
    files = [source] if source.is_file() else sorted(source.iterdir())
    subprocess.run(["cat", *files], stdout=subprocess.DEVNULL, check=True)


def cold_pass(space: Workspace, name: str) -> Figures:
    source, wanted = _source(space, "small", name), data.digest(space, "small")
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        found, waits = data.read_tree(space, mount.path / _images(name))
        seconds = watch.lap()
    expect("the bytes of a cold pass", found, wanted)
    return {"cold": seconds, "cold_waits": waits}


def first_mount(space: Workspace, kind: str, name: str) -> Figures:
    source, wanted = _source(space, kind, name), data.digest(space, kind).files
    with space.scratch() as cache:
        space.go_cold(space.shardfs)
        watch = Stopwatch()
        with mounts.shardfs(space, source, under=("env", f"XDG_CACHE_HOME={cache}")) as mount:
            seconds = watch.lap()
            expect("samples", len(os.listdir(mount.path / "samples")), wanted)
    return {"seconds": seconds}


def cold_cat(space: Workspace, kind: str, name: str) -> Figures:
    source = _source(space, kind, name)
    space.go_cold("cat")
    watch = Stopwatch()
    _cat(source)
    return {"seconds": watch.lap()}


def sum_of(images: Iterable[bytes]) -> int:
    return sum(map(zlib.crc32, images))


def check_sum(space: Workspace, found: int) -> None:
    images = (image for image, *_ in data.read_classes(data.plain(space, "small")))
    expect("the images", found, sum_of(images))


def mount_from_python(space: Workspace, name: str) -> Figures:
    source = _source(space, "small", name)
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        found = sum_of(image for image, *_ in data.read_classes(mount.path / _images(name)))
        seconds = watch.lap()
    check_sum(space, found)
    return {"seconds": seconds}


def _webdataset_images(archive: Path) -> Iterator[bytes]:
    import webdataset

    return (sample["png"] for sample in webdataset.WebDataset(str(archive), shardshuffle=False))


def _datasets_images(folder: Path) -> Iterator[bytes]:
    import datasets

    files = [str(path) for path in sorted(folder.iterdir())]
    table = datasets.IterableDataset.from_parquet(files, cache_dir=os.environ["XDG_CACHE_HOME"])
    batches = table.cast_column("data", datasets.Image(decode=False)).iter(batch_size=1000)
    return (image["bytes"] for batch in batches for image in batch["data"])


PYTHON_PEERS: dict[str, tuple[str, Callable[[Path], Iterator[bytes]]]] = {
    "webdataset": ("`webdataset`", _webdataset_images),
    "parquet": ("`datasets`", _datasets_images),
}


def peer_from_python(space: Workspace, name: str) -> Figures:
    source, read = _source(space, "small", name), PYTHON_PEERS[name][1]
    next(read(source))  # Importing is not timed.
    space.go_cold()
    watch = Stopwatch()
    found = sum_of(read(source))
    seconds = watch.lap()
    check_sum(space, found)
    return {"seconds": seconds}


def _warm_shards(space: Workspace, name: str) -> Path:
    source = converted(space, "large", name)
    _cat(source)
    os.sync()
    return source


def convert(space: Workspace, name: str, to: str) -> Figures:
    source = _warm_shards(space, name)
    with space.scratch() as folder:
        _, figures = run_measured(
            space.shardfs, "copy", "--json", source, folder / "new", "--to", to
        )
        under = ("env", f"XDG_CACHE_HOME={folder}")
        with mounts.shardfs(space, folder / "new", under=under) as mount:
            found, _ = data.read_tree(space, mount.path / reading.CLASS_FOLDERS)
    expect("the new set", found, data.digest(space, "large"))
    return figures


def copy_shards(space: Workspace, name: str) -> Figures:
    source = _warm_shards(space, name)
    with space.scratch() as folder:
        watch = Stopwatch()
        run("cp", "-r", "--reflink=never", f"{source}/.", folder)
        sync_filesystem(folder)
        return {"seconds": watch.lap()}


def pack_to(space: Workspace, kind: str, to: str) -> Figures:
    source = writing.warm_source(space, kind)
    with space.scratch() as folder:
        words = ("pack", "--json", source, folder / "new", "--to", to)
        _, figures = run_measured(space.shardfs, *words)
        under = ("env", f"XDG_CACHE_HOME={folder}")
        with mounts.shardfs(space, folder / "new", under=under) as mount:
            found, _ = data.read_tree(space, mount.path / reading.CLASS_FOLDERS)
    expect("the new set", found, data.digest(space, kind))
    return figures


def _write_by_webdataset(source: Path, target: Path) -> int:
    import webdataset

    count = 0
    with webdataset.TarWriter(str(target)) as writer:
        for count, (image, class_name, name, label) in enumerate(data.read_classes(source), 1):
            about = {"file_name": f"{class_name}/{name}", "class_name": class_name}
            writer.write({"__key__": f"{count:08}", "png": image, "cls": label, "json": about})
    return count


def _write_by_pyarrow(source: Path, target: Path) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = list(map(list, zip(*data.read_classes(source), strict=True)))
    pq.write_table(pa.table(columns, names=["data", "class_name", "file_name", "label"]), target)
    return len(columns[0])


WRITING_PEERS: dict[str, tuple[str, Callable[[Path, Path], int]]] = {
    "webdataset": ("webdataset", _write_by_webdataset),
    "parquet": ("pyarrow.parquet", _write_by_pyarrow),
}


def pack_by_peer(space: Workspace, kind: str, to: str) -> Figures:
    module, write = WRITING_PEERS[to]
    importlib.import_module(module)
    source = writing.warm_source(space, kind)
    with space.scratch() as folder:
        watch = Stopwatch()
        count = write(source, folder / "shard")
        sync_filesystem(folder)
        seconds = watch.lap()
    expect("samples written", count, data.digest(space, kind).files)
    return {"seconds": seconds}


def _packing_rows() -> Iterator[Row]:
    for kind, to in itertools.product(("small", "large"), TITLES):
        ours, work = job(pack_to, kind, to), f"`pack --to {to}`, {kind}"
        row = f"pack-to-{to}-{kind}"
        yield Row(row, work, "`pack` to MindRecord", at_most(1.5), ours, job(writing.pack, kind))
        if to in WRITING_PEERS:
            peer = job(pack_by_peer, kind, to)
            yield Row(f"{row}-peer", work, f"`{WRITING_PEERS[to][0]}`", faster(2), ours, peer)


def _reading_rows() -> Iterator[Row]:
    plain = job(reading.passes, "plain", "small", "sorted", 1, True)
    ratarmount = job(reading.passes, "ratarmount", "small", "sorted", 1, False).once()
    for name, title in {**TITLES, "mds": READ["mds"]}.items():
        ours, work = job(cold_pass, name), f"Cold pass, small, {title}"
        yield Row(f"format-cold-{name}", work, "plain files", faster(2), ours, plain, "cold")
        if name == "webdataset":
            yield Row("format-ratarmount", work, "ratarmount", faster(10), ours, ratarmount, "cold")
    for name, (against, _) in PYTHON_PEERS.items():
        ours, peer = job(mount_from_python, name), job(peer_from_python, name)
        work = f"Every image from Python, {TITLES[name]}"
        yield Row(f"format-python-{name}", work, against, faster(1), ours, peer)
    for kind, name in itertools.product(("small", "large"), ("webdataset", "tfrecord")):
        ours, peer = job(first_mount, kind, name), job(cold_cat, kind, name)
        work = f"First mount, {kind}, {TITLES[name]}"
        yield Row(f"format-scan-{kind}-{name}", work, "`cat`", at_most(1.5), ours, peer)


def rows() -> Iterator[Row]:
    yield from _reading_rows()
    yield from _packing_rows()
    for name, to in [*itertools.permutations(WRITTEN, 2), ("mds", "mindrecord")]:
        ours, peer = job(convert, name, to), job(copy_shards, name)
        row, work = f"convert-{name}-{to}", f"`copy`, large, {READ[name]} to {WRITTEN[to]}"
        yield Row(row, work, "`cp` and `sync`", at_most(2), ours, peer)
        yield Row(f"{row}-memory", f"{work}: memory", "512 MiB", at_most(1), ours, 512, "mib")
