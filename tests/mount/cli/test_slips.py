"""What commands say to the slips of someone who cleans a set."""

import shutil

import pytest
from support.data import sample_names, write_tree


@pytest.fixture
def pets(fs):
    path = fs.dir / "pets.mindrecord"
    files = {"cat/1": "a", "cat/2": "b", "dog/3": "a"}
    fs.run("pack", write_tree(fs.fresh("pets"), files), path)
    return path


@pytest.mark.parametrize(
    "edit",
    [shutil.rmtree, lambda sample: (sample / "label.txt").write_text("1")],
    ids=["drop", "change"],
)
def test_a_mount_is_not_copied_without_its_pending_edits(fs, pets, edit):
    reader, mount = fs.mount(pets, options="ro"), fs.mount(pets, options="edit")
    edit(mount / "samples/00000000")
    new = fs.dir / "new.mindrecord"
    for source in mount, mount / "@head=2":
        assert "lack the pending edits" in fs.run("copy", source, new, code=1).stderr
    assert not new.exists()
    assert "leaves out the pending edits" in fs.run("query", mount, "label=0").stderr
    for source in pets, reader, mount / "@commit=1":
        assert "pending" not in fs.run("copy", source, new, "--dry-run").stderr

    fs.run("commit", mount)
    fs.run("copy", mount, new)
    assert len(fs.json("query", new, "label=0")) == 1


@pytest.mark.parametrize(
    ("steps", "warning"),
    [("class_name=Cat", "no sample"), ("label=0", None)],
)
def test_steps_that_drop_nothing_are_pointed_out(fs, pets, steps, warning):
    said = fs.run("edit", pets, "--drop-steps", steps, "--dry-run").stderr
    assert warning in said if warning else "selects" not in said


def test_steps_in_place_of_a_list_are_told_from_a_list_named_like_them(fs, pets):
    assert "--drop-steps" in fs.run("edit", pets, "--drop", "@beyond=data.hash:1", code=2).stderr
    listed = write_tree(fs.fresh("lists"), {"label=0": "1\n"}) / "label=0"
    assert fs.json("edit", pets, "--drop", listed)["dropped"] == 1


def test_query_needs_no_steps_after_a_view(fs, pets):
    mount = fs.mount(pets, options="ro")
    assert fs.json("query", mount / "@repeated=data.hash") == sample_names([0, 2])


def test_info_aligns_types_after_long_names(fs):
    table = write_tree(fs.fresh("table"), {"t.csv": "a,image_object_class_label\n1,2\n"}) / "t.csv"
    fs.run("pack", table, fs.dir / "t.mindrecord")
    lines = fs.run("info", fs.dir / "t.mindrecord").stdout.splitlines()
    assert [line.index("int64") for line in lines if "int64" in line] == [27, 27]
