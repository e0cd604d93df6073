#!/usr/bin/env python3
"""Writes Fashion-MNIST as PNG files in class folders: OUT/<class>/<number>.png.

The images are Zalando's (MIT licence), from Debian's package dataset-fashion-mnist.
The 60,000 training images come first, then the 10,000 test images.
"""

import argparse
import gzip
import itertools
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

SIDE = 28
CLASSES = "tshirt trouser pullover dress coat sandal shirt sneaker bag boot".split()
PACKAGE_FOLDER = "usr/share/datasets/fashion-mnist"
IMAGES_HEADER_SIZE = 16
LABELS_HEADER_SIZE = 8


def find_source() -> Path:
    """The package's folder: installed, or unpacked without root by install-deps.sh."""
    for root in Path("/"), Path(__file__).resolve().parents[1] / ".deps/root":
        if (root / PACKAGE_FOLDER).is_dir():
            return root / PACKAGE_FOLDER
    sys.exit(f"/{PACKAGE_FOLDER}: not found; run mount-scripts/install-deps.sh demo")


def read_images(source: Path) -> Iterator[tuple[int, bytes]]:
    """Yields each image's label and pixels."""
    for split in "train", "t10k":
        labels = gzip.decompress((source / f"{split}-labels-idx1-ubyte.gz").read_bytes())
        with gzip.open(source / f"{split}-images-idx3-ubyte.gz") as images:
            images.read(IMAGES_HEADER_SIZE)
            for label in labels[LABELS_HEADER_SIZE:]:
                yield label, images.read(SIDE * SIDE)


def png_chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def encode_png(pixels: bytes) -> bytes:
    """An 8-bit grey PNG with unfiltered lines."""
    lines = b"".join(b"\0" + pixels[start : start + SIDE] for start in range(0, len(pixels), SIDE))
    return (
        b"\x89PNG\r\n\x1a\n"
        + png_chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 8, 0, 0, 0, 0))
        + png_chunk(b"IDAT", zlib.compress(lines))
        + png_chunk(b"IEND", b"")
    )


def export(out: Path, count: int | None, numbered: bool) -> None:
    for number, (label, pixels) in enumerate(itertools.islice(read_images(find_source()), count)):
        folder = out / (str(label) if numbered else CLASSES[label])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number:05}.png").write_bytes(encode_png(pixels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--count", type=int, help="only the first COUNT of the 70,000 images")
    parser.add_argument(
        "--numbered", action="store_true", help="name the folders 0 to 9, by the original labels"
    )
    arguments = parser.parse_args()
    export(arguments.out, arguments.count, arguments.numbered)


if __name__ == "__main__":
    main()
