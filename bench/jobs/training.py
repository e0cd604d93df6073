"""What a training job sees: decoded images a second, and how well `@mix` mixes."""

import json
import random
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from bench import data, loaders, mounts
from bench.cgroup import joining, memory_cap
from bench.model import Row, at_least, faster, job
from bench.system import MIB, Figures, Stopwatch, evict_files, expect, run
from bench.workspace import Workspace

CAP = 512 * MIB
TAR_SHARDS = 20
BATCH = 256
SEEDS = range(1, 6)
HELD_OUT = 7  # Every seventh sample.


def _tar_shards(space: Workspace) -> Path:
    """Shuffled as they are written, since WebDataset only shuffles shards and a buffer."""

    def make(folder: Path) -> None:
        import webdataset

        files = data.plain_files(space, "large")
        random.Random(0).shuffle(files)
        pattern, count = f"{folder}/%03d.tar", len(files) // TAR_SHARDS
        with webdataset.ShardWriter(pattern, maxcount=count, verbose=0) as shards:
            for path in files:
                label = int(path.parent.name)
                shards.write({"__key__": path.stem, "jpg": path.read_bytes(), "cls": label})

    return space.cached("large-shuffled-tars", make)


def _lance_table(space: Workspace) -> Path:
    def make(folder: Path) -> None:
        import lance
        import pyarrow

        rows = data.read_classes(data.plain(space, "large"))
        table = [{"data": image, "label": label} for image, _, _, label in rows]
        lance.write_dataset(pyarrow.Table.from_pylist(table), folder)

    return space.cached("large-lance", make)


SOURCES: dict[str, Callable[[Workspace], Path]] = {
    "shardfs": lambda space: data.packed(space, "large"),
    "plain": lambda space: data.plain(space, "large"),
    "webdataset": _tar_shards,
    "minddataset": lambda space: data.packed(space, "large"),
    "lance": _lance_table,
}


def _pixel_digest(space: Workspace) -> int:
    def make(folder: Path) -> None:
        rows = data.read_classes(data.plain(space, "large"))
        found = loaders.digest((loaders.decode(image), label) for image, _, _, label in rows)
        (folder / "digest").write_text(str(found))

    return int((space.cached("large-pixel-digest", make) / "digest").read_text())


def decoded_epoch(space: Workspace, loader: str) -> Figures:
    source, wanted = SOURCES[loader](space), _pixel_digest(space)
    evict_files(source)  # Only the data: libraries load parts of themselves as they run.
    with memory_cap(CAP) as group, ExitStack() as stack:
        watch = Stopwatch()
        if loader == "shardfs":
            source = stack.enter_context(mounts.shardfs(space, source, under=joining(group))).path
        mounting = watch.lap()
        epoch = json.loads(run(sys.executable, "-m", "bench.loaders", loader, source, group))
    expect("the pixels and labels of an epoch", epoch["digest"], wanted)
    return {"seconds": mounting + epoch["seconds"], "images": space.sizes.large}


def fashion(space: Workspace) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and the label of each sample of the small set, which is stored in class order."""

    def make(folder: Path) -> None:
        files = data.plain_files(space, "small")
        _, labels = np.unique([path.parent.name for path in files], return_inverse=True)
        pixels = [np.asarray(Image.open(path)).ravel() for path in files]
        np.savez(folder / "arrays", pixels=pixels, labels=labels)

    with np.load(space.cached("small-arrays", make) / "arrays.npz") as arrays:
        return arrays["pixels"].astype(np.float32) / 255, arrays["labels"]


def _accuracy(pixels: np.ndarray, labels: np.ndarray, order: np.ndarray, seed: int) -> float:
    """After one epoch at a constant rate, so that a bias of the last batches shows."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    x, y = torch.from_numpy(pixels), torch.from_numpy(labels)
    model = nn.Sequential(nn.Linear(x.shape[1], 128), nn.ReLU(), nn.Linear(128, data.CLASSES))
    optimizer = torch.optim.Adam(model.parameters())
    for batch in torch.from_numpy(order[order % HELD_OUT != 0]).split(BATCH):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimizer.step()
    return float((model(x[::HELD_OUT]).argmax(1) == y[::HELD_OUT]).float().mean())


def mixing(space: Workspace, step: str) -> Figures:
    """Means over the seeds, each of which takes the place of `{}` in the step."""
    pixels, labels = fashion(space)
    classes, accuracies = [], []
    with mounts.shardfs(space, data.packed(space, "small")) as mount:
        for seed in SEEDS:
            names = (mount.path / step.format(seed) / "lists/samples.list").read_text().split()
            order = np.array(names, np.int64)
            expect("each sample comes once", sorted(order) == list(range(len(labels))), True)
            starts = range(0, len(order) - BATCH + 1, BATCH)
            classes += [len(set(labels[order[at : at + BATCH]])) for at in starts]
            accuracies.append(_accuracy(pixels, labels, order, seed))
    return {"classes": statistics.mean(classes), "percent": 100 * statistics.mean(accuracies)}


def loader_rows() -> Iterator[Row]:
    ours = job(decoded_epoch, "shardfs")
    work = f"`DataLoader`, large, shuffled and decoded, in {CAP // MIB} MiB"
    for against in ("plain files", "WebDataset", "MindDataset", "Lance"):
        loader = against.split()[0].lower()
        yield Row(f"loader-{loader}", work, against, faster(1), ours, job(decoded_epoch, loader))


def mixing_rows() -> Iterator[Row]:
    mixed, shuffled, stored = (job(mixing, step).once() for step in ("@mix={}", "@shuffle={}", "."))
    for name, work, figure, least in (
        ("classes", f"Classes in a batch of {BATCH}", "classes", 0.95),
        ("accuracy", "Accuracy after an epoch", "percent", 0.98),
    ):
        yield Row(
            f"mix-{name}", work, "`@shuffle`", at_least(least), mixed, shuffled, figure, stored
        )
