"""The kinds of data, and the formats that hold them. Each set is made once.

Every set has the columns `data`, `id`, `label`, `class_name`, `file_name` and `score`, and is
stored in class order. So one job fits all of them, and must give the same answer on each format.
"""

import gzip
import io
import json
import struct
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from bench import corpus, mds, photos
from bench.system import run
from bench.workspace import Workspace

CLASSES = 10
SHARDS = 2
LONG_VALUES = 4


def _images(size: int) -> pa.Array:
    def jpegs() -> Iterator[bytes]:
        for picture in photos.crops(400 * size, areas=(8_000, 24_000)):
            picture.save(file := io.BytesIO(), "JPEG", quality=95)
            yield file.getvalue()

    return pa.array(jpegs())


def _token_lists(count: int, length: int) -> pa.Array:
    tokens = np.random.default_rng(0).integers(0, 50_000, count * length, np.int32)
    return pa.ListArray.from_arrays(np.arange(count + 1, dtype=np.int32) * length, tokens)


def _videos(size: int) -> pa.Array:
    random, header = np.random.default_rng(0), b"\0\0\0\x18ftypisom\0\0\2\0isommp41"
    return pa.array(header + random.bytes(4_000_000 * size) for _ in range(LONG_VALUES))


def _objects(count: int) -> pa.Array:
    """Seven boxes for each image, as Hugging Face's detection sets have them."""
    corners = np.random.default_rng(0).uniform(1, 35, count * 28).astype(np.float32)
    starts = np.arange(count + 1, dtype=np.int32) * 7
    lists = (pa.FixedSizeListArray.from_arrays(corners, 4), np.arange(count * 7) % CLASSES)
    members = [pa.ListArray.from_arrays(starts, each) for each in lists]
    return pa.StructArray.from_arrays(members, ["bbox", "category"])


@dataclass(frozen=True)
class Kind:
    values: Callable[[int], pa.Array]
    extension: str
    mds_encoding: str


# At ten times the size, the last two have longer values, and the others more samples.
KINDS = {
    "images": Kind(_images, "jpg", "bytes"),
    "boxes": Kind(_images, "jpg", ""),
    "text": Kind(lambda size: corpus.documents(4_000 * size)["text"].chunk(0), "txt", "str"),
    "tokens": Kind(lambda size: _token_lists(400 * size, 2048), "npy", "ndarray:int32:2048"),
    "arrays": Kind(lambda size: _token_lists(LONG_VALUES, 400_000 * size), "npy", ""),
    "videos": Kind(_videos, "mp4", "bytes"),
}


@dataclass(frozen=True)
class Data:
    kind: str
    size: int

    @lru_cache(maxsize=1)  # noqa: B019
    def table(self) -> pa.Table:
        values, extension = KINDS[self.kind].values(self.size), KINDS[self.kind].extension
        ids = np.arange(len(values))
        labels = ids * min(CLASSES, len(values)) // len(values)
        return pa.table(
            {
                "data": values,
                "id": ids,
                "label": labels,
                "class_name": [f"c{label}" for label in labels],
                "file_name": [f"c{label}/{id:07}.{extension}" for id, label in enumerate(labels)],
                "score": np.random.default_rng(0).random(len(values)),
                **({"objects": _objects(len(values))} if self.kind == "boxes" else {}),
            }
        )

    def parts(self, folder: Path, extension: str) -> Iterator[tuple[pa.Table, Path]]:
        rows = len(self.table()) // SHARDS
        for number in range(SHARDS):
            yield self.table().slice(number * rows, rows), folder / f"part-{number}.{extension}"

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Each value's name, and its bytes as a mount shows them."""
        for name, value in zip(self.table()["file_name"], self.table()["data"], strict=True):
            if isinstance(value, pa.ListScalar):
                np.save(file := io.BytesIO(), value.values.to_numpy())
                yield name.as_py(), file.getvalue()
            else:
                ending = b"\n" if isinstance(value, pa.StringScalar) else b""
                yield name.as_py(), value.as_buffer().to_pybytes() + ending

    def metadata(self) -> bytes:
        pyarrow.csv.write_csv(self.table().select(["file_name", "id", "score"]), to := io.BytesIO())
        return to.getvalue()


def _parquet(_: Workspace, data: Data, folder: Path) -> None:
    for table, path in data.parts(folder, "parquet"):
        pq.write_table(table, path)


def _arrow(_: Workspace, data: Data, folder: Path) -> None:
    for table, path in data.parts(folder, "arrow"):
        with pa.ipc.new_stream(path, table.schema) as stream:
            stream.write_table(table, max_chunksize=1000)  # As `datasets` does.


def _csv(_: Workspace, data: Data, folder: Path) -> None:
    for table, path in data.parts(folder, "csv"):
        pyarrow.csv.write_csv(table, path)


def _json_lines(extension: str, _: Workspace, data: Data, folder: Path) -> None:
    for table, path in data.parts(folder, extension):
        with pa.output_stream(path) as file:  # It compresses by the extension.
            file.write("".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode())


def _by_copy(to: str, space: Workspace, data: Data, folder: Path) -> None:
    target = (folder / "part-", "--page-size", "64M") if to == "mindrecord" else (folder,)
    source = folder_of(space, data, "parquet")
    run(space.shardfs, "copy", source, *target, "--to", to, "--shards", SHARDS)


def _gzipped_tars(space: Workspace, data: Data, folder: Path) -> None:
    for path in folder_of(space, data, "webdataset").glob("*.tar"):
        (folder / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))


def _mds(_: Workspace, data: Data, folder: Path) -> None:
    def encoded(value: pa.Scalar) -> bytes:
        if isinstance(value, pa.ListScalar):
            return value.values.to_numpy().tobytes()
        if isinstance(value, pa.BinaryScalar):  # A string is one too.
            return value.as_buffer().to_pybytes()
        return struct.pack("<d" if isinstance(value, pa.DoubleScalar) else "<q", value.as_py())

    table = data.table()
    first = KINDS[data.kind].mds_encoding or f"ndarray:int32:{len(table['data'][0])}"
    encodings = zip(table.column_names, (first, "int", "int", "str", "str", "float64"), strict=True)
    rows = ([*map(encoded, row)] for row in zip(*table.columns, strict=True))
    mds.write(folder, dict(encodings), rows, table.nbytes // SHARDS)


def _zip(_: Workspace, data: Data, folder: Path) -> None:
    with zipfile.ZipFile(
        folder / "files.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as zipped:
        for name, contents in (*data.files(), ("metadata.csv", data.metadata())):
            zipped.writestr(name, contents)


def _files(_: Workspace, data: Data, folder: Path) -> None:
    for name, contents in data.files():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(contents)
    (folder / "metadata.csv").write_bytes(data.metadata())


def _fork(space: Workspace, data: Data, folder: Path) -> None:
    """Its base is Parquet with a hundredth of the scores wrong, and more samples at its end."""
    table, fork = data.table(), folder / "set.shardfs"
    is_wrong = table["id"].to_numpy() % 100 == 0
    scores = pa.array(np.where(is_wrong, -1, table["score"].to_numpy()))
    more = table.slice(0, 1 + len(table) // 100)
    more = more.set_column(1, "id", pa.array(-1 - np.arange(len(more))))
    pq.write_table(pa.concat_tables([table.set_column(5, "score", scores), more]), folder / "base")
    pq.write_table(table.select(["id", "score"]).filter(is_wrong), folder / "scores")
    run(space.shardfs, "fork", folder / "base", fork)
    run(space.shardfs, "edit", fork, "--drop-steps", "id=..-1")
    run(space.shardfs, "edit", fork, "--update", folder / "scores", "--key", "id")


@dataclass(frozen=True)
class Format:
    write: Callable[[Workspace, Data, Path], None]
    named: str  # The files that a command is given. With none, it is given the folder.
    kinds: str = " ".join(KINDS)
    widened: tuple[str, ...] = ()  # The kinds whose values come back in another type.


FORMATS = {
    "parquet": Format(_parquet, "*"),
    "mindrecord": Format(partial(_by_copy, "mindrecord"), "part-0"),
    "webdataset": Format(partial(_by_copy, "webdataset"), "*.tar"),
    "tar.gz": Format(_gzipped_tars, "*", "images text tokens"),
    "tfrecord": Format(partial(_by_copy, "tfrecord"), "*.tfrecord"),
    "arrow": Format(_arrow, "*"),
    "mds": Format(_mds, "index.json", "images text tokens arrays videos"),
    "jsonl": Format(partial(_json_lines, "jsonl"), "*", "text tokens", ("tokens",)),
    "jsonl.zst": Format(partial(_json_lines, "jsonl.zst"), "*", "text"),
    "csv": Format(_csv, "*", "text"),
    "zip": Format(_zip, "*", "images videos"),
    "folder": Format(_files, "", "images videos"),
    "fork": Format(_fork, "*.shardfs"),
}


def folder_of(space: Workspace, data: Data, name: str) -> Path:
    return space.cached(
        f"{data.kind}-{data.size}-{name}", partial(FORMATS[name].write, space, data)
    )
