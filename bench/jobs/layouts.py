"""Packing a COCO folder with the counts of train2017, and opening class folders. Both are warm."""

import json
import os
import shutil
import struct
import sys
from pathlib import Path

import numpy as np

from bench import data, mounts
from bench.system import Figures, Stopwatch, expect, run, run_measured
from bench.workspace import Workspace

BOXES_PER_IMAGE = 7.29
# The start of a JPEG of 640 by 480 pixels, up to its scan, after which no marker counts.
JPEG_START = b"\xff\xd8\xff\xc0" + struct.pack(">HBHHB3B", 11, 8, 480, 640, 1, 1, 0x11, 0)
JPEG_START += b"\xff\xda" + struct.pack(">H6B", 8, 1, 1, 0, 0, 63, 0)
LOAD_COCO = """
import sys, time
from pycocotools.coco import COCO
start = time.perf_counter()
coco = COCO(sys.argv[1])
print([time.perf_counter() - start, len(coco.imgs), len(coco.anns)])
"""


def _annotation(random: np.random.Generator, number: int, image: int) -> str:
    points = np.round(random.uniform(0, 480, 2 * int(random.integers(8, 50))), 2).tolist()
    x, y = min(points[::2]), min(points[1::2])
    box = [x, y, round(max(points[::2]) - x, 2), round(max(points[1::2]) - y, 2)]
    record = {"segmentation": [points], "area": box[2] * box[3], "iscrowd": 0, "image_id": image}
    record |= {"bbox": box, "category_id": 1 + number % 80, "id": number}
    return json.dumps(record, separators=(",", ": "))


def _write_coco(folder: Path, images: int) -> None:
    """Images of 20 to 60 kB, a quarter of the real ones. As there, an image's boxes lie apart."""
    random = np.random.default_rng(0)
    (folder / "train2017").mkdir()
    (folder / "annotations").mkdir()
    records = []
    for image in range(images):
        name = f"{image:012}.jpg"
        (folder / "train2017" / name).write_bytes(
            JPEG_START + random.bytes(int(random.integers(20_000, 60_000)))
        )
        records.append({"file_name": name, "height": 480, "width": 640, "id": image})
    categories = [{"id": number, "name": f"class {number}"} for number in range(1, 81)]
    with (folder / "annotations/instances_train2017.json").open("w") as out:
        out.write(f'{{"images": {json.dumps(records)}, "annotations": [')
        for number in range(int(images * BOXES_PER_IMAGE)):
            out.write(
                "," * (number > 0) + _annotation(random, number, int(random.integers(images)))
            )
        out.write(f'], "categories": {json.dumps(categories)}}}')


def _coco_folder(space: Workspace) -> Path:
    images = space.sizes.coco
    return space.cached(f"coco-{images}", lambda folder: _write_coco(folder, images))


def pack_coco(space: Workspace, with_layout: bool) -> Figures:
    """Without the layout, only the images are packed."""
    images, source = space.sizes.coco, _coco_folder(space)
    data.read_tree(space, source, "listing", readers=8)
    os.sync()
    words = (source, "--layout", "coco") if with_layout else (source / "train2017",)
    with space.scratch() as folder:
        report, figures = run_measured(
            space.shardfs, "pack", "--json", words[0], folder / data.SET_NAME, *words[1:]
        )
        expect("images packed", report["samples"], images)
        if with_layout:
            with mounts.shardfs(space, folder) as mount:
                counts = (mount.path / "@columns=box_count/tables/data.csv").read_text().split()[1:]
                last = json.loads(
                    (mount.path / f"samples/{images - 1:08}/annotations.txt").read_text()
                )
            expect("boxes packed", sum(map(int, counts)), int(images * BOXES_PER_IMAGE))
            found = [each["image_id"] for each in last["objects"]]
            expect("the last image's annotations", found, [images - 1] * int(counts[-1]))
    return figures


def coco_json(space: Workspace, mounted: bool) -> Figures:
    """Mounts the warm set and reads its JSON, or lets pycocotools load that from a file."""
    name = "as/coco/annotations/instances_train2017.json"
    packed = space.cached(
        f"coco-{space.sizes.coco}-set",
        lambda folder: run(space.shardfs, "pack", _coco_folder(space), folder / data.SET_NAME),
    )

    def save(folder: Path) -> None:
        with mounts.shardfs(space, packed) as mount:
            shutil.copyfile(mount.path / name, folder / "instances.json")

    saved = space.cached(f"coco-{space.sizes.coco}-json", save) / "instances.json"
    wanted = run("cksum", saved).split()[:2]
    if not mounted:
        seconds, images, boxes = json.loads(
            run(sys.executable, "-c", LOAD_COCO, saved).split("\n")[-2]
        )
        expect(
            "images and boxes", (images, boxes), (space.sizes.coco, int(images * BOXES_PER_IMAGE))
        )
        return {"seconds": seconds}
    data.read_tree(space, packed)
    watch = Stopwatch()
    with mounts.shardfs(space, packed) as mount:
        found = run("cksum", mount.path / name).split()[:2]
        seconds = watch.lap()
    expect("the JSON file", found, wanted)
    return {"seconds": seconds}


def open_folder(space: Workspace, packs: bool) -> Figures:
    """A warm folder of small files, as a set or in a dry run of `pack`."""
    source, wanted = data.plain(space, "small"), data.digest(space, "small").files
    data.read_tree(space, source, "listing", readers=8)
    with space.scratch() as folder:
        words = ("pack", source, folder / data.SET_NAME, "--dry-run") if packs else ("info", source)
        report, figures = run_measured(space.shardfs, *words, "--json")
    expect("samples", report["samples"], wanted)
    return figures
