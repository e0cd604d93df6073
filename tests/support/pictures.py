"""Small pictures and sounds in real formats, made by Pillow and the standard library."""

import io
import wave

import numpy as np
from PIL import Image

# By the extension that a file would have: Pillow's format, mode and options.
IMAGE_KINDS = {
    "jpg": ("JPEG", "RGB", {"quality": 95}),
    "progressive.jpg": ("JPEG", "RGB", {"quality": 95, "progressive": True}),
    "cmyk.jpg": ("JPEG", "CMYK", {"quality": 95}),
    "grey.jpg": ("JPEG", "L", {"quality": 95}),
    "png": ("PNG", "RGB", {}),
    "alpha.png": ("PNG", "RGBA", {}),
    "grey-alpha.png": ("PNG", "LA", {}),
    "webp": ("WEBP", "RGB", {"quality": 95}),
    "lossless.webp": ("WEBP", "RGBA", {"lossless": True}),
    "tif": ("TIFF", "RGB", {}),
    "lzw.tif": ("TIFF", "RGB", {"compression": "tiff_lzw"}),
    "gif": ("GIF", "L", {}),
    "bmp": ("BMP", "RGB", {}),
    "ppm": ("PPM", "RGB", {}),
    "pgm": ("PPM", "L", {}),
}


def picture(seed, size=(96, 64)):
    """Coloured clouds, the same at any size."""
    cells = np.random.default_rng(seed).integers(0, 256, (5, 6, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def encode(image, kind="png", **more):
    name, mode, options = IMAGE_KINDS[kind]
    file = io.BytesIO()
    image.convert(mode).save(file, name, **options, **more)
    return file.getvalue()


def wav(frames, rate=8000):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(bytes(2 * frames))
    return file.getvalue()
