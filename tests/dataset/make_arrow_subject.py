"""Has pyarrow write the conformance suite's rows as Arrow, a format that shardfs only reads."""

from pathlib import Path

import pyarrow as pa

SAMPLES = 600
SCHEMA = pa.schema(
    {
        "label": pa.int32(),
        "id": pa.int64(),
        "score": pa.float32(),
        "exact": pa.float64(),
        "name": pa.string(),
        "data": pa.binary(),
        "one": pa.list_(pa.int32(), 1),
        "points": pa.list_(pa.list_(pa.float32(), 2)),
    }
)


def row(number):
    """As row_of_every_type, less some_cells."""
    digits = b"" if number % 5 == 0 else b"%d" % number
    values = [
        number % 3,
        2**63 - 1 - number,
        number / 4,
        number / 3,
        "" if number % 7 == 0 else f'"猫/{number}',
        digits.ljust(len(digits) * 300, bytes([number % 256])),
        [-number],
        [[2 * i, 2 * i + 1] for i in range(number % 4 + 1)],
    ]
    if number % 3 == 0:
        values[number % 8] = None
    return dict(zip(SCHEMA.names, values, strict=True))


if __name__ == "__main__":
    table = pa.Table.from_pylist([row(number) for number in range(SAMPLES)], SCHEMA)
    path = Path(__file__).with_name("every_type.arrow")
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(path, SCHEMA, options=options) as writer:
        writer.write_table(table, max_chunksize=250)
