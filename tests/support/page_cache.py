"""What the kernel has cached of a file, and what a daemon has done."""

import contextlib
import ctypes
import mmap
import os
import re
from pathlib import Path

import numpy as np

from support.machine import wait_until


def cached_pages(path):
    """For each page of the file, whether it is in the kernel's cache."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        resident = (ctypes.c_ubyte * -(-len(mapped) // mmap.PAGESIZE))()
        address = ctypes.c_void_p(np.frombuffer(mapped, np.uint8).ctypes.data)
        assert ctypes.CDLL(None).mincore(address, ctypes.c_size_t(len(mapped)), resident) == 0
    return np.array(resident) & 1


def needs_the_daemon(path):
    """Whether the file's start is missing from the kernel's cache, so that a read is a request."""
    return not cached_pages(path)[0]


def evict(path):
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def io_count(mount, name):
    """A line of the daemon's /proc/PID/io. `rchar` counts the bytes of all its reads."""
    return int(re.search(rf"(?m)^{name}: (\d+)", Path(f"/proc/{mount.pid}/io").read_text())[1])


def wait_until_idle(mount):
    def is_idle():
        threads = Path(f"/proc/{mount.pid}/task").glob("*/stat")
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return all(path.read_text().rsplit(") ", 1)[1][0] == "S" for path in threads)

    # One look may pass a thread just before another wakes it and sleeps.
    wait_until(lambda: is_idle() and is_idle(), "the prefetcher")
