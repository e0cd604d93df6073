"""as/yolo, as/coco and as/voc, from each layout that a set may have come in by."""

import json
import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support.data import npy, read_tree, sample_files, sample_names, write_tree
from support.layouts import REAL_EXPORTS, coco, jpeg, voc
from support.mount import read_samples
from support.pictures import encode, picture
from support.servers_site import NAME, site_of

LAYOUTS = ("yolo", "coco", "voc")
IMAGE = jpeg()  # 200 by 100.
BBOX = [50, 25, 100, 50]
LINE = "0.5 0.5 0.5 0.5"
MORE_EXPORTS = [
    "more/coco/no-sizes",
    "more/coco/roboflow",
    "more/voc/roboflow",
    "more/voc/wrong-sizes",
    "more/yolo/polygons",
    "more/yolo/roboflow",
    "more/yolo/subset-txt",
    "zip/windows_cppe5.zip",
]


def shown(fs, files, *flags, options="ro"):
    return fs.mount(fs.pack(files, *flags), options=options)


def coco_files(images, *categories, name="instances.json"):
    return dict.fromkeys(images, IMAGE) | {name: coco(images, *categories)}


def copied(fs, view, layout):
    target = fs.fresh("copy")
    fs.run("copy", view, target, "--to", layout)
    return target


def labels(view):
    return {path: text.decode() for path, text in read_tree(view / "as/yolo/labels").items()}


def data_yaml(view):
    """Its values are JSON."""
    lines = (view / "as/yolo/data.yaml").read_text().split("\n")[:-1]
    pairs = (line.strip().partition(":") for line in lines if not line.startswith("#"))
    return {key: json.loads(value) for key, _, value in pairs if value}


def instances(view, split="train", kind="instances"):
    return json.loads((view / f"as/coco/annotations/{kind}_{split}.json").read_text("ascii"))


def objects(view, stem):
    """Each is its name and its corners."""
    top = ElementTree.parse(view / f"as/voc/Annotations/{stem}.xml")
    corners = ("xmin", "ymin", "xmax", "ymax")
    return [
        (each.findtext("name"), [float(each.findtext(f"bndbox/{key}")) for key in corners])
        for each in top.findall("object")
    ]


def notes(view, layout):
    return (view / f"as/{layout}/README.txt").read_text()


def boxes_from_zero(sample, with_crowds):
    """[(name, corners)] of a stored sample, without VOC's origin."""
    details = json.loads(sample["annotations"])
    rows = zip(details["names"], sample["boxes"].tolist(), details["objects"], strict=False)
    return [
        (name, [at - (i < 2 and "bndbox" in record and at >= 1) for i, at in enumerate(box)])
        for name, box, record in rows
        if with_crowds or not record.get("iscrowd")
    ]


@pytest.mark.parametrize("name", REAL_EXPORTS + MORE_EXPORTS)
def test_real_folders_go_out_in_every_layout_and_come_back(fs, shared_data, name):
    # The zip's images are stand-ins for larger ones.
    other_size = "scale" if name.startswith("zip") else "keep"
    before = fs.mount(shared_data / name, options=f"ro,other_size={other_size}")
    key = lambda sample: (os.path.basename(sample["file_name"]).rpartition(".")[0], sample["data"])  # noqa: E731
    wanted = sorted(read_samples(before.path), key=key)
    assert any(sample["box_count"] for sample in wanted)
    for layout in LAYOUTS:
        found = sorted(fs.samples(copied(fs, before, layout)), key=key)
        assert list(map(key, found)) == list(map(key, wanted))
        for back, sample in zip(found, wanted, strict=True):
            ours, theirs = (boxes_from_zero(each, layout != "yolo") for each in (back, sample))
            assert [name for name, _ in ours] == [name for name, _ in theirs]
            np.testing.assert_allclose([b for _, b in ours], [b for _, b in theirs], atol=0.011)


def test_one_box_in_each_layout_from_each(fs):
    sources = {
        "coco": coco_files({"a.jpg": [(7, BBOX)], "none.jpg": []}),
        "voc": {
            "a.xml": voc(("dog", (51, 26, 150, 75))),
            "none.xml": voc(),
            "b.xml": voc(("cat", (1, 1, 2, 2))),
            "b.jpg": IMAGE,
        },
        "yolo": {"a.txt": f"1 {LINE}", "data.yaml": "names: [cat, dog]"},
    }
    for layout, files in sources.items():
        view = shown(fs, files | {"a.jpg": IMAGE, "none.jpg": IMAGE}) / "file_name!=b.jpg"
        assert set(LAYOUTS) <= set(os.listdir(view / "as"))
        assert labels(view) == {"train/a.txt": f"1 {LINE}\n", "train/none.txt": ""}
        assert data_yaml(view) == {
            "train": "images/train",
            "val": "images/train",
            "0": "cat",
            "1": "dog",
        }
        assert "no validation split" in notes(view, "yolo")
        assert (objects(view, "a"), objects(view, "none")) == ([("dog", [51, 26, 150, 75])], [])
        found = instances(view)
        ids = [1, 7] if layout == "coco" else [1, 2]
        assert found["categories"] == [{"id": ids[0], "name": "cat"}, {"id": ids[1], "name": "dog"}]
        assert [(each["file_name"], each["width"]) for each in found["images"]] == [
            ("a.jpg", 200),
            ("none.jpg", 200),
        ]
        assert found["annotations"] == [
            {
                "id": 1,
                "image_id": 0,
                "category_id": ids[1],
                "bbox": BBOX,
                "area": 5000,
                "iscrowd": 0,
            }
        ]
        for path in ("yolo/images/train", "coco/train", "voc/JPEGImages"):
            assert os.path.samefile(view / f"as/{path}/a.jpg", view / "columns/data/00000000.jpg")


@pytest.mark.parametrize("to", ["mindrecord", "parquet", "webdataset", "tfrecord"])
def test_coco_comes_out_with_nothing_lost(fs, to):
    box = {"image_id": 9, "bbox": [1.5, 2, 3, 4.125], "area": 7.123456789012345678, "iscrowd": 0}
    head = {
        "info": {"year": 2017},
        "type": "instances",
        "licenses": [{"id": 1, "name": "free"}, {"id": 2, "name": "unused"}],
        "images": [
            {"id": 9, "file_name": "a.jpg", "width": 200, "height": 100, "license": 1},
            {"id": 3, "file_name": "b.jpg", "width": 200, "height": 100},
        ],
    }
    files = {
        "instances": head
        | {
            "categories": [{"id": 2, "name": "unused", "x": [1]}, {"id": 90, "name": "é"}],
            "annotations": [
                box | {"id": 70, "category_id": 90, "segmentation": [[1, 2, 3, 4, 5, 6]], "a": {}},
                box | {"id": 5, "category_id": 90, "iscrowd": 1, "segmentation": {"counts": "a]"}},
                {"id": 6, "image_id": 3, "category_id": 2, "verified": False},
            ],
        },
        "captions": head
        | {"categories": [], "annotations": [{"id": 70, "image_id": 3, "caption": '"]}\n'}]},
    }
    source = {
        f"annotations/{kind}_val2017.json": json.dumps(top, indent=1) for kind, top in files.items()
    }
    packed = fs.pack(source | {"val2017/a.jpg": IMAGE, "val2017/b.jpg": IMAGE})
    fs.run("copy", packed, "copied", "--to", to)
    assert "licenses" not in fs.run("info", "copied").stdout
    fs.run("fork", "copied", "a.shardfs")
    mount = fs.mount("a.shardfs", options="ro")
    assert {kind: instances(mount, "val2017", kind) for kind in files} == files
    assert data_yaml(mount) == {"train": None, "val": "images/val2017", "0": "unused", "1": "é"}
    assert "1 annotation of further COCO files" in notes(mount, "voc")
    assert "1 annotation without a box" in notes(mount, "yolo")


def test_voc_comes_out_with_nothing_lost(fs):
    text = (
        '<annotation verified="yes"><folder>007</folder><filename>a.jpg</filename><owner/>'
        "<size><width>200</width><height>100</height><depth>1</depth></size>"
        "<object><name>a &amp; &lt;b&gt;</name><difficult>1</difficult><bndbox><xmax>9.50</xmax>"
        "<xmin>0</xmin><ymin>2</ymin><ymax>8</ymax></bndbox><part><name>x</name></part>"
        "<part><name>y</name></part></object></annotation>"
    )
    mount = shown(fs, {"JPEGImages/a.jpg": IMAGE, "Annotations/a.xml": text})
    canonical = lambda xml: ElementTree.canonicalize(xml, strip_text=True)  # noqa: E731
    for top in ("", "VOCdevkit/VOC2007", "VOCdevkit/VOC2012"):
        found = (mount / "as/voc" / top / "Annotations/a.xml").read_text()
        assert canonical(found) == canonical(text)
    assert "VOCdevkit" not in os.listdir(mount / "as/voc")
    (found,) = instances(mount)["annotations"]
    assert (found["bbox"], found["difficult"]) == ([0, 1, 9.5, 7], 1)
    for layout in ("coco", "yolo"):
        assert "1 difficult object" in notes(mount, layout)
        assert "1 object with parts" in notes(mount, layout)


@pytest.mark.parametrize("each", [2, 3])
def test_poses(fs, each):
    points = {2: "0.25 0.5 -0.001 -0.001", 3: "0.25 0.5 2 0 0 0"}[each]
    head = f"names: [unused, man]\nkpt_shape: [2, {each}]\nflip_idx: [1, 0]\ndownload: rm x\n"
    mount = shown(fs, {"a.jpg": IMAGE, "a.txt": f"1 {LINE} {points}", "data.yaml": head})
    assert labels(mount) == {"train/a.txt": f"1 {LINE} {points}\n"}
    found = data_yaml(mount)
    assert (found["kpt_shape"], found["flip_idx"], found["0"]) == ([2, each], [1, 0], "unused")
    assert "download" not in found and "1 object with keypoints" in notes(mount, "voc")
    (man,) = instances(mount)["annotations"]
    assert (man["keypoints"][:3], man["keypoints"][5], man["num_keypoints"]) == ([50, 50, 2], 0, 1)


def test_cocos_keypoints_polygons_and_crowds_in_yolo(fs):
    def thing(*parts, **more):
        return {"category_id": 1, "bbox": [0, 0, 100, 50], "segmentation": parts} | more

    whole, left, right = [0, 0, 100, 0, 100, 50], [0, 0, 20, 0, 0, 50], [80, 0, 100, 0, 100, 50]
    crowd = thing(iscrowd=1) | {"segmentation": {"counts": [20000], "size": [100, 200]}}
    images = {
        "a.jpg": [thing(whole), crowd],
        "b.jpg": [thing(left, right)],
        "c.jpg": [thing(whole), thing(left)],
    }
    mount = shown(fs, coco_files(images))
    assert labels(mount) == {
        "train/a.txt": "0 0 0 0.5 0 0.5 0.5\n",
        "train/b.txt": "0 0 0 0.1 0 0 0.5 0 0 0.4 0 0.5 0 0.5 0.5 0.4 0 0 0\n",
        "train/c.txt": "0 0.25 0.25 0.5 0.5\n" * 2,
    }
    assert "1 crowd left out" in notes(mount, "yolo") and "2 polygons here as a box" in notes(
        mount, "yolo"
    )
    assert [
        each["iscrowd"] for each in instances(fs.mount(copied(fs, mount, "voc")))["annotations"][:2]
    ] == [0, 1]

    mount = shown(fs, coco_files({"a.jpg": [thing(whole, keypoints=[20, 10, 1]), thing()]}))
    assert data_yaml(mount)["kpt_shape"] == [1, 3]
    assert (
        labels(mount)["train/a.txt"] == "0 0.25 0.25 0.5 0.5 0.1 0.1 1\n0 0.25 0.25 0.5 0.5 0 0 0\n"
    )


def test_yolo_gets_the_upright_picture(fs):
    described = json.loads(coco({name: [(1, [20, 10, 40, 30])] for name in ("a.jpg", "b.jpg")}))
    described["images"][1] |= {"width": 200, "height": 100}  # Its box is on the unturned pixels.
    turned = jpeg(orientation=6)
    mount = shown(fs, {"a.jpg": turned, "b.jpg": turned, "i.json": json.dumps(described)})
    assert labels(mount) == {
        "train/a.txt": "0 0.4 0.125 0.4 0.15\n",
        "train/b.txt": "0 0.75 0.2 0.3 0.2\n",
    }
    assert [each["width"] for each in instances(mount)["images"]] == [100, 200]
    assert "1 image that EXIF turns" in notes(mount, "coco")


def test_shapes_follow_boxes_that_were_scaled(fs):
    shapes = {"segmentation": [[100, 50, 300, 50, 300, 150]], "keypoints": [8, 4, 2, 0, 0, 0]}
    mask = {"segmentation": {"size": [200, 400], "counts": [400, 400, 79200]}}
    box = {"category_id": 1, "bbox": [100, 50, 200, 100], "area": 400}
    described = json.loads(coco({"a.jpg": [box | shapes, box | mask]}))
    described["images"][0] |= {"width": 400, "height": 200}
    files = {"a.jpg": IMAGE, "i.json": json.dumps(described)}
    first, second = instances(shown(fs, files, "--other-size=scale"))["annotations"]
    assert (first["bbox"], first["area"], first["keypoints"]) == (BBOX, 100, [4, 2, 2, 0, 0, 0])
    assert first["segmentation"] == [[50, 25, 150, 25, 150, 75]]
    assert second["segmentation"] == {"size": [100, 200], "counts": [100, 100, 19800]}
    kept = instances(shown(fs, files, "--other-size=keep"))["annotations"][0]
    assert (kept["bbox"], kept["segmentation"]) == (box["bbox"], shapes["segmentation"])


def test_objects_follow_a_turned_and_resized_picture(fs):
    exif = Image.Exif()
    exif[0x112] = 6
    thing = {"category_id": 1, "bbox": [0, 0, 100, 50], "segmentation": [[0, 0, 100, 0, 100, 50]]}
    mask = {"size": [100, 200], "counts": [0, 400, 19600]}  # Its first four columns.
    described = json.loads(coco({"a.jpg": [thing, thing | {"segmentation": mask, "iscrowd": 1}]}))
    described["images"][0] |= {"width": 200, "height": 100}
    files = {
        "a.jpg": encode(picture(0, (200, 100)), "jpg", exif=exif),
        "i.json": json.dumps(described),
    }
    mount = shown(fs, files)
    small = mount / "@resize=50"
    assert labels(small) == labels(mount) == {"train/a.txt": "0 1 0 1 0.5 0.5 0.5\n"}
    assert objects(small, "a")[0] == ("cat", [26, 1, 50, 50])
    first, second = instances(small)["annotations"]
    assert (first["bbox"], first["segmentation"]) == ([25, 0, 25, 50], [[50, 0, 50, 50, 25, 50]])
    assert second["segmentation"] == {"size": [100, 50], "counts": [0] + [2, 98] * 50}
    assert Image.open(small / "as/coco/train/a.jpg").size == (50, 100)


def test_equal_names_and_ids_are_told_apart(fs):
    files = {}
    for folder in ("train/x", "train/y", "valid"):
        image = {
            "a.jpg": [
                {"id": 0, "category_id": 1, "bbox": BBOX},
                {"id": 4, "category_id": 7, "bbox": BBOX},
            ]
        }
        files |= {f"{folder}/a.jpg": jpeg(padding=len(files)), f"{folder}/i.json": coco(image)}
    mount = shown(fs, files)
    assert sorted(labels(mount)) == ["train/a.txt", "train/a~00000001.txt", "valid/a.txt"]
    assert {
        name: text.split() for name, text in read_tree(mount / "as/voc/ImageSets/Main").items()
    } == {
        "train.txt": [b"a", b"a~00000001"],
        "trainval.txt": [b"a", b"a~00000001", b"a~00000002"],
        "val.txt": [b"a~00000002"],
        "valid.txt": [b"a~00000002"],
    }
    assert (mount / "as/voc/JPEGImages/a~00000002.jpg").read_bytes() == files["valid/a.jpg"]
    ids = lambda found: [(each["id"], each["image_id"]) for each in found["annotations"]]  # noqa: E731
    assert ids(instances(mount)) == [(5, 0), (4, 0), (6, 1), (7, 1)]
    assert "5 records with a new id" in notes(mount, "coco")
    repeated = instances(mount / "split=valid/@even=3", "valid")
    assert len({each["id"] for each in repeated["images"]}) == 3 and len(dict(ids(repeated))) == 6


def test_names_stay_text(fs):
    names = ["no", "007", "a: b\n#c", "]]></name>&'\"", "\x01\x7f\x85\xa0\u2028\ufffe🐈", "- [x"]
    images = {'$(a) "b"\n.png': [(n, [1, 1, 2, 2]) for n in range(len(names))]}
    row = {
        "data": encode(picture(0)),
        "file_name": next(iter(images)),
        "boxes": np.array([[1, 1, 3, 3]] * len(names), np.float32),
        "box_labels": np.arange(len(names), dtype=np.int32),
        "annotations": json.dumps({"names": names}),
    }
    mount = shown(fs, sample_files([row]))
    assert [data_yaml(mount)[str(n)] for n in range(len(names))] == names
    assert [each["name"] for each in instances(mount)["categories"]] == names
    (stem,) = (mount / "as/voc/ImageSets/Main/train.txt").read_text().splitlines()
    held = [name.replace("\x01", "%01").replace("\ufffe", "%EF%BF%BE") for name in names]
    assert [name for name, _ in objects(mount, stem)] == held
    assert "1 text with a character" in notes(
        mount, "voc"
    ) and "1 image of another format" in notes(mount, "voc")
    assert json.loads(fs.samples(copied(fs, mount, "yolo"))[0]["annotations"])["names"] == names


def test_pending_edits_and_commits_move_no_class(fs):
    crowd = {"category_id": 7, "bbox": [0, 0, 20, 10], "iscrowd": 1}
    images = {"a.jpg": [crowd, (7, BBOX)], "b.jpg": [(1, BBOX)], "c.jpg": [(7, BBOX)]}
    path = fs.pack(coco_files(images, [(1, "cat"), (7, "dog"), (9, "eel")]))
    mount = fs.mount(path, options="edit")
    assert len(labels(mount)) == 3
    shutil.rmtree(mount / "samples/00000001")
    for sample, column, value in (
        (0, "boxes", np.array([[50, 25, 150, 75], [0, 0, 20, 10], [0, 0, 100, 100]], np.float32)),
        (0, "box_labels", np.array([7, 7, 7], np.int32)),
        (2, "box_labels", np.array([9], np.int32)),
    ):
        (mount / f"samples/{sample:08}/{column}.npy").write_bytes(npy(value))
    for is_committed in (False, True):
        if is_committed:
            mount.commit()
        assert labels(mount) == {
            "train/a.txt": f"1 {LINE}\n1 0.25 0.5 0.5 1\n",
            "train/c.txt": f"2 {LINE}\n",
        }
        assert [data_yaml(mount)[n] for n in "012"] == ["cat", "dog", "eel"]
        found = [(each["category_id"], each["iscrowd"]) for each in instances(mount)["annotations"]]
        assert found == [(7, 0), (7, 1), (7, 0), (9, 0)]
        assert objects(mount, "c") == [("eel", [51, 26, 150, 75])]
        assert os.listdir(mount / "box_names=eel/samples") == sample_names([2])
        assert os.listdir(mount / "box_labels=7/samples") == sample_names([0])
    assert labels(mount / "@commit=1")["train/c.txt"] == f"1 {LINE}\n"


def test_a_set_without_a_description_has_its_samples_classes(fs):
    """Releases up to 0.2.0 wrote none."""
    sources = {
        "coco": coco_files({"a.jpg": [(7, BBOX)], "b.jpg": [(1, BBOX)]}),
        "yolo": {
            "a.jpg": IMAGE,
            "a.txt": f"1 {LINE} 0.5 0.25",
            "data.yaml": "names: [cat, dog]\nkpt_shape: [1, 2]",
        },
    }
    for layout, files in sources.items():
        mount = shown(fs, files)
        schema = json.loads((mount / "schema.json").read_text())
        assert "dog" in schema.pop("description")
        bare = {f"@samples/{path}": data for path, data in read_tree(mount / "samples").items()}
        old = shown(fs, bare | {"@schema.json": json.dumps(schema)})
        if layout == "yolo":
            assert labels(old) == labels(mount)
            assert data_yaml(old) == data_yaml(mount) | {"0": "0"}
            continue
        # A gap among the ids may be a class that has lost its boxes, so the ids are the numbers.
        assert labels(old) == {"train/a.txt": f"7 {LINE}\n", "train/b.txt": f"1 {LINE}\n"}
        names = [data_yaml(old)[str(number)] for number in range(8)]
        assert names == ["0", "cat", "2", "3", "4", "5", "6", "dog"]
        assert [each["id"] for each in instances(old)["categories"]] == [1, 7]
        fs.run("copy", old / "box_names=dog", "dogs.mindrecord")
        assert labels(fs.mount(fs.dir / "dogs.mindrecord")) == {"train/a.txt": f"7 {LINE}\n"}


def test_a_list_of_classes_gives_the_numbers(fs):
    (fs.dir / "list.txt").write_text("eel\ndog\n")
    mount = shown(fs, coco_files({"a.jpg": [(7, BBOX)]}), "--classes", fs.dir / "list.txt")
    assert labels(mount) == {"train/a.txt": f"1 {LINE}\n"} and data_yaml(mount)["0"] == "eel"
    found = instances(mount)
    assert found["categories"] == [{"id": 1, "name": "eel"}, {"id": 2, "name": "dog"}]
    assert found["annotations"][0]["category_id"] == 2


def test_images_are_selected_by_their_boxes(fs):
    images = {"a.jpg": [(1, BBOX), (7, BBOX)], "b.jpg": [(7, BBOX)], "c.jpg": []}
    path = fs.pack(coco_files(images, [(1, "cat"), (7, "hot dog")]))
    for steps, wanted in {
        "box_labels=7": [0, 1],
        "box_labels=..3": [0],
        "box_labels!=1,2": [1, 2],
        "box_names=*dog": [0, 1],
        "box_names=dog": [],
        "box_names=hot dog/box_names!=cat": [1],
        "@rename=annotations:x/box_names=cat": [0],
    }.items():
        assert fs.run("query", path, steps).stdout.split() == sample_names(wanted), steps
    assert "holds numbers" in fs.error("query", path, "box_labels=cat", code=None)


def hugging_face_folder(fs, *rows):
    lines = [json.dumps({"file_name": f"{n}.jpg", "objects": row}) for n, row in enumerate(rows)]
    files = {f"{n}.jpg": IMAGE for n in range(len(rows))} | {"metadata.jsonl": "\n".join(lines)}
    return fs.mount(write_tree(fs.fresh("source"), files))


@pytest.mark.parametrize(
    ("convention", "box"),
    [
        ("xywh", BBOX),
        ("xyxy", [50, 25, 150, 75]),
        ("cxcywh:fractions", [0.5] * 4),
        ("yxyx", [25, 50, 75, 150]),
    ],
)
def test_objects_need_their_convention(fs, convention, box):
    rows = [
        {"bbox": [box, box], "categories": ["dog", "cat"], "is_crowd": [False, True]},
        [{"bbox": box, "category": "dog"}],
        {"bbox": [], "categories": []},
        None,
    ]
    mount = hugging_face_folder(fs, *rows)
    assert not (mount / "as/yolo").exists() and "@boxes=xywh" in mount.log
    view = mount / f"@boxes={convention}"
    assert labels(view) == {
        "train/0.txt": f"1 {LINE}\n",
        "train/1.txt": f"1 {LINE}\n",
        "train/2.txt": "",
    }
    assert "1 sample without an image, or without a value" in notes(view, "yolo")
    assert os.listdir(view / "box_names=cat/samples") == sample_names([0])
    assert [each["bbox"] for each in instances(view)["annotations"]] == [BBOX] * 3


def test_numbers_that_cannot_be_of_that_convention_are_refused(fs):
    mount = hugging_face_folder(
        fs, [{"bbox": [50, 25, 10, 5], "label": 0}], [{"bbox": [0.5] * 4, "label": 0}]
    )
    for steps, why in {
        "@boxes=xyxy": "sample 00000000: the box [50, 25, 10, 5] is not xyxy: it would end before",
        "@boxes=xywh:fractions": "those are pixels",
        "@boxes=xywh": "is not xywh: those are fractions",
        "@boxes=coco": "write xywh, xyxy",
    }.items():
        assert why in fs.run("copy", mount, "out", "--to=coco", "--steps", steps, code=None).stderr
        assert not (fs.dir / "out").exists()
    # Ultralytics would take an image without the file for a background.
    unreadable = mount / "@boxes=xyxy/as/yolo/labels/train/0.txt"
    assert unreadable.is_file()
    with pytest.raises(OSError, match="Invalid argument"):
        unreadable.read_text()
    assert "it would end before it starts" in mount.log


def test_a_folder_that_does_not_open_names_the_annotation_file(fs):
    files = coco_files({"a.jpg": [(1, [1, 2, None, 4])]})
    line = fs.mount_error(write_tree(fs.fresh("source"), files), options="layout=coco")
    assert "instances.json" in line and "its bbox is not four numbers" in line


def test_sets_that_number_their_classes_differently_are_refused(fs):
    rows = [
        {
            "data": IMAGE,
            "boxes": np.array([[1, 1, 3, 3]] * 2, np.float32),
            "box_labels": np.array([0, 0], np.int32),
            "annotations": json.dumps({"names": [name, name]}),
        }
        for name in ("cat", "dog")
    ]
    said = fs.run("copy", fs.pack(sample_files(rows)), "out", "--to=yolo", code=1).stderr
    assert "label 0 is both" in said


def test_a_box_s_name_in_quotes_is_refused(fs):
    path = fs.pack(coco_files({"a.jpg": [(7, BBOX)]}))
    assert "no quotes" in fs.error("query", path, "box_names!='dog'")


def test_a_fork_of_an_encrypted_set_on_a_server_has_the_same_layouts(fs):
    (key := fs.dir / "key").write_text("0123456789abcdef")
    key.chmod(0o600)
    files = coco_files({"a.jpg": [(7, BBOX)], "b.jpg": [(1, BBOX)], "c.jpg": [(7, BBOX)]})
    plain = shown(fs, files) / "box_names=dog/@resize=50"
    with site_of(fs, fs.pack(files, "--new-key-file", key, name=NAME).parent) as site:
        fs.run("fork", site.set, "dogs.shardfs", "--key-file", key, "--steps=box_names=dog")
        with fs.mount(fs.dir / "dogs.shardfs", options=f"key_file={key}") as mount:
            for layout in LAYOUTS:
                wanted = read_tree(plain / "as" / layout)
                assert read_tree(mount / "@resize=50/as" / layout) == wanted
            assert labels(mount) == dict.fromkeys(["train/a.txt", "train/c.txt"], f"1 {LINE}\n")
