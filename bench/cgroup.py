"""A memory cap for some commands, in a cgroup of our own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.system import BenchError, Command

ROOT = Path("/sys/fs/cgroup")


def _parent_and_limit_file() -> tuple[Path, str]:
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    groups = {kind: path.lstrip("/") for _, kind, path in (line.split(":", 2) for line in lines)}
    if "memory" in groups:
        return ROOT / "memory" / groups["memory"], "memory.limit_in_bytes"
    # In version 2 a group that holds processes cannot have capped children, so take a sibling.
    return ROOT / Path(groups[""]).parent, "memory.max"


@contextmanager
def memory_cap(size: int) -> Iterator[Command]:
    """Yields a command prefix. All that runs under it shares `size` bytes, page cache included."""
    parent, limit_file = _parent_and_limit_file()
    group = parent / f"shardfs-bench-{os.getpid()}"
    group.mkdir()
    try:
        if not (group / limit_file).exists():
            raise BenchError(f"{parent}: its children have no memory controller")
        (group / limit_file).write_text(str(size))
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        group.rmdir()
