"""Rows with every kind of column and the awkward values of each."""

import math

import numpy as np

from support.data import noise, png

SCHEMA = {
    "columns": {
        "i32": {"type": "int32"},
        "i64": {"type": "int64"},
        "f32": {"type": "float32"},
        "f64": {"type": "float64"},
        "text": {"type": "string"},
        "image": {"type": "bytes"},
        "payload": {"type": "bytes"},
        "ids": {"type": "int32", "shape": [-1]},
        "wide": {"type": "int64", "shape": [2, 2]},
        "boxes": {"type": "float32", "shape": [-1, 2]},
        "one": {"type": "float64", "shape": [1]},
    },
    "index": ["i32", "text", "f32"],
    "description": 'every kind, "quoted", 中文',
}

_SCALARS = [
    (0, 0, 0.0, 0.0, ""),
    (-(2**31), -(2**63), 0.1, 0.1, "a/b"),
    (2**31 - 1, 2**63 - 1, 3.4028235e38, 1.7976931348623157e308, "two\nlines\n"),
    (7, 2**53 + 1, 1e-45, 5e-324, ".hidden 100%"),
    (7, -1, -0.0, -math.inf, "猫'); DROP TABLE INDEXES;--"),
    (8, 128, 16777216.0, math.nan, "007"),
]

ROWS = [
    {
        "i32": i32,
        "i64": i64,
        "f32": np.float32(f32).item(),
        "f64": f64,
        "text": text,
        "image": png(i),
        "payload": [b"", b"plain words\n", png("x"), noise(70_000), b"ENCRYPT", b"\0HASH"][i],
        "ids": np.array([0, -129, 32768, 2**31 - 1, -(2**31), 127][: i + 1], np.int32),
        "wide": np.array([[i, i64], [-(2**31) - 1, 255]], np.int64),
        "boxes": np.arange(2 * (i + 1), dtype=np.float32).reshape(-1, 2) / np.float32(3),
        "one": np.array([f64], np.float64),
    }
    for i, (i32, i64, f32, f64, text) in enumerate(_SCALARS)
]


def exact(rows):
    """Rows in a form whose == tells dtypes, shapes and -0.0 apart, and holds for NaN."""

    def value(item):
        if isinstance(item, np.ndarray):
            return (item.dtype.name, item.shape, item.tobytes())
        return item.hex() if isinstance(item, float) else item

    return [{column: value(item) for column, item in row.items()} for row in rows]
