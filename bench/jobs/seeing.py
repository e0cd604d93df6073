"""Computed fields and the gallery."""

import os
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from bench import data, mounts
from bench.jobs import reading
from bench.model import Row, at_most, job
from bench.system import Figures, Stopwatch, expect
from bench.workspace import Sizes, Workspace


def _width(path: Path) -> int:
    with Image.open(path) as image:
        return image.width


def computed_field(space: Workspace, field: str) -> Figures:
    """Sorts the large set by the field: on a first mount, and on a later one. Both are cold."""
    source, files = data.packed(space, "large"), data.plain_files(space, "large")
    figures, orders = {}, []
    for name in ("cold", "remount"):
        space.go_cold(space.shardfs)
        watch = Stopwatch()
        with mounts.shardfs(space, source) as mount:
            names = (mount.path / f"@sort=data.{field}/lists/samples.list").read_text()
            figures[name] = watch.lap()
            values = os.listdir(mount.path / f"by/data.{field}")
        orders.append([int(name) for name in names.split()])
    expect("the later mount's order is the first's", orders[0] == orders[1], True)
    if field == "hash":
        expect("different hashes", len(values), len(files))
    else:
        by_width = sorted(range(len(files)), key=lambda sample: _width(files[sample]))
        expect("the order is that of the widths", orders[0] == by_width, True)
    return figures


def cold_pass(space: Workspace) -> Figures:
    seconds = reading.passes(space, "ro", "large", "sorted", 1, False)["cold"]
    return {"cold": seconds, "remount": seconds}


def first_gallery_page(space: Workspace, rows: int) -> Figures:
    """A browser needs every file that gallery/ lists."""
    source = data.tiny_rows(space, rows)
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with mounts.shardfs(space, source) as mount:
        page = {path.name: path.read_text() for path in (mount.path / "gallery").iterdir()}
        seconds = watch.lap()
    expect("the page shows a sample's name", "00000007" in page["page-1.js"], True)
    expect("the page counts the samples", str(rows) in page["view.js"], True)
    return {"seconds": seconds}


def rows(sizes: Sizes) -> Iterator[Row]:
    peer, against = job(cold_pass), "a cold pass"
    for field in ("hash", "width"):
        ours, work = job(computed_field, field), f"First use of `data.{field}`, large"
        yield Row(f"{field}-first", work, against, at_most(1.5), ours, peer, "cold")
        work = f"`data.{field}` on a later mount"
        yield Row(f"{field}-remount", work, against, at_most(0.1), ours, peer, "remount")
    most = sizes.steps[-1]
    ours, peer = job(first_gallery_page, most), job(first_gallery_page, 1000)
    yield Row("gallery", f"First gallery page, {most:,} rows", "1,000 rows", at_most(3), ours, peer)
