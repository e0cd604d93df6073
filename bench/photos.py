"""JPEG files with the sizes of ImageNet's, cut from one large picture of clouds and grain."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

SIDE = 2048
AREAS = (54_000, 245_000)  # Pixels, which give files of 40 to 180 kB.


def _picture(random: np.random.Generator) -> Image.Image:
    pixels = np.full((SIDE, SIDE, 3), 128, np.float32)
    for cells, strength in ((16, 60), (128, 30), (SIDE, 19)):
        noise = Image.fromarray(random.integers(0, 256, (cells, cells, 3), np.uint8))
        layer = np.asarray(noise.resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
        pixels += (layer - 128) * (strength / 74)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def crops(count: int, areas: tuple[int, int] = AREAS, width: int = 0) -> Iterator[Image.Image]:
    """Without a width, the pictures have many sizes."""
    random = np.random.default_rng(0)
    picture = _picture(random)
    for _ in range(count):
        side = width or round((random.uniform(*areas) * 4 / 3) ** 0.5)
        left, top = map(int, random.integers(0, SIDE - side, 2))
        yield picture.crop((left, top, left + side, top + side * 3 // 4))


def write(folder: Path, count: int, classes: int, width: int = 0, quality: int = 95) -> None:
    for number, picture in enumerate(crops(count, width=width)):
        path = folder / str(number * classes // count) / f"{number:05}.jpg"
        path.parent.mkdir(exist_ok=True)
        picture.save(path, quality=quality)
