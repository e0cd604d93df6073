"""MosaicML's shards, as `streaming` would write them."""

import itertools
import json
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

SIZES = {"int": 8, "float64": 8}  # Of the encodings that have a fixed one.


def write(
    folder: Path,
    encodings: dict[str, str],
    rows: Iterable[Sequence[bytes]],
    shard_size: int = 64 << 20,
) -> None:
    """A row has the encoded value of each column, in the order of `encodings`."""
    shards: list[dict[str, object]] = []
    records: list[bytes] = []
    sizes = [SIZES.get(encoding) for encoding in encodings.values()]

    def end_shard() -> None:
        offsets = list(itertools.accumulate(map(len, records), initial=4 * len(records) + 8))
        name, head = f"shard.{len(shards):05}.mds", [len(records), *offsets]
        (folder / name).write_bytes(struct.pack(f"<{len(head)}I", *head) + b"".join(records))
        shards.append(
            {
                "column_encodings": list(encodings.values()),
                "column_names": list(encodings),
                "column_sizes": sizes,
                "format": "mds",
                "raw_data": {"basename": name, "bytes": offsets[-1], "hashes": {}},
                "samples": len(records),
                "version": 2,
            }
        )
        records.clear()

    written = 0
    for row in rows:
        if written >= (len(shards) + 1) * shard_size:
            end_shard()
        lengths = [len(value) for value, size in zip(row, sizes, strict=True) if size is None]
        records.append(b"".join([struct.pack(f"<{len(lengths)}I", *lengths), *row]))
        written += len(records[-1])
    end_shard()
    (folder / "index.json").write_text(json.dumps({"shards": shards, "version": 2}))
