#!/usr/bin/env python3
"""Fails if an #include goes against the layers of docs/internals/architecture.md."""

import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each layer may include itself and those before it. `shardfs` is the public headers.
LAYERS = [
    "shardfs",
    "base",
    "media",
    "io",
    "dataset",
    "formats",
    "arrow_module",
    "store",
    "ingest",
    "query",
    "reader",
    "tree",
    "fuse",
    "daemon",
    "cli",
    "python",
]
# What a folder must not know of, even through another header, though the order would allow it.
BARRED = {
    "io/": ("media/",),
    "dataset/": ("media/", "io/"),
    "arrow_module/": ("shardfs/", "base/", "media/", "io/", "dataset/"),
    "formats/mindrecord/codec/": ("base/files/file.h", "media/", "io/"),
    "formats/": ("media/",),
    "query/": ("io/", "formats/", "store/", "ingest/"),
    "tree/": ("io/", "formats/", "store/", "ingest/"),
    "fuse/": ("formats/",),
    "python/": ("tree/", "fuse/", "daemon/", "cli/"),
}
# The one header that a barred file may include all the same: as/webdataset shows a format.
EXCEPTED = {("tree/layouts/shard_layouts.cc", "formats/webdataset/tar_outline.h")}
# Libraries that only one folder may use, by the start of their headers' names.
CONFINED = {
    "fuse": "fuse/",
    "sqlite3": "formats/mindrecord/index/",
    "zip.h": "ingest/zip/",
    "CLI/": "cli/",
    "nanobind/": "python/",
    "gallery_assets.h": "tree/gallery/",
    **dict.fromkeys(["jpeglib", "png.h", "webp/", "tiff", "stb/", "libexif/", "sndfile"], "media/"),
    "arrow/": "arrow_module/",
    "parquet/": "arrow_module/",
}
# Our own headers that are private to their folder, and the few other places that may include them.
PRIVATE = {"formats/mindrecord/": ("formats/registry.cc", "store/mindrecord/")}
# Made by CMake, and treated like a library's.
GENERATED = {"gallery_assets.h"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def includes_of(name: str) -> Iterator[tuple[int, str, bool]]:
    """Each #include's line and header, and whether that is ours."""
    path = Path("include" if name.startswith("shardfs/") else "src", name)
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if match := INCLUDE.match(line):
            yield number, match[2], match[1] == '"' and match[2] not in GENERATED


@functools.cache
def reached_from(header: str) -> frozenset[str]:
    inner = (reached_from(name) for _, name, is_ours in includes_of(header) if is_ours)
    return frozenset([header]).union(*inner)


def fault(name: str, header: str, is_ours: bool) -> str | None:
    if not is_ours:
        owner = next((o for start, o in CONFINED.items() if header.startswith(start)), "")
        return None if name.startswith(owner) else f"only {owner} may include it"
    layer, target = name.split("/")[0], header.split("/")[0]
    if target not in LAYERS or ".." in header:
        return "name it from src/, as layer/file.h"
    if LAYERS.index(target) > LAYERS.index(layer):
        return f"{layer} may not include it"
    for folder, friends in PRIVATE.items():
        is_reached = any(each.startswith(folder) for each in reached_from(header))
        if is_reached and not name.startswith((folder, *friends)):
            return f"only {' and '.join(friends)} may know of {folder}"
    if (name, header) in EXCEPTED:
        return None
    barred = next((starts for folder, starts in BARRED.items() if name.startswith(folder)), ())
    if found := sorted(each for each in reached_from(header) if each.startswith(barred)):
        return f"{layer} may not know of {found[0]}"
    return None


def faults_in(path: Path) -> Iterator[str]:
    if path.parts[1] not in LAYERS:
        yield f"{path}: not in a layer"
        return
    name = "/".join(path.parts[1:])
    for number, header, is_ours in includes_of(name):
        if why := fault(name, header, is_ours):
            yield f"{path}:{number}: {header}: {why}"


def main() -> None:
    sources = [*Path("include").rglob("*.h"), *Path("src").rglob("*.h"), *Path("src").rglob("*.cc")]
    if not sources:
        sys.exit("No sources here: run this from the top of the checkout.")
    if faults := [line for path in sorted(sources) for line in faults_in(path)]:
        sys.exit("\n".join(faults))
    print(f"The includes of {len(sources)} files follow the layers.")


if __name__ == "__main__":
    main()
