"""Computed fields in steps that order, and in tables."""

import json
import os

import pytest
from support.data import png, sample_files
from support.editing import numbers

# Two copies, and two files that are no images and so have no width.
DATA = [png(1, 8), b"plain", png(2, 16), png(1, 8), b"other text"]


@pytest.fixture(scope="module")
def packed(module_fs):
    return module_fs.pack(sample_files([{"label": n, "data": d} for n, d in enumerate(DATA)]))


@pytest.fixture(scope="module", params=["ro", "edit"])
def mount(module_fs, packed, request):
    with module_fs.mount(packed, options=request.param) as mounted:
        yield mounted


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        ("@sort=data.width", [0, 3, 2, 1, 4]),
        ("@sort=-data.width", [2, 0, 3, 1, 4]),
        ("@repeated=data.width", [0, 3]),
        ("@per=data.width:1", [0, 1, 2, 4]),
        ("@beyond=data.width:1", [3]),
        ("@beyond=data.hash:1", [3]),
        ("@group=data.width", [0, 3, 1, 2, 4]),
        ("@rows=1../@sort=data.width/@group=data.width/@part=1of2", [2, 4]),
    ],
)
def test_samples_without_a_value_are_last_and_repeat_nothing(mount, steps, wanted):
    assert numbers(mount / steps / "samples") == wanted


def test_only_tables_show_them(mount):
    view = mount / "@head=3/@columns=data.width,label,data.type"
    table = {name: (view / "tables" / name).read_text() for name in os.listdir(view / "tables")}
    assert table["data.csv"] == "label,data.type,data.width\n0,png,8\n1,txt,\n2,png,16\n"
    second = {"label": 1, "data.type": "txt", "data.width": None}
    assert json.loads(table["data.jsonl"].splitlines()[1]) == second
    assert table["data.tsv"] == "0\t0\t8\n1\t1\tnan\n2\t0\t16\n"
    assert "0\tdata.type\tcategorical\n\t0\tpng\n\t1\ttxt\n" in table["features.txt"]
    assert os.listdir(view / "samples/00000000") == ["label.txt"]
    assert not (view / "samples/00000000/data.width").exists()
    assert not (view / "columns/data.width").exists()


def test_they_can_have_roles_or_stand_alone(mount):
    view = mount / "@head=2/@columns=data.size/@label=data.width/@weight=data.height"
    assert (view / "tables/data.tsv").read_text() == f"8\t{len(DATA[0])}\nnan\t5\n"
    assert (view / "tables/data.tsv.weight").read_text() == "8\nnan\n"
    assert os.listdir(view / "samples/00000000") == []
    assert "2 samples" in (view / "README.txt").read_text()


def test_a_sample_without_a_group_is_a_query_by_itself(mount):
    queries = mount / "@sort=data.width/@group=data.width/tables/data.tsv.query"
    assert queries.read_text().split() == ["2", "1", "1", "1"]


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        ("data.type!=jpeg,png", "did you mean jpg"),
        ("data.type!=PNG", "did you mean png"),
        ("data.type!=.png", "did you mean png"),
        ("data.width<32", "data.width=..31"),
        ("data.width>=32", "data.width=32.."),
        ("@beyond=data:1", "try data.hash"),
    ],
)
def test_a_near_miss_is_refused_with_advice(module_fs, packed, step, advice):
    assert advice in module_fs.error("query", packed, step, code=None)


def test_a_filter_takes_every_possible_type_and_patterns(mount):
    assert numbers(mount / "data.type=txt,bin,h5/samples") == [1, 4]
    assert numbers(mount / "data.type=p*/samples") == [0, 2, 3]


def test_a_copy_refuses_them(module_fs, packed):
    steps = "@columns=label,data.width"
    assert "is computed" in module_fs.error("copy", packed, "new.mindrecord", "--steps", steps)
