"""Epochs of an unchanged ImageFolder script under @resize, and on plain files."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench import loaders, mounts, photos
from bench.model import Row, faster, job
from bench.system import Figures, expect, run
from bench.workspace import Workspace

SIDE = 256
# The photographs' width, how many of them to take for each thousand large files, and the targets.
KINDS = {"small": (500, 300, 0.8, 2), "large": (1632, 60, 2, 10)}


def _count(space: Workspace, kind: str) -> int:
    return space.sizes.large * KINDS[kind][1] // 1000


def _folder(space: Workspace, kind: str) -> Path:
    def make(folder: Path) -> None:
        photos.write(folder, _count(space, kind), 10, width=KINDS[kind][0], quality=85)

    return space.cached(f"photos-{kind}", make)


def _two_epochs(folder: Path, count: int) -> Figures:
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    start = time.perf_counter()
    steps = transforms.Compose([transforms.RandomResizedCrop(224), transforms.PILToTensor()])
    pictures = datasets.ImageFolder(folder, steps)
    loader = DataLoader(
        pictures, loaders.BATCH, True, num_workers=loaders.WORKERS, persistent_workers=True
    )
    figures = {}
    for epoch in ("first", "later"):
        expect("pictures", sum(len(labels) for _, labels in loader), count)
        figures[f"{epoch} seconds"] = time.perf_counter() - start
        start = time.perf_counter()
    return figures


def resized(space: Workspace, kind: str) -> Figures:
    def make(folder: Path) -> None:
        run(space.shardfs, "pack", _folder(space, kind), folder / "set.mindrecord")

    with mounts.shardfs(space, space.cached(f"photos-{kind}-set", make)) as mount:
        return _two_epochs(mount.path / f"@resize={SIDE}/as/imagefolder/train", _count(space, kind))


def plain(space: Workspace, kind: str) -> Figures:
    return _two_epochs(_folder(space, kind), _count(space, kind))


def rows() -> Iterator[Row]:
    for kind, (width, _, *targets) in KINDS.items():
        for epoch, target in zip(("first", "later"), targets, strict=True):
            work = (
                f"`ImageFolder` under `@resize={SIDE}`, {width} by {width * 3 // 4}, {epoch} epoch"
            )
            jobs = job(resized, kind), job(plain, kind)
            name = f"resize-{kind}-{epoch}"
            yield Row(name, work, "plain files", faster(target), *jobs, f"{epoch} seconds")
