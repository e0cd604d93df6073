#!/usr/bin/env python3
"""Fails if an #include goes against the layers of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each layer may include itself and those before it. `shardfs` is the public headers.
LAYERS = ["shardfs", "base", "format", "store", "ingest", "query", "tree", "fuse", "cli"]
# Headers that a layer must not know of, though their place in the order would allow it.
BARRED = {"format": ("base/file.h",), "fuse": ("format/",)}
# Libraries that only one layer may use, by the start of their headers' names.
CONFINED = {"fuse": "fuse", "sqlite3": "store", "CLI/": "cli"}
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def fault(layer: str, header: str, is_ours: bool) -> str | None:
    if not is_ours:
        owner = next((o for start, o in CONFINED.items() if header.startswith(start)), layer)
        return None if owner == layer else f"only {owner} may include it"
    target = header.split("/")[0]
    if target not in LAYERS or ".." in header:
        return "name it from src/, as layer/file.h"
    if LAYERS.index(target) > LAYERS.index(layer) or header.startswith(BARRED.get(layer, ())):
        return f"{layer} may not include it"
    return None


def faults_in(path: Path) -> Iterator[str]:
    layer = path.parts[1]
    if layer not in LAYERS:
        yield f"{path}: not in a layer"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if (match := INCLUDE.match(line)) and (why := fault(layer, match[2], match[1] == '"')):
            yield f"{path}:{number}: {match[2]}: {why}"


def main() -> None:
    sources = [*Path("include").rglob("*.h"), *Path("src").rglob("*.h"), *Path("src").rglob("*.cc")]
    if not sources:
        sys.exit("No sources here: run this from the top of the checkout.")
    if faults := [line for path in sorted(sources) for line in faults_in(path)]:
        sys.exit("\n".join(faults))
    print(f"The includes of {len(sources)} files follow the layers.")


if __name__ == "__main__":
    main()
