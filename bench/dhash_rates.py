"""Measures how often `dhash` finds a copy of a photograph, and how often it joins two pictures.

    python3 bench/dhash_rates.py DATA [--program build/shardfs]

It fetches five Debian packages into DATA, without installing them, and needs Pillow and FUSE.
"""

import argparse
import collections
import csv
import gzip
import io
import math
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, ImageOps

PACKAGES = "opencv-doc python3-skimage mate-backgrounds".split()
PACKAGES += ["lomiri-wallpapers-16.04", "lomiri-wallpapers-20.04"]
PATTERNS = (
    "usr/share/doc/opencv-doc/examples/data/*.jpg",
    "usr/lib/python3/dist-packages/skimage/data/*.[jp][pn]g",
    "usr/share/backgrounds/*.jpg",
    "usr/share/backgrounds/mate/nature/*.jpg",
)
# Drawings, test files, and a retouched copy of another picture.
NOT_PHOTOGRAPHS = tuple(
    """Blender Fossa HappyFish Infinite LinuxLogo Painting WindowsLogo analogpattern block bw_text
    checker chessboard color ela_modified ellipses foo3 green_palette horse logo palette phantom
    truncated umang""".split()
)
FASHION = Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")
LONGEST_SIDE = 1600  # Larger originals are first brought to this, to save time.
TILE = (320, 240)
EXIF_ORIENTATION = 274


def encoded(image: Image.Image, kind: str = "JPEG", **options: object) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def scaled(image: Image.Image, factor: float, method: Image.Resampling) -> Image.Image:
    return image.resize((round(image.width * factor), round(image.height * factor)), method)


def on_its_side(image: Image.Image) -> bytes:
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    return encoded(image.transpose(Image.Transpose.ROTATE_90), quality=90, exif=exif)


COPIES: dict[str, Callable[[Image.Image], bytes]] = {
    "PNG": lambda image: encoded(image, "PNG", compress_level=1),
    "JPEG, quality 90": lambda image: encoded(image, quality=90),
    "JPEG, quality 75": lambda image: encoded(image, quality=75),
    "JPEG, quality 40": lambda image: encoded(image, quality=40),
    "WebP, quality 80": lambda image: encoded(image, "WEBP", quality=80, method=1),
    "JPEG 90, turned by EXIF": on_its_side,
    "Half the size, JPEG 90": lambda image: encoded(
        scaled(image, 0.5, Image.Resampling.LANCZOS), quality=90
    ),
    "1.3 times the size, JPEG 90": lambda image: encoded(
        scaled(image, 1.3, Image.Resampling.BICUBIC), quality=90
    ),
    "224 by 224, JPEG 75": lambda image: encoded(
        image.resize((224, 224), Image.Resampling.BILINEAR), quality=75
    ),
    "64 by 64, PNG": lambda image: encoded(image.resize((64, 64), Image.Resampling.BICUBIC), "PNG"),
}


def photographs(data: Path) -> list[Path]:
    if not (data / "usr").exists():
        data.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", *PACKAGES], cwd=data, check=True)
        for package in data.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, data], check=True)
    paths = (path for pattern in PATTERNS for path in sorted(data.glob(pattern)))
    return [p for p in paths if not p.is_symlink() and not p.name.startswith(NOT_PHOTOGRAPHS)]


def upright(file: bytes) -> Image.Image:
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")


def tiles(image: Image.Image) -> Iterator[Image.Image]:
    width, height = TILE
    for top in range(0, image.height - height + 1, height):
        for left in range(0, image.width - width + 1, width):
            yield image.crop((left, top, left + width, top + height))


def pictures(paths: list[Path]) -> Iterator[tuple[str, str, bytes]]:
    """Each with its kind, and a name that its copies share."""
    for number, path in enumerate(paths):
        file = path.read_bytes()
        image = upright(file)
        if max(image.size) > LONGEST_SIDE:
            image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            file = encoded(image, quality=95)
            image = upright(file)
            for place, tile in enumerate(tiles(image)):
                yield "tiles", f"{number}-{place}", encoded(tile, quality=90)
        yield "photographs", str(number), file
        for kind, copy in COPIES.items():
            yield kind, str(number), copy(image)
    if FASHION.exists():
        pixels = gzip.decompress(FASHION.read_bytes())[16:]
        distinct = dict.fromkeys(pixels[at : at + 784] for at in range(0, len(pixels), 784))
        for number, grey in enumerate(distinct):
            yield "Fashion-MNIST", str(number), encoded(Image.frombytes("L", (28, 28), grey), "PNG")


def hashes_of(program: Path, folder: Path, scratch: Path) -> dict[str, dict[str, str]]:
    """By kind and name, as a mount's table has them."""
    packed, mount = scratch / "set.mindrecord", scratch / "mnt"
    mount.mkdir()
    subprocess.run([program, "pack", folder, packed], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([program, "mount", packed, mount, "-o", "ro"], check=True)
    try:
        table = (mount / "@columns=file_name,data.dhash/tables/data.csv").read_text()
    finally:
        subprocess.run([program, "unmount", mount], check=True, stdout=subprocess.DEVNULL)
    hashes: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for row in csv.DictReader(io.StringIO(table)):
        kind, name = row["file_name"].split("/")
        if not row["data.dhash"]:
            raise SystemExit(f"{row['file_name']} has no dhash")
        hashes[kind][name] = row["data.dhash"]
    return hashes


def report(hashes: dict[str, dict[str, str]]) -> None:
    originals = hashes["photographs"]
    found = {
        kind: sum(hashes[kind][name] == value for name, value in originals.items())
        for kind in COPIES
    }
    print(f"Copies of {len(originals)} photographs that have their original's dhash:")
    for kind, count in found.items():
        print(f"  {kind:<30} {count:>5} {count / len(originals):>7.1%}")
    total = sum(found.values())
    print(f"  {'All':<30} {total:>5} {total / len(originals) / len(COPIES):>7.1%}")
    print("Different pictures that share a dhash:")
    for kind in sorted(hashes.keys() - COPIES.keys()):
        counts = collections.Counter(hashes[kind].values()).values()
        size, pairs = sum(counts), sum(math.comb(count, 2) for count in counts)
        print(
            f"  {kind:<15} {pairs:,} of {math.comb(size, 2):,} pairs;",
            f"@per=data.dhash:1 keeps {len(counts):,} of {size:,}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="where the packages and the copies are kept")
    parser.add_argument("--program", type=Path, default=Path("build/shardfs"))
    arguments = parser.parse_args()
    folder, unfinished = arguments.data / "pictures", arguments.data / "unfinished"
    if not folder.exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        for kind, name, file in pictures(photographs(arguments.data)):
            (unfinished / kind).mkdir(parents=True, exist_ok=True)
            (unfinished / kind / name).write_bytes(file)
        unfinished.rename(folder)
    with tempfile.TemporaryDirectory(dir=arguments.data) as scratch:
        report(hashes_of(arguments.program, folder, Path(scratch)))


if __name__ == "__main__":
    main()
