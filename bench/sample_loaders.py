"""One shuffled epoch from shardfs.open, or from a peer that is set up as its own manual advises.

Run as `python -m bench.sample_loaders LOADER SOURCE WORKERS DECODES`. SOURCE is a folder or its
URL. It imports first, and prints the times and a digest. With no workers there is no DataLoader.
"""

import functools
import importlib
import io
import json
import multiprocessing
import os
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.synchronize import Barrier
from typing import Any

import numpy as np
from PIL import Image

from bench import loaders
from bench.system import Meter

SHARDS = 16
BATCH = 64
Sample = dict[str, Any]


def digest(samples: Iterable[Sample]) -> int:
    """Of samples in any order. It is cheap, so that the loader's time shows."""
    total = 0
    for sample in samples:
        data = sample["data"]
        total += (len(data) + data[-13]) * (int(sample["label"]) + 1)
    return total


def decoded(sample: Sample) -> np.ndarray:
    data = sample["data"]
    return np.array(Image.open(io.BytesIO(data))) if data[1:4] == b"PNG" else loaders.decode(data)


def _collate(decodes: bool, samples: list[Sample]) -> Any:
    from torch.utils.data import default_collate

    if decodes:
        return default_collate([(decoded(sample), int(sample["label"])) for sample in samples])
    return [{"data": sample["data"], "label": int(sample["label"])} for sample in samples]


def _as_bucket(url: str) -> tuple[str, str]:
    """The benchmark's server answers a GET of S3 too. Gives its endpoint, and the s3:// URL."""
    scheme, _, host, path = url.split("/", 3)
    return f"{scheme}//{host}", f"s3://{path}"


def _shardfs(source: str) -> Any:
    import shardfs

    if not source.endswith(".tar"):
        return shardfs.open(source, "@mix=1")
    view = shardfs.open(source)
    image = "png" if "png" in view.schema else "jpg"
    return view.steps(f"@rename={image}:data/@columns=data,label/@mix=1")


def _litdata(source: str) -> Any:
    from litdata import StreamingDataset

    if "://" not in source:
        return StreamingDataset(source, shuffle=True)
    # It has no option for a server without TLS.
    importlib.import_module("litdata.streaming.downloader")._OBSTORE_CLIENT_OPTIONS[
        "allow_http"
    ] = True
    endpoint, url = _as_bucket(source)
    cache, options = os.environ["XDG_CACHE_HOME"], {"endpoint_url": endpoint}
    return StreamingDataset(url, cache, shuffle=True, storage_options=options)


def _mosaic(source: str) -> Any:
    from streaming import StreamingDataset

    if "://" not in source:
        return StreamingDataset(local=source, shuffle=True, batch_size=BATCH)
    os.environ["S3_ENDPOINT_URL"], url = _as_bucket(source)
    cache = os.environ["XDG_CACHE_HOME"]
    return StreamingDataset(remote=url, local=cache, shuffle=True, batch_size=BATCH)


def _webdataset(source: str) -> Any:
    import webdataset

    samples = webdataset.WebDataset(source, shardshuffle=SHARDS).shuffle(1000)
    return samples.map(lambda each: {"data": each.get("png") or each["jpg"], "label": each["cls"]})


def _datasets(source: str) -> Any:
    from braceexpand import braceexpand
    from datasets import load_dataset

    files = list(braceexpand(source))
    rows = load_dataset("parquet", data_files=files, split="train", streaming=True)
    return rows.shuffle(seed=1, buffer_size=1000)


def _lance(source: str) -> Any:
    from lance.torch.data import SafeLanceDataset

    return SafeLanceDataset(source)


LOADERS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "shardfs": ("shardfs", _shardfs),
    "litdata": ("litdata", _litdata),
    "mosaic": ("streaming", _mosaic),
    "webdataset": ("webdataset", _webdataset),
    "datasets": ("datasets", _datasets),
    "lance": ("lance.torch.data", _lance),
}


def _lance_samples(dataset: Any) -> Iterator[Sample]:
    order = random.Random(1).sample(range(len(dataset)), len(dataset))
    for start in range(0, len(order), 1024):
        yield from dataset.__getitems__(order[start : start + 1024])


def _await_others(imported: Barrier, _: int) -> None:
    imported.wait()


def _batches(name: str, dataset: Any, workers: int, collate: Any) -> Iterator[Any]:
    if name == "lance":
        from lance.torch.data import get_safe_loader

        imported = multiprocessing.get_context("spawn").Barrier(workers + 1)
        start = functools.partial(_await_others, imported)
        options = {"shuffle": True, "collate_fn": collate, "worker_init_fn": start}
        batches = iter(get_safe_loader(dataset, BATCH, workers, **options))
        imported.wait(300)
        return batches
    if name == "litdata":
        from litdata import StreamingDataLoader as Loader
    else:
        from torch.utils.data import DataLoader as Loader  # type: ignore[no-redef]
    return iter(Loader(dataset, batch_size=BATCH, num_workers=workers, collate_fn=collate))


def main() -> None:
    name, source, workers, decodes = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4] == "1"
    library, load = LOADERS[name]
    for module in (library, "torch") if workers else (library,):
        importlib.import_module(module)
    Image.init()
    meter = Meter()
    dataset = load(source)
    if workers == 0:
        found = digest(_lance_samples(dataset) if name == "lance" else dataset)
    else:
        batches = _batches(name, dataset, workers, functools.partial(_collate, decodes))
        if name == "lance":
            meter = Meter()  # Its workers must be spawned, and their imports are not timed.
        if decodes:
            found = sum(loaders.digest(zip(*batch, strict=True)) for batch in batches)
        else:
            found = sum(map(digest, batches))
    print(json.dumps({**meter.figures(), "digest": found}))


if __name__ == "__main__":
    main()
