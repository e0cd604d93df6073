"""Mounting shardfs and its peers, each at its best settings."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from bench.system import BenchError, Command, Figures, Meter, run
from bench.workspace import Workspace

PATIENCE = 60  # Seconds for a daemon to end.


@dataclass(frozen=True)
class Mount:
    path: Path

    def daemons(self) -> list[int]:
        """A daemon keeps its command line, and no other has this mount point in it."""
        found = []
        for process in psutil.pids():  # Asking psutil for each line takes ten times as long.
            with suppress(OSError), open(f"/proc/{process}/cmdline", "rb", buffering=0) as line:
                found += [process] * (bytes(self.path) in line.read().split(b"\0"))
        return found

    @cached_property
    def _daemon_id(self) -> int:
        daemons = self.daemons()
        if len(daemons) != 1:
            raise BenchError(f"{self.path}: {len(daemons)} daemons")
        return daemons[0]

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self._daemon_id}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def figures(self, meter: Meter) -> Figures:
        """Those of a meter that began before the mount, with the daemon's CPU time and memory."""
        figures = meter.figures()
        # This is what clock_getcpuclockid gives. The times in /proc are only good to 10 ms.
        figures["cpu"] += time.clock_gettime(~self._daemon_id << 3 | 2)
        return {**figures, "mib": self.peak_mib()}

    def close(self) -> None:
        """Waits for the daemon's end too, which would otherwise run into the next measurement."""
        if str(self.path) in (each.mountpoint for each in psutil.disk_partitions(all=True)):
            run("fusermount3", "-uz", self.path)
        deadline = time.monotonic() + PATIENCE
        while self.daemons():
            if time.monotonic() > deadline:
                raise BenchError(f"{self.path}: the daemon outlives its mount")
            time.sleep(0.02)


@contextmanager
def _mounted(space: Workspace, command: Command) -> Iterator[Mount]:
    with space.scratch() as point:
        mount = Mount(point)
        try:
            run(*command, point)
            yield mount
        finally:
            mount.close()


def shardfs(
    space: Workspace, source: Path | str | list[str], options: str = "ro", under: Command = ()
) -> AbstractContextManager[Mount]:
    sources = source if isinstance(source, list) else [source]
    return _mounted(space, [*under, space.shardfs, "mount", "-o", options, *sources])


def union(space: Workspace, sets: list[Path]) -> AbstractContextManager[Mount]:
    return _mounted(space, [space.shardfs, "mount", "-o", "ro", *sets])


def squashfuse(space: Workspace, image: Path) -> AbstractContextManager[Mount]:
    # It keeps entries, attributes and pages in the kernel's cache without being asked.
    return _mounted(space, ["squashfuse_ll", image])


def rclone(space: Workspace, url: str, cache: Path) -> AbstractContextManager[Mount]:
    caching = ("--vfs-cache-mode", "full", "--cache-dir", cache, "--config", cache / "none")
    return _mounted(space, ["rclone", "mount", "--daemon", *caching, "--http-url", url, ":http:"])


def ratarmount(space: Workspace, archive: Path) -> AbstractContextManager[Mount]:
    caching = "kernel_cache,entry_timeout=3600,attr_timeout=3600"
    return _mounted(space, ["ratarmount", "--no-file-versions", "-o", caching, archive])
