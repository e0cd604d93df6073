"""Ultralytics, pycocotools and torchvision on as/yolo, as/coco and as/voc."""

import io
import json
import os
import subprocess
import sys

import cv2
import datasets
import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.data import write_tree
from support.layouts import coco
from support.machine import PATIENCE
from support.pictures import encode, picture
from support.tool_page import SECTIONS, following, mount_as
from torchvision.datasets import CocoDetection, VOCDetection

NAMES = {3: "no", 7: 'a: "b"\n\u2028é', 90: "<&>"}
SIZE = (64, 48)
# Trains as the page says, and then prints what Ultralytics reads from each further YAML file.
ULTRALYTICS = """
import json, socket, sys
assert [name for _, name in socket.if_nameindex()] == ["lo"]
from ultralytics import settings
settings.update(sync=False)
from ultralytics.cfg import entrypoint
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset

entrypoint(sys.argv[1])
found = []
for task, path in json.loads(sys.argv[2]):
    data = check_det_dataset(path)
    read = YOLODataset(data["train"], data=data, task=task, augment=False)
    found.append({"names": data["names"], "labels": read.labels})
print(json.dumps(found, default=lambda array: array.tolist()))
"""


def bbox_of(number):
    return [4 + 3 * number, 2 + number, 20, 10 + 2 * number]


def street_files(orientation=1, **more):
    """Each image but the last is black, with a white object."""
    files = {}
    for split in ("train", "val"):
        images = {}
        for number in range(4):
            x, y, width, height = bbox_of(number)
            outline = [x, y, x + width, y, x + width, y + height, x, y + height]
            thing = {"id": number, "category_id": list(NAMES)[number % 3], "bbox": bbox_of(number)}
            image, exif, name = Image.new("RGB", SIZE), Image.Exif(), f"{number}.jpg"
            images[name] = [thing | {"segmentation": [outline]} | more] if number < 3 else []
            if number < 3:
                ImageDraw.Draw(image).rectangle([x, y, x + width - 1, y + height - 1], "white")
            exif[0x112] = orientation
            files[f"{split}/{name}"] = encode(image, "jpg", exif=exif)
        described = json.loads(coco(images, NAMES.items()))
        for record in described["images"]:
            record |= {"width": SIZE[0], "height": SIZE[1]}
        files[f"annotations/instances_{split}.json"] = json.dumps(described)
    return files


def white_bounds(path):
    pixels = cv2.imread(path)[..., 0] > 127  # It turns a picture as Ultralytics does.
    rows, columns = np.nonzero(pixels)
    ends = np.array([[columns.min(), rows.min()], [columns.max() + 1, rows.max() + 1]])
    ends = ends / pixels.shape[::-1]
    return [*ends.mean(0), *(ends[1] - ends[0])]


@pytest.mark.tools("unshare")
def test_ultralytics_trains_and_validates(fs):
    packed = fs.pack(street_files())
    mount_as(fs, "streets", packed)
    fs.run("copy", packed, "copied", "--to=yolo")
    (fs.dir / "copied").rename(fs.dir / "moved")
    others = [("segment", fs.dir / "moved")]
    others += [("detect", fs.mount(fs.pack(street_files(n))) / "as/yolo") for n in (5, 6, 7, 8)]
    poses = fs.mount(fs.pack(street_files(keypoints=[16, 12, 2, 0, 0, 0])), options="edit")
    others.append(("pose", poses / "as/yolo"))
    # With a font in its folder, it asks for none.
    home = write_tree(
        fs.fresh("home"), {"Ultralytics/Arial.ttf": "", "Ultralytics/Arial.Unicode.ttf": ""}
    )
    env = fs.env | {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(home),
    }
    command = SECTIONS["Ultralytics"][1].strip()
    command += f" epochs=1 imgsz=64 batch=4 workers=0 plots=False amp=False project={fs.dir}/runs"
    tasks = json.dumps([(task, str(top / "data.yaml")) for task, top in others])
    isolated = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    done = subprocess.run(
        [*isolated, sys.executable, "-c", ULTRALYTICS, command, tasks],
        cwd=fs.dir,
        env=env,
        capture_output=True,
        text=True,
        timeout=4 * PATIENCE,
        check=False,
    )
    said = done.stdout + done.stderr
    assert done.returncode == 0, said
    assert "4 images, 1 backgrounds, 0 corrupt" in said and "ignoring corrupt" not in said, said
    assert ["all", "4", "3"] in [line.split()[:3] for line in done.stdout.splitlines()], said
    assert (fs.dir / "runs/train/weights/last.pt").exists()

    found = json.loads(done.stdout.splitlines()[-1])
    for read in found:
        assert list(read["names"].values()) == list(NAMES.values())
        assert [each["cls"] for each in read["labels"]] == [[[0]], [[1]], [[2]], []]
        for each in read["labels"][:3]:
            np.testing.assert_allclose(each["bboxes"], [white_bounds(each["im_file"])], atol=1e-6)
    assert [len(each["segments"]) for each in found[0]["labels"]] == [1, 1, 1, 0]
    assert found[-1]["labels"][0]["keypoints"] == [[[0.25, 0.25, 2], [0, 0, 0]]]
    assert poses.unmount()["added"] == 0


def score(path, kind):
    """The average precision of a file's own annotations."""
    truth = COCO(path)
    shape = {"bbox": "bbox", "segm": "segmentation", "keypoints": "keypoints"}[kind]
    results = [
        {key: each[key] for key in ("image_id", "category_id")}
        | {shape: truth.annToRLE(each) if kind == "segm" else each[shape], "score": 1}
        for each in truth.anns.values()
        if not each["iscrowd"]
    ]
    scoring = COCOeval(truth, truth.loadRes(results), kind)
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    return scoring.stats[0]


@pytest.mark.parametrize("way_in", ["coco", "yolo", "voc"])
def test_pycocotools_and_torchvision(fs, way_in):
    files = street_files()
    fs.run("copy", write_tree(fs.fresh("source"), files), "folder", "--to", way_in)
    mount = mount_as(fs, "streets", "folder")
    fs.run("copy", "folder", "coco", "--to=coco")
    (fs.dir / "root/VOCdevkit").mkdir(parents=True)
    fs.run("copy", "folder", "root/VOCdevkit/VOC2012", "--to=voc")
    for kind in ("bbox", "segm")[: 1 if way_in == "voc" else 2]:
        assert score(
            mount / "@shuffle=1/as/coco/annotations/instances_val.json", kind
        ) == pytest.approx(1)
    pictures = [Image.open(io.BytesIO(files[f"train/{n}.jpg"])).tobytes() for n in range(4)]
    wanted = [[(name, bbox_of(n))] for n, name in enumerate(NAMES.values())] + [[]]

    with following(fs, "pycocotools, `CocoDetection` and Detectron2") as mounted:
        for data in (mounted, CocoDetection("coco/train", "coco/annotations/instances_train.json")):
            assert [image.tobytes() for image, _ in data] == pictures
            name = {number: each["name"] for number, each in data.coco.cats.items()}
            assert [[(name[x["category_id"]], x["bbox"]) for x in xs] for _, xs in data] == wanted

    def as_bbox(thing):
        x1, y1, x2, y2 = (int(thing["bndbox"][key]) for key in ("xmin", "ymin", "xmax", "ymax"))
        return thing["name"], [x1 - 1, y1 - 1, x2 - x1 + 1, y2 - y1 + 1]

    with following(fs, "`VOCDetection`") as mounted:
        for data in (mounted, VOCDetection("root")):
            assert [image.tobytes() for image, _ in data] == pictures
            assert [list(map(as_bbox, xml["annotation"]["object"])) for _, xml in data] == wanted
        assert len(VOCDetection("streets/as/voc", "2007", "trainval")) == 8


def test_pycocotools_scores_the_poses_of_yolo(fs):
    points = " ".join(f"{0.3 + n / 50} 0.5 {n % 3}" for n in range(17))
    files = {"a.png": encode(picture(0)), "a.txt": f"0 0.5 0.5 0.5 0.5 {points}"}
    mount = fs.mount(fs.pack(files | {"data.yaml": "names: [man]\nkpt_shape: [17, 3]"}))
    assert score(mount / "as/coco/annotations/instances_train.json", "keypoints") == pytest.approx(
        1
    )


def test_a_packed_mask_follows_a_scaled_image(fs):
    mask = (np.asarray(picture(1, (192, 128)))[..., 0] > 127).astype(np.uint8)
    packed = masks.encode(np.asfortranarray(mask))
    thing = {
        "category_id": 1,
        "bbox": [2, 2, 90, 90],
        "segmentation": packed | {"counts": packed["counts"].decode()},
    }
    described = json.loads(coco({"a.png": [thing]}))
    described["images"][0] |= {"width": 192, "height": 128}
    files = {"a.png": encode(picture(0)), "i.json": json.dumps(described)}
    mount = fs.mount(fs.pack(files, "--other-size=scale"))
    truth = COCO(mount / "as/coco/annotations/instances_train.json")
    assert np.array_equal(truth.annToMask(truth.anns[1]), mask[1::2, 1::2])


@pytest.mark.parametrize("form", ["lists", "fixed", "structs"])
def test_hugging_face_objects_keep_their_class_names(fs, form):
    kinds = datasets.ClassLabel(names=["cat", "unseen", "dog"])
    box = datasets.List(datasets.Value("float32"), length=4 if form == "fixed" else -1)
    things = [[{"bbox": [24, 16, 48, 32], "category": 2, "id": 114}], []]
    members = {"bbox": box, "category": kinds, "id": datasets.Value("int64")}
    feature = datasets.List(members)
    if form != "structs":
        feature = {key: datasets.List(each) for key, each in members.items()}
        things = [{key: [each[key] for each in row] for key in members} for row in things]
    images = [{"bytes": encode(picture(n)), "path": f"{n}.png"} for n in range(2)]
    features = datasets.Features(image=datasets.Image(), objects=feature)
    rows = datasets.Dataset.from_dict({"image": images, "objects": things}, features)
    rows.to_parquet(fs.dir / "a.parquet")
    fs.run("copy", "a.parquet", "plain.mindrecord", "--steps=@boxes=xywh")
    for top in (fs.mount("a.parquet") / "@boxes=xywh/as", fs.mount("plain.mindrecord") / "as"):
        assert (top / "yolo/labels/train/0.txt").read_text() == "2 0.5 0.5 0.5 0.5\n"
        truth = COCO(top / "coco/annotations/instances_train.json")
        assert [each["name"] for each in truth.cats.values()] == kinds.names
        assert (len(truth.imgs), truth.anns[114]["category_id"]) == (2, 3)
