"""data.size, data.width and the like, wherever a field may stand."""

import os
import shutil

import pytest
from support.data import noise, png, sample_files
from support.editing import counts, errno_of, numbers, shell
from support.formats import WRITTEN, write_tar
from support.pictures import wav
from support.shard import overwrite


def wide_image(width, height):
    return b"P5 %d %d 255\n" % (width, height) + noise(width * height)


CONTENTS = [png(0, 8), png(1, 40), png(0, 8), wide_image(64, 16), wav(12000), b"plain text\n", b""]


def groups(directory):
    return {name: numbers(directory / name) for name in os.listdir(directory)}


def assert_fields_of_contents(view):
    assert groups(view / "by/data.width") == {"8": [0, 2], "40": [1], "64": [3]}
    assert groups(view / "by/data.height") == {"8": [0, 2], "16": [3], "40": [1]}
    assert groups(view / "by/data.seconds") == {"1.5": [4]}
    assert sorted(groups(view / "by/data.hash").values()) == [[0, 2], [1], [3], [4], [5], [6]]
    assert sorted(groups(view / "by/data.dhash").values()) == [[0, 2], [1], [3]]
    types = groups(view / "by/data.type")
    assert (types["png"], types["wav"], types["txt"]) == ([0, 1, 2], [4], [5])
    for size, samples in groups(view / "by/data.size").items():
        assert samples == [i for i, content in enumerate(CONTENTS) if len(content) == int(size)]
    assert numbers(view / "data.width=..40/data.height!=8/samples") == [1]
    assert numbers(view / "data.width!=8/samples") == [1, 3, 4, 5, 6]


@pytest.fixture
def mixed(fs):
    return fs.pack(sample_files([{"data": content, "label": 0} for content in CONTENTS]))


@pytest.mark.parametrize("to", ["mindrecord", *WRITTEN])
def test_every_format_has_them(fs, mixed, to):
    copy = fs.fresh("copy") / "new"
    fs.run("copy", mixed, copy, "--to", to, "--shards", 2)
    with fs.mount(copy) as mount:
        assert_fields_of_contents(mount)


def test_they_open_by_name_and_are_never_listed_or_files(fs, mixed):
    with fs.mount(mixed) as mount:
        bins = groups(mount / "bins/data.width")
        assert [bins[name] for name in sorted(bins)] == [[0, 2], [1], [3]]
        assert groups(mount / "folders/data/data.width") == {"08": [0, 2], "40": [1], "64": [3]}
        for listing in "by", "bins", "folders/data", "columns", "samples/00000000":
            assert not {"data.width", "data.size"} & set(os.listdir(mount / listing))
        for path in (
            "columns/data.width",
            "samples/00000000/data.width.txt",
            "by/label.size",
            "bins/data.hash",
            "folders/data.hash",
        ):
            assert not (mount / path).exists(), path
    assert "data.height, data.seconds" in fs.error("query", mixed, "data.widht=3", code=None)
    assert "a number has no computed fields" in fs.error("query", mixed, "label.size=3", code=None)


def test_the_hash_is_xxh128_of_all_bytes(fs):
    large = noise(1 << 20) * 33
    contents = [b"", large + b"a", large + b"b", large + b"a"]
    with fs.mount(fs.pack(sample_files([{"data": data} for data in contents]))) as mount:
        by_hash = groups(mount / "by/data.hash")
    assert by_hash.pop("99aa06d3014798d86001c324468d497f") == [0]
    assert sorted(by_hash.values()) == [[1, 3], [2]]


def test_an_absent_file_has_no_fields(fs):
    tar = write_tar(fs.dir / "set.tar", {"0.png": png(0), "0.cls": "1", "1.cls": "2"})
    assert fs.json("query", tar, "png.size=0..") == ["00000000"]
    assert fs.json("query", tar, "png.size!=0..") == ["00000001"]


def test_a_damaged_file_fails_a_filter_on_its_hash(fs, mixed):
    overwrite(mixed, mixed.read_bytes().index(CONTENTS[1]) + 100, b"harm")
    result = fs.run("query", mixed, "data.hash!=0", code=1)
    assert "sample 1" in result.stderr and "checksum" in result.stderr
    assert list(map(int, fs.json("query", mixed, "@intact/data.hash!=0"))) == [0, 2, 3, 4, 5, 6]


def test_an_edit_mount_drops_by_them_and_earlier_commits_keep_them(fs, mixed):
    mount = fs.mount(mixed, options="edit")
    shell("rm -r data.width=..31/samples/*", mount)
    assert groups(mount / "by/data.width") == {"40": [1], "64": [3]}
    assert counts(mount.unmount()) == (0, 2, 0)
    with fs.mount(mixed) as mount:
        assert groups(mount / "by/data.width") == {"40": [1], "64": [3]}
        assert_fields_of_contents(mount / "@commit=1")


def test_they_follow_a_pending_file_and_cannot_be_set(fs, mixed):
    mount = fs.mount(mixed, options="edit")
    by_width = mount / "by/data.width"
    assert numbers(by_width / "8") == [0, 2]
    (mount / "samples/00000002/data.png").write_bytes(png(5, 24))
    assert groups(by_width) == {"8": [0], "24": [2], "40": [1], "64": [3]}
    assert numbers(mount / "data.width=20..50/samples") == [1, 2]
    assert (mount / "data.width=24/lists/samples.list").read_text() == "00000002\n"

    classes = mount / "folders/data/data.width"
    (file,) = os.listdir(classes / "40")
    assert errno_of(os.rename, by_width / "8/00000000", by_width / "40/00000000") == "EPERM"
    assert errno_of(os.rename, classes / "40" / file, classes / "64" / file) == "EPERM"
    assert errno_of(os.rename, by_width / "8", by_width / "9") == "EPERM"
    assert errno_of(os.mkdir, by_width / "9") == "EPERM"
    shutil.rmtree(by_width / "64/00000003")
    assert errno_of(os.rename, by_width / "8", by_width / "64") == "EPERM"
    assert counts(mount.unmount()) == (0, 1, 1)


def test_bins_from_gives_another_sets_edges(fs, mixed):
    other = fs.pack({"a/0.png": png(0, 30), "a/1.png": png(1, 70)})
    with fs.mount(other) as own, fs.mount(mixed, options=f"bins_from={other}") as mount:
        low, high = sorted(os.listdir(own / "bins/data.width"))
        assert groups(mount / "bins/data.width") == {low: [0, 1, 2], high: [3]}
