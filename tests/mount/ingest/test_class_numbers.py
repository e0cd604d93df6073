"""A class has one label and a label one class: in unions, between splits, and after a drop."""

import json
import os

import pytest
from support.data import sample_files, write_tree
from support.formats import write_tar
from support.layouts import jpeg, voc
from support.target import Target, named


def classes(fs, names):
    return write_tree(fs.fresh("source"), named(*(f"{name}/1.png" for name in names.split())))


def boxes(fs, names, stem="a"):
    files = {
        f"{stem}.jpg": jpeg(),
        f"{stem}.xml": voc(*((name, [1, 1, 9, 9]) for name in names.split())),
    }
    return write_tree(fs.fresh("source"), files)


def numbering(fs, *sets):
    return [(each["label"], each["name"]) for each in fs.json("info", *sets)["classes"]]


@pytest.mark.parametrize("other", ["bee cow", "cow"])
def test_a_union_that_numbers_classes_differently_is_refused(fs, other):
    fs.run("pack", classes(fs, "ant bee"), "part0")
    fs.run("pack", classes(fs, other), "part1")
    assert "--classes merge" in fs.mount_error("part0", "part1")
    assert "--classes merge" in fs.mount_error("part")
    assert "--classes merge" in fs.error("query", "part0", "part1", "label=0")
    assert {(0, "ant"), (0, other[:3])} <= set(numbering(fs, "part0", "part1"))
    with fs.mount("part0", "part1", options="classes=none") as mount:
        assert len(os.listdir(mount / "samples")) == 2 + len(other.split())


def test_shards_that_once_agreed_are_checked_again_after_a_change(fs):
    def write(shard, label):
        row = {"class_name": "ant", "label": label, "text": "x" * 600_000}
        (fs.dir / f"part-{shard}.jsonl").write_text(json.dumps(row) + "\n")

    for shard in range(3):
        write(shard, 0)
    for _ in range(2):
        assert len(fs.run("query", "part-{0..2}.jsonl", "label=0").stdout.split()) == 3
    write(2, 1)
    for _ in range(2):
        assert "--classes merge" in fs.error("query", "part-{0..2}.jsonl", "label=0")


def test_a_union_that_agrees_mounts(fs):
    fs.run("pack", classes(fs, "ant bee"), "one")
    fs.run("pack", classes(fs, "bee"), "two", "--classes", "one")
    assert [row["label"] for row in fs.samples("one", "two")] == [0, 1, 1]


def test_shards_of_another_format_must_agree(fs):
    for name, names in (("one", "ant bee"), ("two", "bee cow")):
        fs.run("pack", classes(fs, names), name)
        fs.run("copy", name, f"{name}-tars", "--to", "webdataset")
    assert "'bee' is label 1" in fs.mount_error(*sorted(fs.dir.glob("*-tars/*.tar")))


def test_a_union_of_detection_sets_must_agree(fs):
    fs.run("pack", boxes(fs, "ant bee"), "one")
    fs.run("pack", boxes(fs, "bee"), "two")
    assert "'bee' is label 1" in fs.mount_error("one", "two")


@pytest.mark.parametrize("source", [classes, boxes])
@pytest.mark.parametrize("form", ["{}.mindrecord", "pets-{}", "{}/pets"])
def test_a_split_is_not_numbered_unlike_its_neighbour(fs, form, source):
    train, val = (fs.dir / form.format(split) for split in ("train", "val"))
    for path in (train, val):
        path.parent.mkdir(exist_ok=True)
    fs.run("pack", source(fs, "ant bee cow"), train, "--shards", "1" if source is boxes else "2")
    assert f"classes={train}" in fs.error("pack", source(fs, "ant cow"), val)
    fs.run("pack", source(fs, "ant cow"), val, "--classes", "none", "--dry-run")
    fs.run("pack", source(fs, "elk fox"), val, "--dry-run")
    fs.run("pack", source(fs, "ant bee"), val, "--dry-run")
    report = fs.json("pack", source(fs, "ant cow"), val, "--classes", train)
    assert [each["label"] for each in report.get("boxes") or report["classes"]] == [0, 2]


def test_a_new_class_is_held_against_the_neighbour_too(fs):
    fs.run("pack", classes(fs, "ant bee cow"), "train")
    fs.run("pack", classes(fs, "ant"), "val")
    assert "'cow' is label 2" in fs.error("pack", classes(fs, "cow"), "val", "--append")


def test_a_dropped_class_keeps_its_label_and_its_folder(fs, photos):
    fs.run("edit", photos, "--drop-steps", "class_name=dog,eel")
    fs.run("pack", classes(fs, "fox"), photos, "--append")
    with fs.mount(photos, options="ro") as mount:
        folders = sorted((mount / "folders/data/label").iterdir())
        assert [(path.name, len(os.listdir(path))) for path in folders] == [
            ("0", 4),
            ("1", 0),
            ("2", 0),
            ("3", 1),
        ]
        assert not any((mount / "folders/data/label" / name).exists() for name in ("4", "01", "-1"))
    fs.run("pack", classes(fs, "dog"), photos, "--append")
    assert numbering(fs, photos) == [(0, "cat"), (1, "dog"), (3, "fox")]


def test_a_dropped_class_of_boxes_keeps_its_label(fs):
    fs.run("pack", boxes(fs, "ant bee"), "set")
    fs.run("pack", boxes(fs, "ant", "b"), "set", "--append")
    fs.run("edit", "set", "--drop", "0")
    report = fs.json("pack", boxes(fs, "ape bee", "c"), "set", "--append")
    assert [(each["label"], each["name"]) for each in report["boxes"]] == [(1, "bee"), (2, "ape")]


def test_an_appended_table_may_not_contradict_the_sets_labels(fs):
    (fs.dir / "one.csv").write_text("class_name,label\nant,0\nbee,1\n")
    (fs.dir / "two.csv").write_text("class_name,label\nbee,0\n")
    fs.run("pack", "one.csv", "set")
    report = fs.json("pack", "two.csv", "set", "--append", code=3)
    assert report["added"] == 0 and "'bee' has several labels" in report["rejected"][0]["reason"]
    assert fs.json("pack", "two.csv", "set", "--append", "--classes=none")["added"] == 1


def test_info_counts_each_name_under_a_label(fs):
    rows = [{"class_name": name, "label": 0} for name in ("bee", "ant", "ant")]
    packed = fs.pack(sample_files(rows))
    assert fs.json("info", packed)["classes"] == [
        {"label": 0, "name": "ant", "samples": 2},
        {"label": 0, "name": "bee", "samples": 1},
    ]


def test_added_samples_may_not_contradict_the_sets_labels(fs, photos):
    files = named("cat/x.png") | {"metadata.csv": "file_name,label\ncat/x.png,1\n"}
    source = write_tree(fs.fresh("source"), files)
    assert "'cat' has several labels" in fs.error("pack", source, photos, "--append")
    assert fs.json("pack", source, photos, "--append", "--classes=none")["added"] == 1


def test_the_label_follows_the_class_that_metadata_names(fs):
    target = Target(fs, "pack")
    table = "file_name,class_name\nall/a.png,bee\nall/b.png,ant\n"
    target.add(named("all/a.png", "all/b.png") | {"metadata.csv": table})
    assert target.values("class_name", "label") == [("bee", 1), ("ant", 0)]


def test_a_heading_in_a_list_of_classes_is_refused(fs):
    (fs.dir / "names").write_text("class_name\nant\n")
    assert "line 1" in fs.error("pack", classes(fs, "ant"), "set", "--classes", "names")


def test_the_folders_of_tars_with_labels_are_not_held_against_them(fs):
    folder = fs.fresh("tars")
    for label in range(2):
        members = {f"train/{label}.txt": b"text", f"train/{label}.cls": b"%d" % label}
        write_tar(folder / f"{label}.tar", members)
    assert [sample["label"] for sample in fs.samples(folder)] == [0, 1]
