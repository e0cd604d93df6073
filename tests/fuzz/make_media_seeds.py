"""Writes the seeds of media_fuzz into CORPUS/media: make_media_seeds.py CORPUS"""

import struct
import sys
from pathlib import Path

from PIL import Image
from support.data import write_tree
from support.pictures import IMAGE_KINDS, encode, picture, wav


def box(kind, body):
    return struct.pack(">I", 8 + len(body)) + kind + body


def seeds():
    small = picture(0, (12, 9))
    exif = Image.Exif()
    exif[274] = 6
    movie = box(b"moov", box(b"mvhd", struct.pack(">12x2I80x", 1000, 1500)))
    return {kind: encode(small, kind) for kind in IMAGE_KINDS} | {
        "turned.jpg": encode(picture(0, (260, 257)), "jpg", exif=exif),
        "wav": wav(20),
        "m4a": box(b"ftyp", b"M4A " + bytes(12)) + movie,
    }


if __name__ == "__main__":
    write_tree(Path(sys.argv[1], "media"), seeds())
