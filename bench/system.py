"""Running programs, and timing and weighing them."""

import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Word = str | int | Path
Command = Sequence[Word]
Figures = dict[str, float]

MIB = 1 << 20


class BenchError(Exception):
    """A program failed or gave a wrong result, so there is no figure to report."""


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise BenchError(f"{what}: got {got!r}, expected {wanted!r}")


class Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()

    def lap(self) -> float:
        """The seconds since the start or the previous lap."""
        previous, self._start = self._start, time.perf_counter()
        return self._start - previous


class Meter:
    """The time since it was made, and the CPU time of this process and its ended children."""

    def __init__(self) -> None:
        self._start = self._now()

    @staticmethod
    def _now() -> Figures:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return {"seconds": time.perf_counter(), "cpu": cpu}

    def figures(self) -> Figures:
        return {name: value - self._start[name] for name, value in self._now().items()}


def run(*command: Word) -> str:
    """Returns what the command printed."""
    words = [str(word) for word in command]
    # Files, because a daemon that inherits a pipe would keep us waiting for its end.
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        code = subprocess.call(words, stdin=subprocess.DEVNULL, stdout=out, stderr=errors)
        if code != 0:
            errors.seek(0)
            raise BenchError(f"{' '.join(words)}: exit {code}: {errors.read().strip()[-500:]}")
        out.seek(0)
        return out.read()


def run_measured(*command: Word, parse: Callable[[str], Any] = json.loads) -> tuple[Any, Figures]:
    """Returns what the command printed, and its times and peak memory."""
    # GNU time is small. A child of this process would start with our peak as its own.
    with tempfile.NamedTemporaryFile("r") as peak:
        meter = Meter()
        output = run("time", "-f", "%M", "-o", peak.name, *command)
        figures = {**meter.figures(), "mib": int(peak.read()) / 1024}
    return parse(output), figures


def sync_filesystem(path: Path) -> None:
    run("sync", "--file-system", path)


def drop_caches() -> None:
    os.sync()
    try:
        Path("/proc/sys/vm/drop_caches").write_text("3")
    except OSError as error:
        raise BenchError(
            f"cannot drop the caches; run as root, or --keep-caches: {error}"
        ) from None


def evict_files(folder: Path) -> None:
    """Drops from the page cache only the contents of the files under `folder`."""
    sync_filesystem(folder)  # Dirty pages would stay.
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
