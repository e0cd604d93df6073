"""Looks into shard files and damages them, without the help of shardfs."""

import contextlib
import json
import sqlite3
import struct
from pathlib import Path


def shards_of(set_path):
    set_path = Path(set_path)
    return sorted(
        path
        for path in set_path.parent.iterdir()
        if path.name.rstrip("0123456789") == set_path.name
    )


def index_of(shard):
    return Path(f"{shard}.db")


def read_header(shard):
    with open(shard, "rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        return json.loads(file.read(length))


def overwrite(path, offset, content):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(content)


def write_header(shard, text):
    overwrite(shard, 0, struct.pack("<Q", len(text.encode())) + text.encode())


def edit_header(shard, **changes):
    write_header(shard, json.dumps({**read_header(shard), **changes}))


def sql(shard, statement, *values):
    with contextlib.closing(sqlite3.connect(index_of(shard))) as index, index:
        return index.execute(statement, values).fetchall()


def record_offset(shard, row, kind):
    """Where a row's "RAW" or "BLOB" record starts in the file, at its 8-byte length."""
    header = read_header(shard)
    query = f"SELECT PAGE_ID_{kind}, PAGE_OFFSET_{kind} FROM INDEXES WHERE ROW_ID = ?"
    ((page, offset),) = sql(shard, query, row)
    return header["header_size"] + page * header["page_size"] + offset
