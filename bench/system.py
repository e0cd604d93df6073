"""Running programs, and timing and weighing them."""

import json
import os
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

Word = str | int | Path
Command = Sequence[Word]
Figures = dict[str, float]

MIB = 1 << 20


class BenchError(Exception):
    """A program failed or gave a wrong result, so there is no figure to report."""


class TimeIsUp(BenchError):
    pass


@contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise TimeIsUp(f"no result after {seconds} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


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

    def __init__(self, all_threads: bool = True) -> None:
        self._own_time = time.process_time if all_threads else time.thread_time
        self._start = self._now()

    def _now(self) -> Figures:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = self._own_time() + children.ru_utime + children.ru_stime
        return {"seconds": time.perf_counter(), "cpu": cpu}

    def figures(self) -> Figures:
        return {name: value - self._start[name] for name, value in self._now().items()}


def _kill_with_children(process: psutil.Process) -> None:
    """Children first, so that their parent lives to add their CPU time to its own."""
    with suppress(psutil.NoSuchProcess):
        for child in process.children():
            _kill_with_children(child)
            psutil.wait_procs([child], timeout=1)
        process.kill()


def run(*command: Word) -> str:
    """Returns what the command printed."""
    words = [str(word) for word in command]
    # Files, because a daemon that inherits a pipe would keep us waiting for its end.
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=out, stderr=errors
        ) as process:
            try:
                code = process.wait()
            except BaseException:
                if process.poll() is None:
                    _kill_with_children(psutil.Process(process.pid))
                raise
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
