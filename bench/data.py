"""The sets that are measured, and the same data in each peer's form. All is made once."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench import photos
from bench.system import Command, run
from bench.workspace import Workspace

EXPORTER = Path(__file__).parent.parent / "mount-scripts" / "export_fashion_mnist.py"
CLASSES = 10
FEATURES = 14  # With the label, a CSV line of about 100 bytes.
SET_NAME = "set.mindrecord"


class Digest(NamedTuple):
    files: int
    contents: int


def read_tree(
    space: Workspace, root: Path, order: str = "sorted", readers: int = 1, under: Command = ()
) -> tuple[Digest, float]:
    """Returns what was read, and the reader's waits per file. For "given", `root` is a list."""
    output = run(*under, space.tools / "read_tree", root, order, readers)
    files, contents, waits = map(int, output.split())
    return Digest(files, contents), waits / max(files, 1)


def read_classes(root: Path) -> Iterator[tuple[bytes, str, str, int]]:
    """The bytes, class, name and label of each file, in the order that `pack` takes them."""
    for label, class_name in enumerate(sorted(os.listdir(root))):
        folder = f"{root}/{class_name}"  # Strings, because pathlib costs more than the reading.
        for name in sorted(os.listdir(folder)):
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                yield file.read(), class_name, name, label


def _write_samples(folder: Path, source: Path) -> None:
    for number, (image, class_name, name, label) in enumerate(read_classes(source)):
        sample = folder / "samples" / f"{number:08}"
        sample.mkdir(parents=True)
        (sample / "data.png").write_bytes(image)
        (sample / "file_name.txt").write_text(f"{class_name}/{name}\n")
        (sample / "class_name.txt").write_text(f"{class_name}\n")
        (sample / "label.txt").write_text(f"{label}\n")


def plain(space: Workspace, kind: str) -> Path:
    """Ordinary files: class folders, or for "samples" what a mount of "fifth" must show."""
    sizes = space.sizes
    makers: dict[str, Callable[[Path], object]] = {
        "small": lambda to: run(sys.executable, EXPORTER, to, "--count", sizes.small),
        "fifth": lambda to: run(sys.executable, EXPORTER, to, "--count", sizes.fifth),
        "large": lambda to: photos.write(to, sizes.large, CLASSES),
        "samples": lambda to: _write_samples(to, plain(space, "fifth")),
    }
    return space.cached(f"{kind}-files", makers[kind])


def plain_files(space: Workspace, kind: str) -> list[Path]:
    """In the order of their samples."""
    return sorted(plain(space, kind).glob("*/*"))


def plain_bytes(space: Workspace, kind: str) -> int:
    def make(folder: Path) -> None:
        size = sum(path.stat().st_size for path in plain_files(space, kind))
        (folder / "bytes").write_text(str(size))

    return int((space.cached(f"{kind}-bytes", make) / "bytes").read_text())


def digest(space: Workspace, kind: str) -> Digest:
    """What every reader of this kind of data must come to."""

    def make(folder: Path) -> None:
        found, _ = read_tree(space, plain(space, kind))
        (folder / "digest").write_text(f"{found.files} {found.contents}")

    text = (space.cached(f"{kind}-digest", make) / "digest").read_text()
    return Digest(*map(int, text.split()))


def packed(space: Workspace, kind: str) -> Path:
    def make(folder: Path) -> None:
        run(space.shardfs, "pack", plain(space, kind), folder / SET_NAME)

    return space.cached(f"{kind}-set", make)


def view_order(space: Workspace, source: Path, steps: str) -> list[int]:
    return [int(name) for name in run(space.shardfs, "query", source, steps).split()]


def indexes(folder: Path) -> list[Path]:
    """Each shard's index, without the history, whose name also ends in .db."""
    return sorted(path for path in folder.glob("*.db") if not path.name.endswith(".history.db"))


def squashfs(space: Workspace, kind: str) -> Path:
    def make(folder: Path) -> None:
        uncompressed = ("-noI", "-noD", "-noF", "-no-xattrs", "-no-fragments")
        run("mksquashfs", plain(space, kind), folder / "image", *uncompressed, "-quiet")

    return space.cached(f"{kind}-squashfs", make) / "image"


def indexed_tar(space: Workspace, kind: str) -> Path:
    """A tar file with ratarmount's index beside it."""

    def make(folder: Path) -> None:
        run("tar", "cf", folder / "files.tar", "--sort=name", "-C", plain(space, kind), ".")
        run("ratarmount", "--no-mount", "--index-minimum-file-count", 0, folder / "files.tar")

    return space.cached(f"{kind}-tar", make) / "files.tar"


def tiny_rows(space: Workspace, rows: int) -> Path:
    def make(folder: Path) -> None:
        run(space.tools / "make_rows", folder / SET_NAME, rows)

    return space.cached(f"rows-{rows}", make)


def _csv_lines(random: np.random.Generator, rows: int) -> bytes:
    """Lines such as `1.0,3.1415,2.7182,...`, as digits: formatting a gigabyte takes minutes."""
    cells = random.integers(ord("0"), ord("9") + 1, (rows, FEATURES, 7), dtype=np.uint8)
    cells[:, :, 0] = ord(",")
    cells[:, :, 2] = ord(".")
    # CsvToMR refuses every row of a table that has only integers and floats, so all are floats.
    labels = random.choice(np.array([b"0.0", b"1.0"]), (rows, 1)).view(np.uint8)
    ends = np.full((rows, 1), ord("\n"), dtype=np.uint8)
    return np.hstack([labels, cells.reshape(rows, -1), ends]).tobytes()


def csv(space: Workspace, rows: int) -> Path:
    def make(folder: Path) -> None:
        random = np.random.default_rng(0)
        batch = 100_000
        with (folder / "table.csv").open("wb") as file:
            file.write(",".join(["label", *(f"f{i}" for i in range(FEATURES))]).encode() + b"\n")
            for start in range(0, rows, batch):
                file.write(_csv_lines(random, min(batch, rows - start)))

    return space.cached(f"csv-{rows}", make) / "table.csv"


def packed_csv(space: Workspace, rows: int) -> Path:
    def make(folder: Path) -> None:
        run(space.shardfs, "pack", csv(space, rows), folder / SET_NAME)

    return space.cached(f"csv-{rows}-set", make)
