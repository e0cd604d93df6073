"""What a report says of classes and of odd files, and input that must not vanish in silence."""

import resource
import subprocess

import pytest
from support.data import read_tree, rejections, sample_files, staging_of, write_tree
from support.machine import require_fuse, wait_until
from support.odd_filesystem import odd_filesystem
from support.program import is_sanitized
from support.target import named


def append(fs, packed, files, *flags, code=0):
    source = write_tree(fs.fresh("source"), files)
    return fs.json("pack", source, packed, "--append", *flags, code=code)


def commit(fs, packed, files, code=0):
    write_tree(staging_of(packed), files)
    return fs.json("commit", packed, code=code)


def labels(fs, packed):
    return {row["file_name"]: row["label"] for row in fs.samples(packed)}


@pytest.mark.parametrize(
    ("table", "word"),
    [
        ("file_name,caption\na.png,new\nb.png,same\n", "caption"),
        ("file_name,caption,score\na.png,old,1\n", "score"),
        ("file_name,label\na.png,many\n", "label"),
    ],
    ids=["value", "column", "type"],
)
def test_metadata_that_differs_from_stored_samples_stays(fs, table, word):
    stored = "file_name,caption\na.png,old\nb.png,same\n"
    packed = fs.pack({**named("a.png", "b.png"), "metadata.csv": stored})
    reason = rejections(commit(fs, packed, {"metadata.csv": table}, code=3))["metadata.csv"]
    assert "a.png" in reason and word in reason
    assert read_tree(staging_of(packed)) == {"metadata.csv": table.encode()}
    commit(fs, packed, {"metadata.csv": stored})
    assert not staging_of(packed).exists()


def test_metadata_for_what_takes_none_stays(fs, photos):
    files = {"metadata.csv": b"file_name,label\n@samples/a/data.bin,1\n"}
    report = commit(fs, photos, {**files, "@samples/a/data.bin": b""}, code=3)
    assert "@samples/a/data.bin" in rejections(report)["metadata.csv"]


@pytest.mark.parametrize("header", ["file_name,caption\n", "\ufefffile_name;label\r\n"])
def test_metadata_with_only_a_header_has_no_effect(fs, photos, header):
    assert commit(fs, photos, {**named("dog/x.png"), "dog/metadata.csv": header})["added"] == 1
    assert labels(fs, photos)["dog/x.png"] == 1


def test_a_label_that_pandas_wrote_as_a_float_is_whole(fs, photos):
    table = "file_name,label\ncat/x.png,0.0\nlabel=2/y.png,2.0\n"
    append(fs, photos, {**named("cat/x.png", "label=2/y.png"), "metadata.csv": table})
    assert [row["label"] for row in fs.samples(photos)[-2:]] == [0, 2]


@pytest.mark.parametrize("change", [{"index": []}, {"description": "second try"}])
def test_a_schema_that_says_more_than_the_set_stays(fs, change):
    schema = {"columns": {"n": {"type": "int32"}}}
    packed = fs.pack(sample_files([{"n": 1}], schema))
    report = commit(fs, packed, sample_files([{"n": 2}], schema | change), code=3)
    assert (report["added"], list(read_tree(staging_of(packed)))) == (1, ["@schema.json"])


def test_a_split_that_the_set_cannot_keep_is_noted(fs, photos):
    (note,) = append(fs, photos, named("train/cat/x.png"))["notes"]
    assert "split" in note


def test_an_append_that_starts_a_set_says_so(fs, photos):
    assert "new set" in append(fs, photos.with_name("typo"), named("cat/x.png"))["notes"][0]
    assert append(fs, photos, named("cat/x.png"))["notes"] == []


def test_new_classes_are_named(fs, photos):
    files = named("fox/x.png", "dog/x.png", "dog/y.png")
    source = write_tree(fs.fresh("source"), files)
    text = fs.run("pack", source, photos, "--append", "--dry-run").stdout
    assert "fox = 3: 1 sample, new\n" in text and "dog = 1: 2 samples\n" in text
    assert append(fs, photos, files)["classes"] == [
        {"name": "dog", "label": 1, "new": False, "added": 2, "splits": {"": 2}},
        {"name": "fox", "label": 3, "new": True, "added": 1, "splits": {"": 1}},
    ]


def test_a_class_keeps_the_label_of_most_of_its_samples(fs):
    pairs = [(7, "cat"), (0, "cat"), (0, "cat"), (0, "cat"), (1, "dog")]
    rows = [
        {"data": b"x", "file_name": f"{i}.png", "label": label, "class_name": name}
        for i, (label, name) in enumerate(pairs)
    ]
    fs.run("copy", fs.pack(sample_files(rows)), "fixed")
    report = append(fs, fs.dir / "fixed", named("cat/x.png", "owl/y.png"))
    assert [row["label"] for row in fs.samples(fs.dir / "fixed")[-2:]] == [0, 8]
    assert report["notes"] == ["class 'cat' has several labels: 0 (4 samples), 7 (1 sample)"]


def test_a_partition_is_numbered_with_its_siblings(fs):
    columns = {"file_name": "string", "label": "int32", "image": "bytes"}
    schema = {"columns": {name: {"type": kind} for name, kind in columns.items()}}
    for label, name in enumerate(["n01", "n02", "n03"]):
        row = {"file_name": f"/data/{name}/a.JPEG", "label": label, "image": b"x"}
        fs.run("pack", write_tree(fs.fresh("source"), sample_files([row], schema)), f"part{label}")
    report = append(fs, fs.dir / "part0", named("n03/b.png", "n04/c.png"))
    assert [(c["label"], c["new"]) for c in report["classes"]] == [(2, False), (3, True)]
    assert "part1, part2" in report["notes"][0]


def test_empty_and_half_downloaded_files_are_named(fs):
    photos = fs.pack(named("cat/a.png"))
    files = {**named("cat/x.png", "cat/y.png.part", "cat/z.png.crdownload"), "cat/e.png": b""}
    assert rejections(append(fs, photos, files, code=3)).keys() == files.keys() - {"cat/x.png"}


@pytest.mark.parametrize("given", [[], ["--pair=ext"]])
@pytest.mark.parametrize("form", ["{}/{}", "train/{}/{}", "{}/train/{}"])
def test_the_hint_names_the_pairing_that_works(fs, form, given):
    kinds = {"images": "jpg", "labels": "txt"}
    files = named(*(form.format(k, f"{i}.{kinds[k]}") for k in kinds for i in range(4)))
    source = write_tree(fs.fresh("source"), files)
    result = fs.run("pack", source, "set", "--dry-run", *given, code=3 if given else 1)
    assert "pair=folder makes" in result.stdout + result.stderr
    assert fs.json("pack", source, "set", "--pair=folder")["added"] == 4


@pytest.mark.parametrize("quirk", ["fail_opens", "fail_reads", "fail_stats"])
def test_a_source_file_that_fails_is_left_out_and_named(fs, quirk):
    files = named("cat/a.png", "cat/bad.png", "dog/c.png")
    source = write_tree(fs.fresh("source"), files)
    with odd_filesystem(source, fs.fresh("odd"), **{quirk: "bad.png"}) as odd:
        report = fs.json("pack", odd.path, "set", code=3)
    assert "Input/output error" in rejections(report)["cat/bad.png"]
    assert (report["added"], [c["added"] for c in report["classes"]]) == (2, [1, 1])
    assert list(fs.files(fs.dir / "set")) == ["cat/a.png", "dog/c.png"]
    fs.verify(fs.dir / "set")


@pytest.mark.skipif(is_sanitized(), reason="UBSan needs descriptors of its own")
def test_a_lack_of_descriptors_is_no_fault_of_a_file(fs):
    files = sample_files([{"n": 1}, {"n": 2}]) | {"metadata.csv": "file_name\n"}
    source = write_tree(fs.fresh("source"), files)
    codes = set()
    for most in range(4, 16):

        def limit(most=most):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

        codes.add(fs.run("pack", source, f"s{most}x", code=None, preexec_fn=limit).returncode)
    assert 1 in codes and 3 not in codes


@pytest.mark.tools("rclone")
def test_a_filesystem_that_cannot_seek_is_named_as_the_cause(fs):
    require_fuse()
    source, remote = write_tree(fs.fresh("source"), named("a.png")), fs.fresh("remote")
    command = ["rclone", "mount", "--config", fs.dir / "rclone.conf", fs.fresh("backing"), remote]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as rclone:
        try:
            wait_until(remote.is_mount, "rclone's mount")
            assert "--vfs-cache-mode" in fs.error("pack", source, remote / "set")
        finally:
            rclone.terminate()


def test_a_forks_own_file_is_not_counted_as_a_shard(fs, photos):
    fs.run("fork", photos, "fork")
    assert "edited; the fork has 11 samples\n" in fs.run("edit", "fork", "--drop", "0").stdout
    assert "fork: 11 samples, fork of MindRecord" in fs.run("info", "fork").stdout
