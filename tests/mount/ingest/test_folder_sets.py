"""A folder of loose files as a set, which must give what `pack` makes of it."""

import errno
import json
import os
import random
import shutil

import numpy as np
import pytest
from support.data import image_files, noise, png, read_tree, sample_files, write_tree
from support.layouts import coco, jpeg, voc
from support.machine import fails_with
from support.mount import read_samples
from support.streams import tar_bytes

PHOTOS = image_files()

# Test images are numbered like the others, and the labels are numbers that name images too.
KAGGLE = {
    "train.csv": "image_id,label\n0,2\n1,0\n2,0\n",
    "sample_submission.csv": "image_id,label\n0,4\n1,4\n",
    "label_map.json": '{"0": "healthy"}',
    **{f"train_images/{n}.png": png(n) for n in range(3)},
    **{f"test_images/{n}.png": png(10 + n) for n in range(2)},
}


def folder_of(fs, files):
    return write_tree(fs.fresh("folder"), files)


def mounted_samples(fs, folder, options=""):
    with fs.mount(folder, options=options) as mount:
        return read_samples(mount.path)


def column_by_file(samples, column):
    return {sample["file_name"]: sample.get(column) for sample in samples}


def random_folder(chance):
    """Files in one of the shapes that people have, and the settings that they need."""
    splits = chance.choice([[""], ["train/", "val/"], ["data/train/", "data/test/"]])
    classes = chance.choice(
        [["cat", "crème", "dog"], ["3", "10"], ["cat/camera=1", "dog/camera=2"]]
    )
    stems = [
        f"{split}{name}/{chance.getrandbits(32):x}"
        for split in splits
        for name in classes
        for _ in range(chance.randint(1, 3))
    ]
    files = {f"{stem}.png": png(stem) for stem in stems}
    settings = chance.choice([{}, {"class_from": "none"}, {"default": "source=web"}])
    shape = chance.choice(["plain", "pairs", "metadata", "table", "strays"])
    if shape == "pairs":
        files |= {f"{stem}.txt": stem for stem in stems[1:]}
        settings = settings | {"pair": "ext", "default": "txt="}
    if shape == "metadata":
        rows = [{"file_name": f"{s}.png", "score": chance.random(), "at": [1, 2]} for s in stems]
        files["metadata.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows)
    if shape == "table":
        rows = [f"{stem.split('/')[-1]},{chance.randint(0, 9)}\n" for stem in stems]
        files["grades.csv"] = "id,grade\n" + "".join(rows)
        settings = settings | {"metadata": "grades.csv"}
    if shape == "strays":
        files |= {"notes.txt": "x", ".hidden": "y"}
        settings = settings | {"only": "image"}
    return files, settings


def require_same_as_packed(fs, files, settings):
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    options = ",".join(["ro", *(f"{key}={value}" for key, value in settings.items())])
    with (
        fs.mount(fs.pack(files, *flags), options="ro") as packed,
        fs.mount(folder_of(fs, files), options=options) as loose,
    ):
        assert (loose / "schema.json").read_text() == (packed / "schema.json").read_text()
        wanted = read_tree(packed / "samples")
        assert wanted and read_tree(loose / "samples") == wanted
        if (packed / "files").exists():
            assert read_tree(loose / "files") == read_tree(packed / "files")


@pytest.mark.parametrize("seed", range(12))
def test_a_folder_gives_what_its_packed_set_gives(fs, seed):
    require_same_as_packed(fs, *random_folder(random.Random(seed)))


@pytest.mark.parametrize(
    "files",
    [
        {"train/a.jpg": jpeg(), "instances_train.json": coco({"a.jpg": [(7, [1, 2, 30, 40])]})},
        {"JPEGImages/a.jpg": jpeg(), "Annotations/a.xml": voc(("cat", (1, 2, 30, 40)))},
        {"images/a.jpg": jpeg(), "images/b.jpg": jpeg(), "labels/a.txt": "0 .5 .5 .2 .2\n"},
        {"dev/1/2/1-2-3.flac": b"fLaC", "dev/1/2/1-2.trans.txt": "1-2-3 HELLO\n"},
        sample_files([{"n": n, "v": np.arange(n + 1), "raw": noise(9, n)} for n in range(3)]),
        sample_files([{"n": 1, "word": "a"}]) | {"@tables/more": "n,word\n2,b\n3,c\n"},
    ],
    ids=["coco", "voc", "yolo", "librispeech", "samples", "tables"],
)
def test_so_do_layouts_and_the_special_folders(fs, files):
    require_same_as_packed(fs, files, {})


def test_commands_take_a_folder_or_its_mount(fs):
    folder = folder_of(fs, PHOTOS | {"cat/notes.txt": "x"})
    assert fs.json("info", folder, "--only", "image")["samples"] == len(PHOTOS)
    with fs.mount(folder, options="only=image") as mount:
        assert read_tree(mount / "files") == PHOTOS
        assert len(fs.json("query", mount.path, "label=1")) == 4
        fs.verify(mount.path)
        fs.run("copy", mount / "label=0", fs.dir / "cats")
    assert sorted(fs.files(fs.dir / "cats")) == sorted(PHOTOS)[:4]


def test_a_folder_in_doubt_has_no_classes(fs):
    folder = folder_of(fs, {"cat/indoor/a.png": png(1), "dog/outdoor/b.png": png(2)})
    with fs.mount(folder) as mount:
        assert "class_from=" in mount.messages
        assert [sample["class_name"] for sample in read_samples(mount.path)] == ["", ""]
    assert [s["label"] for s in mounted_samples(fs, folder, "class_from=top")] == [0, 1]


@pytest.mark.parametrize(
    ("name", "content"), [("cat/x.wav", b"RIFF"), ("dog/y.png", b""), ("eel/z.png.part", b"1")]
)
def test_what_pack_leaves_out_is_refused_by_name(fs, name, content):
    folder = folder_of(fs, PHOTOS | {name: content, "README.md": "Pets."})
    refusal = fs.mount_error(folder)
    assert name in refusal and "left_out=skip" in refusal
    with fs.mount(folder, options="left_out=skip") as mount:
        assert read_tree(mount / "files") == PHOTOS
    shown = fs.run("info", folder, "--left-out", "skip").stdout
    assert name in shown and "README.md" in shown


def test_a_file_that_changes_gives_an_error(fs):
    folder = folder_of(fs, {f"a/{name}.mp4": name for name in ("changed", "gone", "kept")})
    os.truncate(folder / "a/changed.mp4", 1 << 30)
    with fs.mount(folder, options="prefetch=0") as mount:
        with open(mount / "files/a/changed.mp4", "rb", buffering=0) as file:
            assert file.read(7) == b"changed"
            with open(folder / "a/changed.mp4", "r+b") as source:
                source.write(b"CHANGED")
            (folder / "a/gone.mp4").unlink()
            with fails_with(errno.EIO):
                os.pread(file.fileno(), 4096, 1 << 29)
        with fails_with(errno.EIO):
            (mount / "files/a/gone.mp4").read_bytes()
        assert (mount / "files/a/kept.mp4").read_bytes() == b"kept"


def test_a_file_larger_than_any_page_is_read_in_ranges(fs):
    folder = folder_of(fs, {"a/long.mp4": b"start"})
    with open(folder / "a/long.mp4", "r+b") as file:
        os.pwrite(file.fileno(), b"end", 5 << 30)
    with fs.mount(folder) as mount, open(mount / "files/a/long.mp4", "rb") as file:
        assert os.pread(file.fileno(), 9, 5 << 30) == b"end"


@pytest.mark.parametrize("options", ["", "only=image", "metadata=train.csv,key=image_id"])
def test_a_kaggle_download_has_labels_and_its_test_images_have_none(fs, options):
    samples = mounted_samples(fs, folder_of(fs, KAGGLE), options)
    assert column_by_file(samples, "label") == {
        "test_images/0.png": None,
        "test_images/1.png": None,
        "train_images/0.png": 2,
        "train_images/1.png": 0,
        "train_images/2.png": 0,
    }
    assert {sample["split"] for sample in samples} == {"train_images", "test_images"}


@pytest.mark.parametrize(
    "key", ["a", "a.png", "train-jpg/a", r".\train-jpg\a.png", "/in/train-jpg/a.png"]
)
def test_a_key_may_have_a_folder_and_an_extension_or_not(fs, key):
    files = {"train-jpg/a.png": png(1), "test-jpg/a.png": png(2)}
    outside = write_tree(fs.dir, {"breeds.csv": f"breed,id\npug,{key}\n"}) / "breeds.csv"
    inside = folder_of(fs, files | {"train.csv": outside.read_text()})
    samples = mounted_samples(fs, inside)
    assert column_by_file(samples, "breed") == {"train-jpg/a.png": "pug", "test-jpg/a.png": None}
    assert {sample["split"] for sample in samples} == {"train-jpg", "test-jpg"}
    assert not any("label" in sample for sample in samples)
    alone = folder_of(fs, {"train-jpg/a.png": png(1)})
    assert mounted_samples(fs, alone, f"metadata={outside}")[0]["breed"] == "pug"


def test_the_table_of_the_test_split_is_read_too(fs):
    files = {f"images/{name}.png": png(name) for name in "abc"}
    files |= {"train.csv": "id,age,target\na,30,1\nb,40,0\n", "test.csv": "id,age\nc,50.5\n"}
    samples = mounted_samples(fs, folder_of(fs, files), "label=target")
    assert [(s["age"], s.get("label")) for s in samples] == [(30, 1), (40, 0), (50.5, None)]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("id,label\n0,7\n1,7\n0,8\n", ["line 4", "second time"]),
        ("id,label\n0,7\n1,7\n9,7\n", ["'9'", "left_out=skip"]),
        ("a,b\n0,1\n1,0\n", ["key=COLUMN"]),
        ("0.png,7\n1.png,8\n2.png,9\n", ["no header", "header=no"]),
        ("id,label\nx,y\n", ["metadata=train.csv"]),
        ('id,label\n0,7\n1,"7\n', ["quote", "metadata=none"]),
    ],
)
def test_a_table_that_does_not_fit_is_refused(fs, table, words):
    refusal = fs.error("info", folder_of(fs, KAGGLE | {"train.csv": table}))
    assert all(word in refusal for word in ["train.csv", *words]), refusal


def test_a_missing_training_image_gives_its_label_to_no_test_image(fs):
    files = {name: data for name, data in KAGGLE.items() if name != "train_images/0.png"}
    samples = mounted_samples(fs, folder_of(fs, files), "left_out=skip")
    assert [sample.get("label") for sample in samples] == [None, None, 0, 0]


def test_a_kaggle_download_has_the_same_labels_as_a_zip(fs):
    archive = shutil.make_archive(fs.dir / "download", "zip", folder_of(fs, KAGGLE))
    assert [sample.get("label") for sample in fs.samples(archive)] == [None, None, 2, 0, 0]


def test_a_table_that_is_refused_can_be_left_as_the_refusal_says(fs):
    folder = folder_of(fs, KAGGLE | {"train.csv": "id,box\n0,a\n1,b\n0,c\n"})
    assert "metadata=none" in fs.error("info", folder)
    info = fs.run("info", folder, "--metadata=none").stdout
    assert "5 samples" in info and "not read, by `metadata=none`: train.csv" in info


def test_a_table_of_labels_may_have_no_header(fs):
    folder = folder_of(fs, KAGGLE | {"train.csv": "2,7\n0,8\n1,9\n"})
    samples = mounted_samples(fs, folder, "header=no,label=1")
    assert [sample.get("label") for sample in samples] == [None, None, 8, 9, 7]


def test_a_folder_is_itself_beside_what_was_made_of_it(fs):
    folder = write_tree(fs.dir / "pets", {"cat/0.png": png(0), "dog/1.png": png(1)})
    fs.run("fork", folder, "pets.shardfs", "--steps=@head=1")
    fs.run("copy", "pets.shardfs", "pets.mindrecord")
    (fs.dir / "pets.tar").write_bytes(tar_bytes([("a.txt", b"a")]))
    assert len(fs.samples(folder)) == 2 and len(fs.samples(fs.dir / "pets.shardfs")) == 1
    (fs.dir / "pets.tar").rename(fs.dir / "pets-0.tar")
    assert fs.samples(folder)[0]["txt"] == b"a"


def test_a_doubt_shows_two_names_where_there_are_two(fs):
    files = {"a/a/0.png": png(0), "b/b/1.png": png(1)}
    assert "a/a/ lies in a folder of its own" in fs.run("info", folder_of(fs, files)).stderr
    files["c/d/2.png"] = png(2)
    assert "c/d/ may be 'd' or 'c'" in fs.run("info", folder_of(fs, files)).stderr


def test_an_append_says_that_a_file_has_no_class(fs):
    path = fs.pack({"cat/0.png": png(0), "dog/1.png": png(1)})
    report = fs.run("pack", folder_of(fs, {"2.png": png(2)}), path, "--append").stdout
    assert "with the label -1: 1 sample" in report


def test_pack_reads_the_same_table(fs):
    report = fs.run("pack", folder_of(fs, KAGGLE), fs.dir / "set", "--only", "image").stdout
    assert "splits: test_images 2, train_images 3" in report and "classes" not in report
    assert "class" not in fs.run("copy", fs.dir / "set", "copy").stdout
    assert [sample["label"] for sample in fs.samples(fs.dir / "set")] == [-1, -1, 2, 0, 0]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("metadata.csv", "file_name,label\na.png,1\nb.png,\n"),
        ("metadata.jsonl", '{"file_name": "a.png", "label": 1}\n{"file_name": "b.png"}\n'),
    ],
)
def test_an_image_folder_of_hugging_face(fs, name, table):
    files = {f"{stem}.png": png(stem) for stem in ("train/a", "train/b", "test/c")}
    files |= {"README.md": "---\nlicense: mit\n---\n", ".gitattributes": "", f"train/{name}": table}
    samples = fs.samples(folder_of(fs, files))
    found = [(sample["split"], sample.get("label")) for sample in samples]
    assert found == [("test", None), ("train", 1), ("train", None)]


def test_pack_sends_shards_to_copy(fs):
    folder = folder_of(fs, {"a.tar": tar_bytes(PHOTOS)})
    for source in (folder, folder / "a.tar", fs.pack(PHOTOS).parent):
        assert "shardfs copy" in fs.error("pack", source, fs.dir / "set")
    assert fs.json("pack", folder, fs.dir / "set", "--only", "*")["added"] == 1


def test_a_folder_is_only_read_and_an_empty_one_is_no_set(fs):
    assert "shardfs fork" in fs.mount_error(folder_of(fs, PHOTOS), options="edit")
    assert "set is there" in fs.error("info", fs.fresh("empty"))
    assert "name the set itself" in fs.mount_error(folder_of(fs, PHOTOS), options="create")
