"""One shuffled epoch of decoded images, from each kind of storage as its own manual advises.

Run as `python -m bench.loaders LOADER SOURCE CGROUP_PROCS`. It imports first and then joins the
cgroup, so the cap holds the data and not the libraries. It prints the seconds and a digest.
"""

import functools
import importlib
import io
import json
import multiprocessing
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Sequence
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bench.system import Stopwatch

BATCH = 64
WORKERS = len(os.sched_getaffinity(0))
SIDE = 192  # A crop and no resizing, so that every library must come to the same pixels.
VIEW = "@mix=1"

Batches = Iterable[Sequence[Any]]


def decode(jpeg: bytes) -> np.ndarray:
    return np.array(Image.open(io.BytesIO(jpeg)).convert("RGB").crop((0, 0, SIDE, SIDE)))


def digest(pairs: Iterable[tuple[Any, Any]]) -> int:
    """Of pixels and their labels, in any order."""
    return sum(zlib.crc32(np.asarray(pixels).data, int(label)) for pixels, label in pairs)


def _decode_file(path: str) -> np.ndarray:
    with open(path, "rb", buffering=0) as file:  # Buffering would cost an ioctl.
        return decode(file.read())


def _data_loader(dataset: Any, **options: Any) -> Batches:
    from torch.utils.data import DataLoader

    return DataLoader(dataset, BATCH, num_workers=WORKERS, **options)


class _Listed:
    def __init__(self, view: Path) -> None:
        self._labels = (view / "@columns=label/tables/data.csv").read_text().split()[1:]
        self._paths = (view / "lists/data.list").read_text().splitlines()

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        return _decode_file(self._paths[index]), int(self._labels[index])


def _shardfs(mount: Path, _: Stopwatch) -> Batches:
    return _data_loader(_Listed(mount / VIEW))


def _plain(folder: Path, _: Stopwatch) -> Batches:
    from torchvision.datasets import ImageFolder

    return _data_loader(ImageFolder(folder, loader=_decode_file), shuffle=True)


def _webdataset(folder: Path, _: Stopwatch) -> Batches:
    import webdataset

    shards = [str(path) for path in sorted(folder.iterdir())]
    samples = webdataset.WebDataset(shards, shardshuffle=len(shards)).shuffle(1000)
    return _data_loader(samples.to_tuple("jpg", "cls").map_tuple(decode, int))


def _minddataset(folder: Path, _: Stopwatch) -> Batches:
    """MindSpore's own pipeline, which decodes in C++ threads, takes the DataLoader's place."""
    from mindspore.dataset import MindDataset, vision

    rows = MindDataset(str(min(folder.iterdir())), ["data", "label"], WORKERS, shuffle=True)
    steps = [vision.Decode(), vision.Crop((0, 0), SIDE)]
    batches = rows.map(steps, "data", num_parallel_workers=WORKERS).batch(BATCH)
    return batches.create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False)


def _decode_rows(rows: list[dict[str, Any]]) -> Any:
    from torch.utils.data import default_collate

    return default_collate([(decode(row["data"]), row["label"]) for row in rows])


def _join_cap() -> None:
    Path(sys.argv[3]).write_text(str(os.getpid()))


def _start_spawned_worker(imported: Barrier, _: int) -> None:
    _join_cap()
    imported.wait()


def _lance(folder: Path, watch: Stopwatch) -> Batches:
    """Lance's workers must be spawned, so they import anew, which is neither timed nor capped."""
    from lance.torch.data import SafeLanceDataset, get_safe_loader

    imported = multiprocessing.get_context("spawn").Barrier(WORKERS + 1)
    start = functools.partial(_start_spawned_worker, imported)
    options = {"shuffle": True, "collate_fn": _decode_rows, "worker_init_fn": start}
    batches = iter(get_safe_loader(SafeLanceDataset(str(folder)), BATCH, WORKERS, **options))
    imported.wait(300)
    _join_cap()
    watch.lap()
    return batches


LOADERS: dict[str, tuple[str, Callable[[Path, Stopwatch], Batches]]] = {
    "shardfs": ("torch", _shardfs),
    "plain": ("torchvision", _plain),
    "webdataset": ("webdataset", _webdataset),
    "minddataset": ("mindspore.dataset", _minddataset),
    "lance": ("lance.torch.data", _lance),
}


def main() -> None:
    library, load = LOADERS[sys.argv[1]]
    importlib.import_module(library)
    Image.init()
    if load is not _lance:
        _join_cap()
    watch = Stopwatch()
    batches = load(Path(sys.argv[2]), watch)
    found = sum(digest(zip(*batch, strict=True)) for batch in batches)
    print(json.dumps({"seconds": watch.lap(), "digest": found}))


if __name__ == "__main__":
    main()
