"""Reads parts of the files under a folder, as a player or a sampler does, and prints their CRC.

seek.py FOLDER windows     100 windows of 8 kB at random places
seek.py FOLDER together    the first 4 MB of all files side by side, 64 kB at a time
"""

import os
import random
import sys
import zlib
from collections.abc import Iterator

HEADER = 128  # Writers pad the header of a .npy file differently, so it is passed over.


def windows(paths: list[str]) -> Iterator[bytes]:
    chance = random.Random(0)
    for _ in range(100):
        with open(chance.choice(paths), "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            yield os.pread(file.fileno(), 8192, size - 1 - chance.randrange(size - HEADER))


def together(paths: list[str]) -> Iterator[bytes]:
    files = [os.open(path, os.O_RDONLY) for path in paths]
    for _ in range(64):
        yield from (os.read(file, 65536) for file in files)


if __name__ == "__main__":
    found = [f"{top}/{name}" for top, _, names in os.walk(sys.argv[1]) for name in names]
    parts = {"windows": windows, "together": together}[sys.argv[2]]
    print(sum(map(zlib.crc32, parts(sorted(path for path in found if path[-4:] != ".csv")))))
