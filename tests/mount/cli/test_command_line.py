"""What a user types reaches the command as typed, and a mount can be named as its set."""

import os
import re

import pytest
from support.data import image_files, sample_names, write_tree
from support.machine import kernel_mount, mount_table, shell


@pytest.mark.parametrize("name", ["[v2]", "[v2,a]", "[]", "++", "info", "{}", "%%", "-1", "a=b"])
def test_an_operand_is_taken_as_it_is(fs, name):
    fs.run("pack", write_tree(fs.fresh("source"), {"bystander": "b"}), "v2")
    source = write_tree(fs.fresh("source"), {"wanted": "w"})
    fs.run("pack", source, name)
    fs.run("copy", name, name, "--overwrite")
    assert fs.json("info", name)["set"] == str(fs.dir / name)
    assert fs.run("query", "v2", "file_name=bystander").stdout == "00000000\n"


def test_two_dashes_end_the_options_wherever_they_stand(fs, photos):
    fs.run("copy", photos, "--", "--json")
    fs.run("copy", "--", "--json", "--")
    assert fs.json("info", "--", "--")["samples"] == 12


def test_an_empty_value_does_not_take_the_next_word(fs, photos):
    assert fs.json("copy", "--steps=", photos, "new")["added"] == 12


@pytest.mark.parametrize("words", [("copy", "a", ""), ("pack", "", "a"), ("status", "")])
def test_an_empty_path_is_refused(fs, words):
    assert "empty" in fs.error(*words, code=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pack a b --apend", "--apend.*did you mean --append"),
        ("pack a --page_size=1M b", "unknown option .--page_size.; did you mean --page-size"),
        ("commit a --dry", "unknown option.*did you mean --dry-run"),
        ("info -json a", "unknown option.*did you mean --json"),
        ("info a --zebra", "unknown option.*shardfs info --help"),
        ("--verison", "unknown option.*did you mean --version"),
        ("stauts a", "unknown command.*did you mean status"),
        ("mount a b -o ro,prefech=0", "unknown option.*did you mean prefetch"),
        ("mount a b -foallow-other", "unknown option.*did you mean allow_other"),
        ("mount a b -o [ro]", r"unknown option .\[ro\]"),
        ("mount a b -o fsname=/c", "fsname must not start with /"),
        ("pack a b c", ".c. is one operand too many"),
    ],
)
def test_wrong_usage_is_named(fs, words, message):
    assert re.search(message, fs.error(*words.split(), code=2))


def test_a_mount_takes_paths_with_special_characters(fs):
    odd = "[a, b]\\054{} %s#\n"
    folder = fs.fresh(odd)
    fs.run("pack", write_tree(fs.fresh("source"), {"f": "x"}), folder / "set")
    escaped = odd.replace("\\", "\\\\").replace(",", "\\,")
    mount = fs.mount(folder / "set", at=fs.fresh(odd), options=f"log={escaped}.log")
    assert mount_table()[mount.path][0] == str(folder / "set")
    assert fs.json("info", mount)["samples"] == 1
    assert mount.unmount()["set"] == str(folder / "set")
    assert "mounted" in (fs.dir / f"{odd}.log").read_text()


@pytest.mark.parametrize("options", ["", "ro,fsname=photos"])
def test_a_mount_stands_for_its_set_and_a_view_for_its_steps(fs, photos, options):
    mount = fs.mount(photos, options=options)
    assert fs.json("info", mount) == fs.json("info", photos)
    assert fs.json("check", mount)["samples"] == 12
    assert fs.json("status", mount / "label=1")["set"] == str(photos)
    assert fs.json("query", mount / "label=1", "@head=2") == sample_names([4, 5])
    assert fs.json("query", ".", "", cwd=mount / "label=2") == sample_names(range(8, 12))
    view = fs.json("info", mount / "label=1,2/@head=5/@columns=label")
    assert (view["samples"], view["set_samples"]) == (5, 12)
    assert [(c["name"], c["samples"]) for c in view["classes"]] == [("dog", 4), ("eel", 1)]
    assert list(view["schema"]["columns"]) == ["label"]


def test_a_view_can_be_copied(fs, photos):
    fs.run("copy", fs.mount(photos) / "label=1", "dogs", "--steps", "@head=3")
    assert fs.files("dogs") == image_files(["dog"], 3)


def test_a_mount_stands_for_a_union_from_several_folders(fs):
    parts = [fs.pack({"a": "1"}), fs.pack({"b": "2"})]
    assert fs.files(fs.mount(*parts)) == {"a": b"1", "b": b"2"}


@pytest.mark.root
def test_a_bound_view_keeps_its_steps(fs, photos):
    with kernel_mount(fs.fresh("bound"), "--bind", fs.mount(photos) / "label=1") as bound:
        assert fs.json("query", bound / "@head=1", "") == sample_names([4])


def test_a_mount_that_lags_behind_its_set_is_pointed_out(fs, photos):
    mount = fs.mount(photos, options="ro")
    fs.run("pack", write_tree(fs.fresh("source"), {"cat/new": "x"}), photos, "--append")
    assert "as it was with 12 samples" in fs.run("info", mount).stderr


def test_what_is_no_view_is_refused(fs, photos):
    mount = fs.mount(photos)
    for place in "samples", "by/label/1", "staging", "label=1/files", "absent":
        for command in "info", "status":
            assert "no view" in fs.error(command, mount / place)
    assert "many" in fs.error("info", mount / "@head=many")
    assert "union" in fs.error("info", mount / "label=1", photos)
    assert "whole set" in fs.error("repair", mount / "label=1")


def test_nothing_is_written_into_a_mount(fs, photos):
    mount = fs.mount(photos)
    source = write_tree(fs.fresh("source"), {"f": "x"})
    (fs.dir / "link").symlink_to(mount.staging)
    for words in (
        ("pack", source, mount, "--append"),
        ("pack", source, mount.staging / "new"),
        ("copy", photos, "link/new"),
        ("mount", mount.staging / "new", fs.fresh("mnt"), "-o", "create"),
        ("mount", photos, fs.fresh("mnt"), "-o", "log=link/log"),
        ("mount", photos, fs.fresh("mnt"), "-o", "staging=link/staged"),
    ):
        assert f"in the mount at {mount}" in fs.error(*words)
    assert os.listdir(mount.staging) == []


def test_a_set_among_a_mounts_files_is_read_but_not_written(fs):
    photos = fs.pack(image_files(), "--header-size", "16K", "--page-size", "32K")
    outer = fs.create()
    shell('cp "$1"* "$2"', photos, outer.staging)
    assert fs.json("info", outer.staging / photos.name)["samples"] == 12
    with fs.mount(outer.staging / photos.name) as inner:
        assert "read-only" in inner.messages
    for name in os.listdir(outer.staging):
        (outer.staging / name).unlink()


def test_a_query_without_steps_names_every_sample(fs, photos):
    assert fs.json("query", photos) == [f"{name:08}" for name in range(12)]
