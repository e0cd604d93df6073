"""Shards of the formats other than MindRecord."""

import functools
import io
import subprocess
import tarfile
import tempfile
from pathlib import Path

from support.machine import unavailable
from support.program import PROGRAM

WRITTEN = ["webdataset", "tfrecord", "parquet"]


@functools.cache
def _has_arrow_module():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cut").write_bytes(b"PAR1" + bytes(20))
        done = subprocess.run([PROGRAM, "info", f"{folder}/cut"], capture_output=True, check=False)
    return b"module" not in done.stderr


def require_format(name):
    if name in ("parquet", "arrow") and not _has_arrow_module():
        unavailable("the Arrow module is not built")


def write_tar(path, members):
    """`members` is {name: bytes or text}."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as tar:
        for name, content in members.items():
            content = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path
