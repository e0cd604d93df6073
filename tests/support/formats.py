"""Shards of the formats other than MindRecord."""

import io
import tarfile

WRITTEN = ["webdataset", "tfrecord", "parquet"]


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
