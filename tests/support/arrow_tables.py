"""A table of every Arrow type, with what shardfs should show of it, and pyarrow's ways to save it.

Run in tests/ as `python -m support.arrow_tables`, it writes the seeds in fuzz/seeds/arrow/.
"""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LONG = "more than twelve bytes, and more than the sixty-four that are simply copied"
POINT = pa.struct([("x", pa.int8()), ("tags", pa.list_(pa.string()))])

# name: (Arrow's type, two values, our type, what they show as). A third row is null.
TYPES = {
    "flag": (pa.bool_(), [True, False], "int32", [1, 0]),
    "i8": (pa.int8(), [-128, 127], "int32", None),
    "u16": (pa.uint16(), [0, 65535], "int32", None),
    "u32": (pa.uint32(), [1, 2**32 - 1], "int64", None),
    "i64": (pa.int64(), [-(2**63), 2**63 - 1], "int64", None),
    "small": (pa.uint64(), [0, 2**63 - 1], "int64", None),
    "huge": (pa.uint64(), [1, 2**64 - 1], "string", ["1", "18446744073709551615"]),
    "half": (pa.float16(), [-1.5, 65504.0], "float32", None),
    "real": (pa.float64(), [0.1, float("-inf")], "float64", None),
    "text": (pa.large_string(), ["猫\0", ""], "string", None),
    "view": (pa.string_view(), ["short", LONG], "string", None),
    "blob": (pa.binary(), [b"\xff\0", b""], "bytes", None),
    "fixed": (pa.binary(2), [b"ab", b"\0\0"], "bytes", None),
    "coded": (pa.dictionary(pa.int8(), pa.string()), [LONG, "b"], "string", None),
    "day": (pa.date32(), [-1, 3_000_000], "string", ["1969-12-31", "+10183-09-21"]),
    "day64": (pa.date64(), [0, 86_400_000], "string", ["1970-01-01", "1970-01-02"]),
    "clock": (
        pa.time64("us"),
        [1, 86_399_000_000],
        "string",
        ["00:00:00.000001", "23:59:59.000000"],
    ),
    "moment": (
        pa.timestamp("ms", "Asia/Tokyo"),
        [-1, 1_700_000_000_123],
        "string",
        ["1969-12-31T23:59:59.999Z", "2023-11-14T22:13:20.123Z"],
    ),
    "span": (pa.duration("ms"), [-1500, 7], "string", ["-PT1.500S", "PT0.007S"]),
    "money": (pa.decimal128(9, 8), [Decimal("-1e-8"), 1], "string", ["-0.00000001", "1.00000000"]),
    "vast": (pa.decimal256(60, 0), [-(10**59), 0], "string", [str(-(10**59)), "0"]),
    "ids": (pa.list_(pa.int16()), [[1, -2], []], "int32[-1]", None),
    "mask": (pa.large_list(pa.bool_()), [[True], [False, True]], "int32[-1]", [[1], [0, 1]]),
    "boxes": (pa.list_(pa.list_(pa.float32(), 2)), [[[1, 2], [3, 4]], []], "float32[-1,2]", None),
    "holes": (pa.list_(pa.int32()), [[1], [None, 2]], "string", ["[1]", "[null,2]"]),
    "ragged": (
        pa.list_(pa.list_(pa.float64())),
        [[[0.5], [], None], [[float("nan"), None]]],
        "string",
        ["[[0.5],[],null]", "[[NaN,null]]"],
    ),
    "words": (pa.list_(pa.string()), [['a"\n', None], []], "string", ['["a\\"\\n",null]', "[]"]),
    "parts": (pa.list_(pa.binary()), [[b"\xff"], [b""]], "string", ['["/w=="]', '[""]']),
    "lookup": (
        pa.map_(pa.string(), pa.bool_()),
        [[("a", True), ("a", None)], []],
        "string",
        ['[["a",true],["a",null]]', "[]"],
    ),
    "points": (
        pa.list_(POINT),
        [[{"x": 1, "tags": ["a", "b"]}, None], [{"x": None, "tags": []}]],
        "string",
        ['[{"x":1,"tags":["a","b"]},null]', '[{"x":null,"tags":[]}]'],
    ),
    "nothing": (pa.null(), [None, None], "string", None),
}


def every_type():
    return pa.table({name: pa.array([*each[1], None], each[0]) for name, each in TYPES.items()})


def ipc_only_types():
    """Layouts that Parquet does not have, and the samples that they give."""
    union = [pa.array([7, 8]), pa.array(["a"])]
    table = {
        "runs": pa.RunEndEncodedArray.from_arrays([2, 3], ["a", None]),
        "viewed": pa.ListViewArray.from_arrays([1, 0, 0], [2, 1, 0], [1, 2, 3]),
        "either": pa.UnionArray.from_dense(
            pa.array([0, 1, 0], pa.int8()), pa.array([0, 0, 1], pa.int32()), union, ["n", "s"]
        ),
        "empty": pa.array([{}, None, {}], pa.struct([])),
        "gap": pa.array([(1, -2, 3), None, None], pa.month_day_nano_interval()),
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(6).reshape(3, 1, 2)),
    }
    gap = "P1M-2DT0.000000003S"
    return pa.table(table), [
        {
            "runs": "a",
            "viewed": [2, 3],
            "either_n": 7,
            "empty": "{}",
            "gap": gap,
            "tensor": [[0, 1]],
        },
        {"runs": "a", "viewed": [1], "either_s": "a", "tensor": [[2, 3]]},
        {"viewed": [], "either_n": 8, "empty": "{}", "tensor": [[4, 5]]},
    ]


def write_ipc(table, path, new=pa.ipc.new_file, rows=None, **options):
    with new(str(path), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)


WRITERS = {
    "parquet": pq.write_table,
    "parquet_v2": lambda table, path: pq.write_table(
        table,
        path,
        row_group_size=2,
        compression="zstd",
        data_page_version="2.0",
        use_dictionary=False,
        write_statistics=False,
    ),
    "file": write_ipc,
    "feather": lambda table, path: write_ipc(table, path, compression="lz4"),
    "stream": lambda table, path: write_ipc(table, path, pa.ipc.new_stream, rows=2),
}

if __name__ == "__main__":
    seeds = Path(__file__).parents[1] / "fuzz/seeds/arrow"
    for name in ("parquet", "parquet_v2", "feather", "stream"):
        WRITERS[name](every_type(), seeds / name)
    write_ipc(ipc_only_types()[0], seeds / "layouts")
