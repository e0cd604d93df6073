"""What steps and tables do with a row whose stored value is absent or damaged."""

import pytest
from support.data import sample_files
from support.editing import numbers
from support.formats import write_tar
from support.shard import overwrite, record_offset


@pytest.fixture(scope="module")
def partly_labelled(module_fs):
    members = {}
    for n, label in enumerate(["1", None, None, "2", "1"]):
        members[f"{n}.txt"] = "text"
        if label:
            members[f"{n}.cls"] = label
    return module_fs.mount(write_tar(module_fs.dir / "set.tar", members))


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [("@per=label:1", [0, 3]), ("@beyond=label:1", [4]), ("@group=label", [0, 4, 1, 2, 3])],
)
def test_a_choice_by_class_passes_over_unlabelled_rows(partly_labelled, steps, wanted):
    assert numbers(partly_labelled / steps / "samples") == wanted


def test_neighbours_without_a_group_are_one_query_until_group_parts_them(fs):
    for name, row in {"a": {"label": 0, "group": 7}, "b": {"label": 1}}.items():
        fs.run("copy", fs.pack(sample_files([row, row])), fs.dir / name, "--to", "tfrecord")
    with fs.mount(fs.dir / "a", fs.dir / "b") as mount:
        assert (mount / "tables/data.tsv.query").read_text() == "2\n2\n"
        assert (mount / "@group=group/tables/data.tsv.query").read_text() == "2\n1\n1\n"


def test_a_damaged_row_stays_under_group_and_so_stops_a_copy(fs):
    packed = fs.pack(
        sample_files([{"label": 0, "team": n % 2} for n in range(4)]), "--index", "label"
    )
    overwrite(packed, record_offset(packed, 1, "RAW") + 8, b"\xc1")
    with fs.mount(packed, options="ro") as mount:
        assert numbers(mount / "@group=team/samples") == [0, 2, 1, 3]
        assert numbers(mount / "@per=team:1/samples") == [0, 3]
    copy = fs.dir / "new.mindrecord"
    assert "row 1" in fs.run("copy", packed, copy, "--steps", "@group=team", code=1).stderr
    assert not copy.exists()
