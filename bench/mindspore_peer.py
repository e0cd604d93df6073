"""MindSpore's reader and writers. They run in one worker process, so importing is never timed."""

import functools
import multiprocessing
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import ParamSpec, TypeVar

from bench import data
from bench.system import BenchError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _load() -> None:
    import mindspore.dataset
    import mindspore.mindrecord
    import pandas  # noqa: F401  CsvToMR imports it on first use.

    multiprocessing.set_start_method("fork", force=True)  # The parallel writer needs it.
    mindspore.dataset.config.set_prefetch_size(1024)


@functools.cache
def worker() -> ProcessPoolExecutor:
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    pool.submit(_load).result()
    return pool


def call(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    try:
        return worker().submit(function, *args, **kwargs).result()
    except (RuntimeError, ValueError) as error:
        raise BenchError(f"MindSpore: {error}") from error


def labelled_checksum(image: bytes, label: int) -> int:
    return zlib.crc32(image, label)


def read_images(shard: Path, workers: int) -> int:
    from mindspore.dataset import MindDataset

    rows = MindDataset(str(shard), ["data", "label"], num_parallel_workers=workers, shuffle=False)
    pairs = rows.create_tuple_iterator(num_epochs=1, output_numpy=True, do_copy=False)
    return sum(labelled_checksum(image, int(label)) for image, label in pairs)


def write_images(source: Path, folder: Path, shards: int, parallel: int, batch: int) -> None:
    """Writes the columns and the index that `shardfs pack` does."""
    from mindspore.mindrecord import FileWriter

    writer = FileWriter(str(folder / data.SET_NAME), shards)
    types = {"data": "bytes", "file_name": "string", "class_name": "string", "label": "int32"}
    writer.add_schema({name: {"type": kind} for name, kind in types.items()})
    writer.add_index(["file_name", "class_name", "label"])
    rows = []
    for image, class_name, name, label in data.read_classes(source):
        names = {"file_name": f"{class_name}/{name}", "class_name": class_name}
        rows.append({"data": image, "label": label, **names})
        if len(rows) == batch:
            writer.write_raw_data(rows, parallel_writer=bool(parallel))
            rows = []
    if rows:
        writer.write_raw_data(rows, parallel_writer=bool(parallel))
    writer.commit()


def convert_csv(table: Path, folder: Path) -> None:
    from mindspore.mindrecord import CsvToMR

    CsvToMR(str(table), str(folder / data.SET_NAME)).transform()
