"""A memory cap for some commands, in a cgroup of our own."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.system import BenchError, Command

ROOT = Path("/sys/fs/cgroup")
PATIENCE = 10  # Seconds for the last processes to leave.


def _parent_and_limit_file() -> tuple[Path, str]:
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    groups = {kind: path.lstrip("/") for _, kind, path in (line.split(":", 2) for line in lines)}
    if "memory" in groups:
        return ROOT / "memory" / groups["memory"], "memory.limit_in_bytes"
    # In version 2 a group that holds processes cannot have capped children, so take a sibling.
    return ROOT / Path(groups[""]).parent, "memory.max"


def joining(group: Path) -> Command:
    """A command prefix."""
    return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group]


@contextmanager
def memory_cap(size: int) -> Iterator[Path]:
    """Yields a list of processes. All that join it share `size` bytes, page cache included."""
    parent, limit_file = _parent_and_limit_file()
    group = parent / f"shardfs-bench-{os.getpid()}-{time.monotonic_ns()}"
    group.mkdir()
    try:
        if not (group / limit_file).exists():
            raise BenchError(f"{parent}: its children have no memory controller")
        (group / limit_file).write_text(str(size))
        yield group / "cgroup.procs"
    finally:
        deadline = time.monotonic() + PATIENCE
        while (group / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.02)
        group.rmdir()
