"""Samples into Python: shardfs.open beside the loaders that have formats of their own."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from bench import data, loaders, sample_loaders, slow_server
from bench.model import Job, Row, faster
from bench.sample_loaders import SHARDS
from bench.system import Command, Figures, evict_files, expect, run
from bench.workspace import Workspace

# What a server needs named in place of the folder, since it lists nothing. Ours are made by `copy`.
PATTERNS = {
    "mindrecord": "set.mindrecord00",
    "tfrecord": f"data-{{00000..{SHARDS - 1:05}}}-of-{SHARDS:05}.tfrecord",
    "parquet": f"{{00..{SHARDS - 1}}}.parquet",
    "webdataset": f"{{00..{SHARDS - 1}}}.tar",
    "mds": "",
}
# Each peer's title and format.
PEERS = {
    "litdata": ("LitData", "litdata"),
    "mosaic": ("MosaicML Streaming", "mds"),
    "webdataset": ("`webdataset`", "webdataset"),
    "datasets": ("`datasets`, streaming", "parquet"),
    "lance": ("Lance", "lance"),
}
# No peer reports its use, looks for updates, or looks for keys beyond these.
QUIET = """LITDATA_DISABLE_VERSION_CHECK=1 HF_HUB_DISABLE_TELEMETRY=1 HF_UPDATE_DOWNLOAD_COUNTS=0
    HF_ENDPOINT=http://127.0.0.1:9 AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=none
    AWS_SECRET_ACCESS_KEY=none AWS_DEFAULT_REGION=us-east-1 no_proxy=127.0.0.1
    OMP_NUM_THREADS=1""".split()


def _python(space: Workspace, scratch: Path, needs_mosaic: bool) -> Command:
    folders = [str(space.shardfs.parent / "python"), os.environ.get("PYTHONPATH", "")]
    if needs_mosaic:
        folders.insert(0, os.environ["SHARDFS_MOSAIC"])
    places = {"XDG_CACHE_HOME": "cache", "HF_HOME": "hf", "DATA_OPTIMIZER_CACHE_FOLDER": "chunks"}
    variables = [f"{name}={scratch / folder}" for name, folder in places.items()]
    return "env", *QUIET, *variables, f"PYTHONPATH={':'.join(folders)}", sys.executable, "-m"


def _shards(space: Workspace, kind: str, form: str) -> Path:
    def make(folder: Path) -> None:
        if form == "mindrecord":
            source, target = _shards(space, kind, "parquet"), folder / data.SET_NAME
            run(space.shardfs, "copy", source, target, "--shards", SHARDS, "--compact")
        elif form == "tfrecord":
            source = _shards(space, kind, "parquet")
            run(space.shardfs, "copy", source, folder, "--to", form, "--shards", SHARDS)
        else:
            with space.scratch() as scratch:
                python = _python(space, scratch, form == "mds")
                run(*python, "bench.sample_writers", form, data.plain(space, kind), folder)

    return space.cached(f"samples-{kind}-{form}", make)


def _digest(space: Workspace, kind: str, decodes: bool) -> int:
    def make(folder: Path) -> None:
        rows = data.read_classes(data.plain(space, kind))
        samples = ({"data": image, "label": label} for image, _, _, label in rows)
        if decodes:
            found = loaders.digest((sample_loaders.decoded(s), s["label"]) for s in samples)
        else:
            found = sample_loaders.digest(samples)
        (folder / "digest").write_text(str(found))

    name = f"samples-{kind}-{'pixels' if decodes else 'digest'}"
    return int((space.cached(name, make) / "digest").read_text())


def epoch(
    space: Workspace, loader: str, form: str, kind: str, place: str, workers: int, decodes: bool
) -> Figures:
    folder, wanted = _shards(space, kind, form), _digest(space, kind, decodes)
    with space.scratch() as scratch, ExitStack() as stack:
        top = str(folder)
        if place == "server":
            top = f"{stack.enter_context(slow_server.serving(space.root)).url}/{folder.name}"
            run("sh", "-c", 'cat "$0"/* >/dev/null', folder)  # The server's disk is not at issue.
        elif not space.keep_caches:
            evict_files(folder)
        source = f"{top}/{PATTERNS.get(form, '')}".rstrip("/")
        python = _python(space, scratch, loader == "mosaic")
        output = run(*python, "bench.sample_loaders", loader, source, workers, int(decodes))
    figures = json.loads(output.splitlines()[-1])
    expect("the samples and labels of an epoch", figures.pop("digest"), wanted)
    return figures


def rows() -> Iterator[Row]:
    def ours(form: str, *how: str | int) -> Job:
        return Job(epoch, ("shardfs", form, *how))

    def theirs(peer: str, *how: str | int) -> Job:
        return Job(epoch, (peer, PEERS[peer][1], *how), slow=peer != "litdata")

    for kind in ("small", "large"):
        for place in ("disk", "server"):
            how = kind, place, 0, False
            work = f"`shardfs.open`, {kind}, shuffled, from a {place}"
            target = faster(1.5 if (kind, place) == ("large", "server") else 2)
            for form in PATTERNS:
                name, title = f"open-{kind}-{place}-{form}", f"{work}, {form}"
                yield Row(name, title, "LitData", target, ours(form, *how), theirs("litdata", *how))
            # Lance would need a server that lists.
            for peer in list(PEERS)[1 : 5 if place == "disk" else 4]:
                name, own = f"peers-{kind}-{place}-{peer}", ours("mindrecord", *how)
                yield Row(name, work, PEERS[peer][0], target, own, theirs(peer, *how))
        for workers, decodes in ((1, False), (2, False), (1, True), (2, True)):
            how = kind, "disk", workers, decodes
            state = "decoded" if decodes else "raw"
            work = f"`DataLoader` of a view, {kind}, {state}, workers: {workers}"
            for peer, (title, _) in PEERS.items():
                name, own = f"workers-{kind}-{state}{workers}-{peer}", ours("mindrecord", *how)
                yield Row(name, work, title, faster(1), own, theirs(peer, *how))
