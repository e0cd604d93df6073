"""Has MindSpore write the sets in tests/fixtures, each beside the values it was given.

Run it with a Python that has MindSpore. In expected.jsonl, bytes are hex and arrays are lists.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from mindspore.mindrecord import FileWriter

Row = dict[str, Any]

KINDS = {
    "label": {"type": "int32"},
    "big": {"type": "int64"},
    "score": {"type": "float32"},
    "exact": {"type": "float64"},
    "file_name": {"type": "string"},
    "data": {"type": "bytes"},
    "tokens": {"type": "int32", "shape": [-1]},
    "boxes": {"type": "int64", "shape": [-1, 2]},
    "matrix": {"type": "float32", "shape": [2, 3]},
    "signal": {"type": "float64", "shape": [2, -1]},
}
FILES = {"file_name": {"type": "string"}, "label": {"type": "int32"}, "data": {"type": "bytes"}}
NAMES = ["plain.bin", "with space.bin", "猫/图.bin", 'it\'s "quoted".bin', "a,b%c.bin"]


def kinds_row(i: int) -> Row:
    """Values at the edges of each width that MessagePack and integer packing choose between."""
    return {
        "label": i % 3 - 1,
        "big": [0, 200, -200, 70000, -(2**31) - 1, 2**63 - 1, -(2**63)][i % 7],
        "score": float(np.float32(i / 10)),
        "exact": (i - 4) / 3 * 10.0 ** (i - 5),
        "file_name": f"{i}/{NAMES[i % len(NAMES)]}",
        "data": bytes(range(255, 255 - 9 * i, -1)),
        "tokens": np.array([i, -128, 128, -32769, 2**31 - 1, -(2**31)][: 1 + i % 6], np.int32),
        "boxes": np.array([[i, -1], [2**40, -(2**63)], [32767, 32768]][: 1 + i % 3], np.int64),
        "matrix": np.arange(6, dtype=np.float32).reshape(2, 3) / (i + 1),
        "signal": np.linspace(-1, i, 2 * (1 + i % 2)).reshape(2, -1),
    }


def file_row(i: int, size: int) -> Row:
    return {
        "file_name": f"{i % 3}/{i}.txt",
        "label": i % 3,
        "data": b"row %03d\n" % i * (size // 8),
    }


def write_set(
    path: Path, schema: Row, rows: list[Row], shards: int = 1, index: list[str] | None = None
) -> None:
    writer = FileWriter(str(path), shards)
    writer.set_header_size(16 << 10)
    writer.set_page_size(32 << 10)
    writer.add_schema(schema, path.parent.name)
    if index:
        writer.add_index(index)
    if rows:
        writer.write_raw_data([dict(row) for row in rows])
    writer.commit()


def plain(value: bytes | np.ndarray) -> Any:
    return value.hex() if isinstance(value, bytes) else value.tolist()


def main(root: Path) -> None:
    def start(name: str, rows: list[Row]) -> Path:
        folder = root / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        lines = [json.dumps(row, default=plain, ensure_ascii=False) + "\n" for row in rows]
        (folder / "expected.jsonl").write_text("".join(lines), encoding="utf-8")
        return folder / f"{name}.mindrecord"

    rows = [kinds_row(i) for i in range(12)]
    write_set(start("kinds", rows), KINDS, rows, 2, ["label", "file_name", "score"])
    rows = [file_row(i, 6000) for i in range(12)]
    write_set(start("pages", rows), FILES, rows)
    rows = [file_row(i, 16) for i in range(2)]
    write_set(start("sparse", rows), FILES, rows, 3)
    write_set(start("empty", []), FILES, [])
    rows = [{"label": i % 4, "text": f"line {i}"} for i in range(20)]
    write_set(start("scalars", rows), {"label": FILES["label"], "text": {"type": "string"}}, rows)
    rows = [{"tokens": kinds_row(i)["tokens"]} for i in range(6)]
    write_set(start("array", rows), {"tokens": KINDS["tokens"]}, rows)
    rows = [file_row(i, 16) for i in range(4)]
    prefix = start("union", rows)
    for part in range(2):
        write_set(Path(f"{prefix}{part}"), FILES, rows[2 * part : 2 * part + 2])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "fixtures")
