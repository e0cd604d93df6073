"""Cold passes over a mount's as/, against the same files on the disk."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from bench import data, mounts
from bench.model import Row, at_most, faster, job
from bench.system import Figures, Stopwatch, expect, run
from bench.workspace import Workspace

# What a loader reads of each layout.
FOLDERS = {"imagefolder": ["train"], "pairs": ["."], "yolo": ["images", "labels"]}


def _write_annotated(folder: Path, images: list[Path], layout: str) -> None:
    """The images with a caption each, or with three boxes."""
    pictures, texts = ("images/train", "labels/train") if layout == "yolo" else (".", ".")
    for each in (pictures, texts):
        (folder / each).mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        os.link(image, folder / pictures / f"{number:08}{image.suffix}")
        boxes = "".join(f"{(number + n) % data.CLASSES} 0.5 0.{n + 3} 0.25 0.5\n" for n in range(3))
        caption = f"a picture of {image.parent.name}, number {number}\n"
        (folder / texts / f"{number:08}.txt").write_text(boxes if layout == "yolo" else caption)
    if layout == "yolo":
        names = [f"class {number}" for number in range(data.CLASSES)]
        (folder / "data.yaml").write_text(f"train: images/train\nnames: {names}\n")


def _set_for(space: Workspace, layout: str, kind: str) -> Path:
    if layout not in ("pairs", "yolo"):
        return data.packed(space, kind)

    def make(folder: Path) -> None:
        with space.scratch() as source:
            _write_annotated(source, data.plain_files(space, kind), layout)
            flags = ("--pair", "ext") if layout == "pairs" else ()
            run(space.shardfs, "pack", source, folder / data.SET_NAME, *flags)

    return space.cached(f"{kind}-{layout}-set", make)


def _on_disk(space: Workspace, layout: str, kind: str) -> Path:
    def make(folder: Path) -> None:
        source = _set_for(space, layout, kind) / data.SET_NAME
        run(space.shardfs, "copy", source, folder / "files", "--to", layout)

    return space.cached(f"{kind}-{layout}-files", make) / "files"


def _top_folder(space: Workspace, stack: ExitStack, mounted: bool, layout: str, kind: str) -> Path:
    if not mounted:
        return _on_disk(space, layout, kind)
    mount = stack.enter_context(mounts.shardfs(space, _set_for(space, layout, kind)))
    return mount.path / "as" / layout


def cold_pass(space: Workspace, mounted: bool, layout: str, kind: str) -> Figures:
    on_disk = _on_disk(space, layout, kind)
    wanted = [data.read_tree(space, on_disk / name, readers=8)[0] for name in FOLDERS[layout]]
    space.go_cold(space.shardfs)
    watch = Stopwatch()
    with ExitStack() as stack:
        top = _top_folder(space, stack, mounted, layout, kind)
        found = [data.read_tree(space, top / name)[0] for name in FOLDERS[layout]]
        seconds = watch.lap()
    expect(f"the bytes of as/{layout}", found, wanted)
    return {"seconds": seconds}


def _contents(tars: list[Path]) -> str:
    """A checksum of the members' bytes, since their headers have times."""
    return run("sh", "-c", 'cat "$@" | tar xiOf - | cksum', "sh", *tars)


def cat_tars(space: Workspace, mounted: bool, kind: str) -> Figures:
    real = sorted(_on_disk(space, "webdataset", kind).glob("*.tar"))
    wanted = _contents(real)
    space.go_cold(space.shardfs, "cat")
    watch = Stopwatch()
    with ExitStack() as stack:
        tars = sorted(_top_folder(space, stack, mounted, "webdataset", kind).glob("*.tar"))
        subprocess.run(["cat", *tars], stdout=subprocess.DEVNULL, check=True)
        seconds = watch.lap()
        expect("the members of the tars", _contents(tars), wanted)
    return {"seconds": seconds}


def rows() -> Iterator[Row]:
    for kind in ("small", "large"):
        for layout in FOLDERS:
            ours, peer = (job(cold_pass, mounted, layout, kind) for mounted in (True, False))
            work = f"Cold pass over `as/{layout}`, {kind}"
            yield Row(f"as-{layout}-{kind}", work, "plain files", faster(2), ours, peer)
        ours, peer = (job(cat_tars, mounted, kind) for mounted in (True, False))
        work = f"Cold `cat` of `as/webdataset`, {kind}"
        yield Row(f"as-webdataset-{kind}", work, "real tars", at_most(1.5), ours, peer)
