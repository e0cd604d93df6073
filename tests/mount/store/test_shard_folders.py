"""`to=FORMAT`: folders of shards that `pack` and staging create, and add to."""

import itertools
import json
import os
import shutil
import signal
import tarfile

import numpy as np
import pytest
from support.data import image_files, png, read_tree, sample_files, write_tree
from support.formats import PLACEHOLDER, SIGNAL_AT_SYNC, WRITTEN, write_tar
from support.machine import shell

TEXTS = {"en/a.txt": b"one\n", "en/b.txt": 'two \u2028 "2"\n'.encode(), "fr/a.txt": b"007"}


@pytest.fixture(params=WRITTEN)
def to(request):
    return request.param


@pytest.fixture
def out(fs):
    return fs.fresh("folder") / "out"


def pack(fs, files, out, *flags, **options):
    return fs.json("pack", write_tree(fs.fresh("source"), files), out, *flags, **options)


def shards(folder):
    return sorted(path.name for path in folder.glob("data-*"))


def test_a_folder_grows_by_the_same_samples_as_a_mindrecord_set(fs, out, to):
    first = {
        f"{split}/{name}": png(split + name)
        for split in ["train", "val"]
        for name in image_files(each=2)
    }
    more = {"train/ant/0.png": png(1), "train/dog/9.png": png(2), "test/cat/0.png": png(3)}
    twin = fs.pack(first)
    assert pack(fs, first, out, "--to", to, "--shards", 3)["shards"] == 3
    before = read_tree(out)
    dry = pack(fs, first | more, out, "--append", "--dry-run")
    assert read_tree(out) == before
    report = pack(fs, first | more, out, "--append")
    assert dry | {"dry_run": False} == report
    assert [report[key] for key in ["added", "already_present", "shards"]] == [3, 12, 5]
    pack(fs, first | more, twin, "--append")
    assert fs.samples(out) == fs.samples(twin)
    assert all(read_tree(out)[name] == before[name] for name in before if name.startswith("data"))
    assert [name.split(".")[0] for name in shards(out)[2:]] == [
        "data-00002-of-00003-val",
        "data-part00002-00000-of-00002-test",
        "data-part00002-00001-of-00002-train",
    ]
    assert pack(fs, first | more, out, "--append", "--to", to)["added"] == 0
    assert len(shards(out)) == 5 and os.listdir(out.parent) == ["out"]
    fs.verify(out)


def test_staging_builds_a_folder_and_adds_to_it(fs, out, to):
    files = image_files()
    mount = fs.mount(out, options=f"to={to}")
    assert not out.exists()
    write_tree(mount.staging, files)
    mount.await_closes()
    assert fs.json("status", mount)["staged_files"] == 12
    assert mount.commit()["added"] == 12
    assert read_tree(mount / "files") == files and not read_tree(mount.staging)
    write_tree(mount.staging, {"ant/0.png": png(0), "cat/000.png": files["cat/000.png"]})
    assert "another writer" in fs.error("pack", fs.fresh("none"), out, "--append")
    report = mount.unmount()
    assert (report["added"], report["already_present"]) == (1, 1)
    assert [sample["label"] for sample in fs.samples(out)] == [0] * 4 + [1] * 4 + [2] * 4 + [3]
    assert os.listdir(out.parent) == ["out"]
    with fs.mount(out) as plain:
        assert not plain.staging.exists()


@pytest.mark.parametrize("exists", [False, True])
def test_files_that_a_dead_daemon_left_are_committed_in_its_format(fs, out, exists):
    if exists:
        pack(fs, {"eel/0.png": png(0), "fox/0.png": png(1)}, out, "--to", "webdataset")
    mount = fs.mount(out, options="to=webdataset")
    write_tree(mount.staging, image_files())
    mount.crash()
    mount.close()
    assert fs.json("status", out)["interrupted"]
    assert fs.json("commit", out)["samples"] == 12 + 2 * exists
    assert fs.json("info", out)["format"].startswith("WebDataset")
    assert os.listdir(out.parent) == ["out"]


def test_a_reader_goes_on_while_shards_are_added(fs, out, to):
    pack(fs, image_files(), out, "--to", to)
    with fs.mount(out, options="ro") as reader:
        pack(fs, {"ant/0.png": png(0)}, out, "--append")
        assert read_tree(reader / "files") == image_files()


def test_keys_of_tars_stay_unique_and_pictures_share_one_extension(fs, out):
    jpeg = b"\xff\xd8\xff\xe0" + bytes(30)
    flags = ["--to", "webdataset", "--append", "--class-from", "none", "--pair", "none"]
    pack(fs, {"a.png": png(0), "b.c.png": png(1), "d.png": png(2)}, out, *flags)
    pack(
        fs,
        {"00000001.png": png(3), "a.jpg": jpeg, "e.jpg": jpeg, "e.png": png(4)},
        out,
        *flags,
        "--shards",
        4,
    )
    members = []
    for name in shards(out):
        with tarfile.open(out / name) as tar:
            members += [member for member in tar.getnames() if not member.endswith(".json")]
    assert len({member for member in members if member.endswith(".png")}) == 7
    assert fs.files(out)["a.jpg"] == jpeg


def test_a_folder_remembers_its_settings_and_its_list_of_classes(fs, out):
    write_tree(fs.dir, {"classes.txt": "eel\nant\ndog\ncat\n"})
    pack(
        fs,
        {"cat/x/0.png": png(0)},
        out,
        "--to=parquet",
        "--classes=classes.txt",
        "--class-from=top",
    )
    pack(fs, {"ant/y/0.png": png(1)}, out, "--append")
    assert [(s["class_name"], s["label"]) for s in fs.samples(out)] == [("cat", 3), ("ant", 1)]


def test_folders_of_two_splits_must_number_their_classes_alike(fs, out):
    pack(fs, image_files(), out.parent / "train", "--to", "parquet")
    source = write_tree(fs.fresh("source"), image_files(["dog", "eel"]))
    done = fs.run("pack", source, out.parent / "val", "--to", "parquet", code=None)
    assert done.returncode != 0 and "classes=" in done.stdout + done.stderr
    fs.run("pack", source, out.parent / "val", "--to=parquet", "--classes", out.parent / "train")
    assert {sample["label"] for sample in fs.samples(out.parent / "val")} == {1, 2}


def test_a_plain_copy_has_only_shards_and_takes_more(fs, photos, out, to):
    fs.run("copy", photos, out, "--to", to)
    assert os.listdir(out) == shards(out)
    assert pack(fs, {"ant/0.png": png(0)}, out, "--append")["samples"] == 13
    assert fs.files(out) == image_files() | {"ant/0.png": png(0)}
    fs.run("copy", photos, out, "--to", to, "--overwrite")
    assert len(os.listdir(out)) == 1


def test_mixed_splits_get_shards_of_their_own(fs, out, to):
    splits = ["val", "train", "", "a/../b", "train", "val"] * 3
    rows = [{"n": n, "split": split} for n, split in enumerate(splits)]
    report = fs.json("copy", fs.pack(sample_files(rows)), out, "--to", to)
    assert any("only within a split" in note for note in report["notes"])
    assert [name.split(".")[0].split("-")[-1] for name in shards(out)] == [
        "val",
        "train",
        "unsplit",
        "a____b",
    ]
    assert fs.samples(out) == sorted(rows, key=lambda row: splits.index(row["split"]))


def test_a_split_that_was_only_a_folder_is_only_in_the_names(fs, out):
    for split in ["train", "test"]:
        write_tar(fs.dir / "tars" / split / "0.tar", {f"{split}.txt": split})
    fs.run("copy", "tars", out, "--to", "webdataset")
    assert fs.samples(out) == fs.samples("tars")
    with tarfile.open(out / shards(out)[0]) as tar:
        assert tar.getnames() == ["train.txt"]
    fs.run("copy", "tars", "one", "--to", "webdataset", "--steps", "split=test")
    assert fs.samples("one") == fs.samples("tars")[1:]


def test_what_cannot_be_added_to_is_refused_with_the_way_round(fs, out):
    source = write_tree(fs.fresh("source"), image_files())
    for name in ["part-0.tar", "data-00000-of-00001.tar"]:
        foreign = write_tar(fs.fresh("theirs") / "set" / name, {"a.png": png(0)}).parent
        assert f"shardfs fork {foreign} " in fs.error(
            "pack", source, foreign, "--to=webdataset", "--append"
        )
        assert f"shardfs fork {foreign} " in fs.mount_error(foreign, options="to=webdataset")
        assert os.listdir(foreign) == [name] and os.listdir(foreign.parent) == ["set"]
    fs.run("pack", source, out, "--to", "tfrecord")
    assert "--append or --overwrite" in fs.error("pack", source, out, "--to", "tfrecord")
    assert "-o to=tfrecord" in fs.mount_error(out, options="create")
    assert "say tfrecord" in fs.error("pack", source, out, "--to", "parquet", "--append")
    assert "--to parquet" in fs.error("pack", source, "x.parquet")
    assert "fork" in fs.mount_error(out, options="to=tfrecord,edit", code=2)


def test_text_files_become_json_lines_and_come_back(fs, out):
    pack(fs, TEXTS, out, "--to", "jsonl")
    lines = (out / "data-00000-of-00001.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["data"].encode() for line in lines] == list(TEXTS.values())
    more = {"de/a.txt": b"drei"}
    assert pack(fs, TEXTS | more, out, "--append")["added"] == 1
    assert fs.samples(out) == fs.samples(twin := fs.pack(TEXTS)) + [
        {"data": b"drei", "file_name": "de/a.txt", "class_name": "de", "label": 2}
    ]
    assert fs.json("info", out)["schema"] == fs.json("info", twin)["schema"]
    source = write_tree(fs.fresh("source"), {"de/b.txt": b"\xff\xfe"})
    assert "de/b.txt: data holds bytes that are no UTF-8" in fs.error(
        "pack", source, out, "--append"
    )
    assert len(shards(out)) == 2


def test_json_lines_keep_their_types_in_a_zip_and_beside_other_such_folders(fs, out):
    pack(fs, TEXTS, out, "--to", "jsonl")
    schema = fs.json("info", out)["schema"]
    archive = shutil.make_archive(fs.dir / "sent", "zip", out)
    assert fs.json("info", archive)["schema"] == schema
    assert fs.json("info", out, shutil.copytree(out, fs.dir / "twin"))["schema"] == schema
    other = write_tree(fs.fresh("other"), {"rows.jsonl": '{"label": 5000000000}\n'})
    assert fs.samples(out, other)[-1]["label"] == 5_000_000_000


def test_json_lines_keep_types_shapes_and_absent_values(fs, photos, out):
    rows = [
        {"n": 1, "x": 0.1, "id": "12", "grid": np.array([[0.1, np.inf], [np.nan, 3]], "float32")},
        {"n": -2, "x": float("inf"), "id": "007", "grid": np.zeros((0, 2), "float32")},
    ]
    columns = {"n": {"type": "int32"}, "x": {"type": "float32"}, "id": {"type": "string"}}
    columns["grid"] = {"type": "float32", "shape": [-1, 2]}
    sources = (
        fs.pack(sample_files(rows, {"columns": columns})),
        fs.pack(sample_files([{"other": 5}])),
    )
    fs.run("copy", *sources, "twin", "--to", "tfrecord")
    fs.run("copy", *sources, out, "--to", "jsonl", "--shards", 2)
    np.testing.assert_equal(fs.samples(out), fs.samples("twin"))
    assert fs.json("info", out)["schema"] == fs.json("info", "twin")["schema"]
    assert "@columns" in fs.error("copy", photos, "images", "--to", "jsonl", "--dry-run")


def test_tables_are_packed_and_appended(fs, out):
    write_tree(fs.dir, {"a.csv": "x,split\n1,train\n2,val\n3,train\n", "b.csv": "x,split\n4,val\n"})
    for table in ["a.csv", "b.csv"]:
        fs.run("pack", table, out, "--to", "parquet", "--append", "--shard-size", 1)
    assert [sample["x"] for sample in fs.samples(out)] == [1, 2, 3, 4]


@pytest.mark.tools("cc")
def test_a_kill_at_any_sync_of_an_append_leaves_the_old_set_or_the_new(fs):
    shell('cc -shared -fPIC -x c - -o "$1"', fs.dir / "shim.so", input=SIGNAL_AT_SYNC)
    env = dict(fs.env, LD_PRELOAD=str(fs.dir / "shim.so"), SIGNAL=str(int(signal.SIGKILL)))
    env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    old, new = (write_tree(fs.fresh("source"), image_files(each=each)) for each in [1, 2])
    counts = []
    for nth in itertools.count(1):
        out = fs.fresh("folder") / "out"
        fs.run("pack", old, out, "--to", "tfrecord")
        words = ["pack", new, out, "--append", "--shards", 2]
        if fs.run(*words, env=env | {"NTH": str(nth)}, code=None).returncode == 0:
            break
        counts.append(fs.json("check", out)["samples"])
        is_decided = fs.json("status", out)["commit_unfinished"]
        assert fs.json("commit", out)["samples"] == (6 if is_decided else counts[-1])
        assert os.listdir(out.parent) == ["out"]
    assert set(counts) == {3, 6} and counts == sorted(counts)


def test_a_commit_whose_new_shards_are_lost_is_never_data(fs, out):
    pack(fs, image_files(each=1), out, "--to", "tfrecord")
    pack(fs, image_files(each=2), out, "--append", "--shards", 2)
    # As in a copy of the folder that was made while the second shard was being moved in.
    (out / shards(out)[-1]).write_text(PLACEHOLDER)
    assert fs.files(out) == image_files(each=1)
    source = write_tree(fs.fresh("source"), image_files(each=3))
    assert "remove its data-part00002-*" in fs.error("pack", source, out, "--append")


def test_a_fork_never_shows_other_samples_after_an_append(fs, out):
    pack(fs, {"val/cat/0.png": png(0), "train/dog/0.png": png(1)}, out, "--to", "parquet")
    fs.run("fork", out, "clean.shardfs")
    before = fs.samples("clean.shardfs")
    pack(fs, {"train/ant/0.png": png(2)}, out, "--append")
    assert fs.samples(out)[:2] == before
    done = fs.run("query", "clean.shardfs", "", code=None)
    assert (
        "data-part00002" in done.stderr
        if done.returncode
        else fs.samples("clean.shardfs") == before
    )


def test_an_encrypted_folder_shows_no_class_and_takes_no_plain_shards(fs, out):
    (fs.dir / "key").write_bytes(b"0123456789abcdef")
    pack(fs, image_files(), out, "--to", "webdataset", "--new-key-file", "key")
    assert not any(b"class_name" in content for content in read_tree(out).values())
    assert fs.json("info", out, "--key-file", "key")["samples"] == 12
    before = read_tree(out)
    source = write_tree(fs.fresh("source"), {"ant/0.png": png(0)})
    for flags in [[], ["--key-file", "key"]]:
        assert "key" in fs.error("pack", source, out, "--append", *flags)
    assert read_tree(out) == before
