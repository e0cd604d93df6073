"""Small, repeatable inputs. A tree is {relative path: bytes or text}."""

import io
import json
import os
import random
import struct
import zlib
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).absolute().parents[2]
FIXTURES = CHECKOUT / "tests" / "fixtures"
SHARED_DATA = CHECKOUT.parent / "shared" / "data"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def png(seed, side=8):
    """A valid grey image, different for each seed."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    lines = b"".join(b"\0" + noise(side, f"{seed}/{y}") for y in range(side))
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
        + chunk(b"IDAT", zlib.compress(lines))
        + chunk(b"IEND", b"")
    )


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def image_files(classes=("cat", "dog", "eel"), each=4):
    """Class folders of images, in path order."""
    paths = sorted(f"{name}/{i:03}.png" for name in classes for i in range(each))
    return {path: png(path) for path in paths}


def sample_files(rows, schema=None):
    """The tree that stages {column: value} rows under @samples/. `schema` is a schema.json."""
    files = {"@schema.json": json.dumps(schema)} if schema else {}
    for i, row in enumerate(rows):
        for column, value in row.items():
            stem = f"@samples/{i:08}/{column}"
            if isinstance(value, np.ndarray):
                files[f"{stem}.npy"] = npy(value)
            elif isinstance(value, bytes):
                files[f"{stem}.bin"] = value
            else:
                files[f"{stem}.txt"] = f"{value}\n"
    return files


def write_tree(root, files):
    root = Path(root)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def read_tree(root):
    """The files under a directory, less those that shardfs keeps for itself in staging."""
    files = {}
    for folder, folders, names in os.walk(root, onerror=_raise):
        folders[:] = [name for name in folders if name != ".shardfs"]
        for path in (Path(folder, name) for name in names):
            files[str(path.relative_to(root))] = path.read_bytes()
    return files


def _raise(error):
    raise error


def staging_of(set_path):
    return Path(f"{set_path}.staging")


def contents(samples):
    """The tree that the samples hold. No file may be there twice."""
    files = {sample["file_name"]: sample["data"] for sample in samples}
    assert len(files) == len(samples), "a sample is doubled"
    return files


def rejections(report):
    return {entry["file"]: entry["reason"] for entry in report["rejected"]}


def sample_names(numbers):
    return [f"{number:08}" for number in numbers]
