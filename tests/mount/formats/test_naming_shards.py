"""The ways to name shards of other formats, and what every command makes of them."""

import json
import os

import pytest
from support.data import image_files, noise, read_tree, write_tree
from support.formats import write_tar
from support.mount import read_samples


def shards(fs, *names):
    """A folder of tars. Each has one sample, whose key is its position among the names."""
    folder = fs.fresh("shards")
    for number, name in enumerate(names):
        write_tar(folder / name, {f"{number}.txt": name, f"{number}.cls": str(number % 2)})
    return folder


def named(fs, *sets):
    return [shard["name"] for shard in fs.json("info", *sets)["shards"]]


def test_files_a_prefix_a_directory_and_patterns_name_the_same_set(fs):
    names = [f"x-{number}.tar" for number in (8, 9, 10)]
    folder = shards(fs, *names)
    strays = {"README.md": "# x", "x-8_stats.json": "{}", "_SUCCESS": "", ".x-9.tar.crc": "?"}
    write_tree(folder, strays | {"cover.png": noise(99)})
    for spelling in ("", "x", "x-", "x-{8..10}.tar", "x-{8,9,10}.tar", "x-*.tar"):
        assert named(fs, folder / spelling) == names
    assert named(fs, *(folder / name for name in [*strays, *names, names[0]])) == names
    assert named(fs, folder / "x-{10..9}.tar") == names[:0:-1]
    assert [row["txt"].decode() for row in fs.samples(folder / "x")] == names


def test_a_prefix_takes_no_other_set_along(fs):
    folder = shards(fs, "train-0.tar", "train-1.tar", "train-extra-0.tar", "training.tar")
    assert named(fs, folder / "train") == ["train-0.tar", "train-1.tar"]
    assert named(fs, folder / "train-extra") == ["train-extra-0.tar"]


def test_a_name_with_braces_or_stars_is_first_taken_as_it_stands(fs):
    folder = shards(fs, "a{0..1}.tar", "a0.tar", "a1.tar", "a*.tar")
    for name in ("a{0..1}.tar", "a*.tar"):
        assert named(fs, folder / name) == [name]
    assert "at most" in fs.error("info", "x{0..999}{0..999}.tar")


def test_content_tells_the_format_and_patterns_serve_mindrecord_too(fs):
    assert fs.json("info", shards(fs, "a.parquet") / "a.parquet")["format"].startswith("WebDataset")
    packed = fs.pack(image_files(), "--shards", 2, "--to", "mindrecord", name="a.tar")
    write_tar(packed.with_name("a.tar.backup"), {"0.txt": "x"})
    for spelling in (packed, packed.parent, f"{packed}{{0..1}}"):
        assert fs.json("info", spelling)["format"].startswith("MindRecord")
    assert "WebDataset" in fs.error("info", write_tree(fs.dir, {"notes": "words"}) / "notes")


def test_a_missing_shard_is_named(fs):
    names = ["x-00000-of-00003.tar", "x-00002-of-00003.tar"]
    folder = shards(fs, *names)
    for spelling in ("", "x", "x-{00000..00002}-of-00003.tar", "x-0000{1,2}-of-00003.tar"):
        assert f"{folder}/x-00001-of-00003.tar: " in fs.mount_error(folder / spelling)
    assert named(fs, *(folder / name for name in names)) == names
    assert len(named(fs, shards(fs, "x-1-of-2.tar", "x-2-of-2.tar"))) == 2


def test_a_gap_in_the_numbers_is_refused_unless_they_count_nothing(fs):
    folder = shards(fs, "x-008.tar", "x-010.tar")
    line = fs.mount_error(folder)
    assert f"{folder}/x-009.tar: " in line and line.endswith(f"'{folder}/x-*.tar'")
    assert len(named(fs, folder / "x-*.tar")) == 2
    (folder / "_SUCCESS").touch()
    assert len(named(fs, folder)) == 2
    assert len(named(fs, shards(fs, "x-0.tar", "x-1000.tar", "x-2000.tar"))) == 3


@pytest.mark.parametrize("content", [b"", b"<html>404</html>", bytes(9) + noise(5000), None])
def test_a_file_that_is_named_like_a_shard_is_never_passed_over(fs, content):
    folder = shards(fs, "x-0.tar", "x-1.tar")
    if content is None:
        (folder / "x-2.tar").symlink_to("nowhere")
    else:
        (folder / "x-2.tar").write_bytes(content)
    assert f"{folder}/x-2.tar" in fs.error("info", folder)


def test_mixed_formats_are_refused_by_name(fs, photos):
    folder = shards(fs, "x-0.tar")
    fs.run("copy", photos, "records", "--to", "tfrecord")
    next((fs.dir / "records").iterdir()).rename(folder / "y-0")
    line = fs.error("info", folder)
    assert all(word in line for word in ("x-0.tar is WebDataset", "y-0 is TFRecord"))


@pytest.mark.parametrize(
    "names",
    [
        ["data/test-00000-of-00001.tar", "data/train-00000-of-00001.tar"],
        ["test/0.tar", "train/0.tar"],
    ],
)
def test_the_splits_of_a_directory_become_a_column(fs, names):
    folder = write_tree(shards(fs, *names), {"README.md": "# x"})
    mount = fs.mount(folder)
    assert {row["split"]: row["txt"].decode() for row in read_samples(mount)} == {
        "test": names[0],
        "train": names[1],
    }
    assert sorted(os.listdir(mount / "by/split")) == ["test", "train"]
    fs.run("copy", mount / "split=test", "new")
    assert [row["txt"].decode() for row in fs.samples("new")] == names[:1]


def test_a_saved_folder_has_the_shards_that_its_state_lists(fs):
    folder = shards(fs, "b.tar", "a.tar", "cache-1f.tar")
    state = {"_data_files": [{"filename": "b.tar"}, {"filename": "a.tar"}]}
    write_tree(folder, {"state.json": json.dumps(state)})
    assert named(fs, folder) == ["b.tar", "a.tar"]
    (folder / "a.tar").unlink()
    assert f"{folder}/a.tar" in fs.error("info", folder)


def test_the_mount_is_read_only_and_absent_values_are_nowhere(fs):
    members = {"a.txt": "x", "a.cls": "1", "b.txt": "y", "c.cls": "0"}
    folder = write_tar(fs.fresh("shards") / "x.tar", members).parent
    before = read_tree(folder)
    mount = fs.mount(folder)
    assert not mount.staging.exists() and mount.messages == ""
    assert os.listdir(mount / "by") == os.listdir(mount / "folders/txt") == ["label"]
    assert read_tree(mount / "folders/txt/label") == {"1/00000000.txt": b"x"}
    assert fs.json("query", mount, "label=0..") == ["00000000", "00000002"]
    table = mount / "@columns=file_name,label/tables"
    assert (table / "data.csv").read_text().split() == ["file_name,label", "a,1", "b,", "c,0"]
    assert json.loads((table / "data.jsonl").read_text().split("\n")[1])["label"] is None
    assert [each["samples"] for each in fs.json("info", mount)["classes"]] == [1, 1]
    mount.unmount()
    assert read_tree(folder) == before


def test_a_set_of_another_format_gives_its_classes(fs):
    members = {"owl/a.txt": "x", "owl/a.cls": "0", "cat/b.txt": "y", "cat/b.cls": "5"}
    packed = fs.pack(image_files(["cat"], 1), "--classes", write_tar(fs.dir / "x.tar", members))
    assert fs.samples(packed)[0]["label"] == 5


def test_writing_commands_refuse_with_advice(fs):
    folder = shards(fs, "x-0.tar")
    before, source = read_tree(folder), write_tree(fs.fresh("source"), image_files())
    for target in (folder, folder / "x-0.tar"):
        for words in (
            ["repair", target],
            ["commit", target],
            ["edit", target, "--drop", "0"],
            ["pack", source, target, "--append"],
            ["pack", source, target, "--overwrite"],
        ):
            assert "`shardfs fork" in fs.error(*words)
        for option in ("create", "edit"):
            assert "`shardfs fork" in fs.mount_error(target, options=option)
    assert read_tree(folder) == before


def test_check_names_each_cut_shard_and_salvage_saves_the_rest(fs):
    folder = fs.fresh("shards")
    for number in range(3):
        path = write_tar(folder / f"{number}.tar", {f"{i}.bin": noise(5000, i) for i in range(2)})
        if number != 1:
            os.truncate(path, 9000)
    assert "0.tar" in fs.mount_error(folder / "{0..1}.tar")
    problems = "\n".join(fs.json("check", folder, code=1)["problems"])
    assert ["0.tar" in problems, "1.tar" in problems, "2.tar" in problems] == [True, False, True]
    mount = fs.mount(folder, options="salvage")
    assert "0.tar" in mount.messages and "2.tar" in mount.messages
    fs.run("copy", mount / "file_name=0", "saved", "--to", "tfrecord")
    assert [row["bin"] for row in fs.samples("saved")] == [noise(5000, 0)] * 3


def test_a_shard_that_is_rewritten_under_a_mount_gives_errors(fs):
    path = write_tar(fs.fresh("shards") / "x.tar", {"a.bin": noise(9000)})
    mount = fs.mount(path, options="prefetch=0")
    write_tar(path, {"a.bin": noise(90_000, 1)})
    with pytest.raises(OSError, match="Input/output"):
        (mount / "files/a.bin").read_bytes()


def test_more_shards_than_descriptors(fs):
    folder = shards(fs, *(f"{number:03}.tar" for number in range(150)))
    fs.run("copy", folder, "all", prefix=("prlimit", "--nofile=64:64"))
    assert fs.json("query", "all", "label=1") == [f"{n:08}" for n in range(1, 150, 2)]
