"""Orientations as Pillow has them, the length of MP3 files, and which pictures count as copies."""

import csv
import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageDraw
from support.pictures import encode, picture

SIDEWAYS = 6


def field(fs, files, name):
    with fs.mount(fs.pack(files, "--only=*"), options="ro") as mount:
        text = (mount / f"@columns=file_name,data.{name}/tables/data.csv").read_text()
    return {row["file_name"]: row[f"data.{name}"] for row in csv.DictReader(io.StringIO(text))}


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def segment(marker, data):
    return bytes([0xFF, marker]) + struct.pack(">H", len(data) + 2) + data


def test_an_orientation_is_found_wherever_a_format_keeps_it(fs):
    exif = Image.Exif()
    exif[274] = SIDEWAYS
    marked = exif.tobytes()
    xmp = b'<x tiff:Orientation="%d"/>' % SIDEWAYS
    profile = b"\nexif\n%d\n%s\n" % (len(marked), marked.hex().encode())
    upright = picture(319)
    stored = upright.transpose(Image.Transpose.ROTATE_90)
    png, jpeg = encode(stored), encode(stored, "jpg")
    files = {
        "upright.png": encode(upright),
        "early.png": encode(stored, exif=exif),
        "late.png": png[:-12] + chunk(b"eXIf", marked[6:]) + png[-12:],
        "profile.png": png[:-12]
        + chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(profile))
        + png[-12:],
        "xmp.png": png[:33] + chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp) + png[33:],
        "a.webp": encode(stored, "lossless.webp", exif=exif),
        "comment.jpg": jpeg[:2] + segment(0xFE, b"x" * 9000) + segment(0xE1, marked) + jpeg[2:],
        "xmp.jpg": jpeg[:2] + segment(0xE1, b"http://ns.adobe.com/xap/1.0/\0" + xmp) + jpeg[2:],
    }
    assert field(fs, files, "width") == dict.fromkeys(files, "96")
    assert len(fs.run("query", fs.pack(files), "@per=data.dhash:1").stdout.split()) == 1


def speech_frame(kilobits, body=b""):
    """36 ms of MPEG 2 at 16 kHz."""
    rate = {8: 1, 32: 4, 64: 8}[kilobits]
    return (bytes([0xFF, 0xF3, rate << 4 | 8, 0xC4]) + body).ljust(kilobits * 9 // 2, b"\0")


def test_an_mp3_is_as_long_as_its_frames(fs):
    varying = speech_frame(8) * 50 + speech_frame(64) * 200
    stated = speech_frame(32, bytes(9) + b"Xing" + struct.pack(">III", 3, 250, len(varying) + 144))
    files = {
        "bare": varying,
        "tagged": b"ID3\3\0\0\0\0\1\0" + bytes(128) + varying + b"TAG" + bytes(125),
        "joined": (stated + varying) * 2,
        "cut": stated + varying[: -288 * 125],
    }
    assert field(fs, files, "type") == dict.fromkeys(files, "mp3")
    seconds = {name: float(text) for name, text in field(fs, files, "seconds").items()}
    assert seconds == {"bare": 9, "tagged": 9, "joined": 18, "cut": 4.5}


def page(total, size=(400, 560)):
    image = Image.new("L", (400, 560), 255)
    for row in range(20):
        ImageDraw.Draw(image).text((40, 40 + 20 * row), f"Line {row} of the bill", 0)
    ImageDraw.Draw(image).text((40, 500), f"Total {total}", 0)
    return image.resize(size, Image.Resampling.LANCZOS)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def test_only_copies_count_as_repeats_of_a_dhash(fs):
    photo = picture(319, (400, 300))
    marked = photo.copy()
    ImageDraw.Draw(marked).text((9, 9), "1", "white", stroke_width=1)
    brightness, blue, red = photo.convert("YCbCr").split()
    tinted = Image.merge("YCbCr", (brightness, blue, red.point(lambda level: level + 12)))
    different = {
        "photo.png": encode(photo),
        "marked.jpg": encode(marked, "jpg"),
        "tinted.jpg": saved(tinted, "JPEG", quality=95),
        "page3.png": encode(page(1430)),
        "page8.png": encode(page(1480)),
        "page6.jpg": encode(page(1460), "jpg"),
        "page5.jpg": encode(page(1450, (100, 140)), "jpg"),
    }
    for n in (1, 2):
        levels = np.asarray(picture(n).convert("L"), np.uint16) // 4
        different[f"deep{n}.png"] = saved(Image.fromarray(levels), "PNG")
        different[f"mask{n}.png"] = saved(Image.fromarray((levels // 32).astype(np.uint8)), "PNG")
        frames = {"save_all": True, "append_images": [picture(n)]}
        different[f"film{n}.gif"] = saved(picture(7), "GIF", **frames)
        different[f"pages{n}.tif"] = saved(picture(8), "TIFF", **frames)
    copies = {
        "z-photo.jpg": encode(photo, "jpg"),
        "z-small.webp": encode(photo.resize((200, 150)), "webp"),
        "z-page3.bmp": encode(page(1430), "bmp"),
        "z-deep1.png": different["deep1.png"],
    }
    path = fs.pack(different | copies)
    assert len(fs.run("query", path, "@repeated=data.dhash").stdout.split()) == len(copies) + 3
    assert len(fs.run("query", path, "@per=data.dhash:1").stdout.split()) == len(different)
    fs.run("edit", path, "--drop-steps", "@beyond=data.dhash:1")
    assert sorted(fs.files(path)) == sorted(different)


def test_a_small_view_has_only_its_own_pictures_compared(fs):
    files = {f"{n:03}.png": encode(picture(n % 3, (64, 64))) for n in range(100)}
    with fs.mount(fs.pack(files), options="ro") as mount:
        view = mount / "@rows=50..53/@repeated=data.dhash"
        assert (view / "lists/samples.list").read_text().split() == ["00000050", "00000053"]
        assert (view / "gallery/page-1.js").read_text().count('"key":{"text"') == 2
        assert not list(fs.cache.glob("shardfs/fields/*"))
        assert len((mount / "@per=data.dhash:1/lists/samples.list").read_text().split()) == 3
        assert list(fs.cache.glob("shardfs/fields/*"))
