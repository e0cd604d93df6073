"""@rename."""

import os

import pytest
from support.data import read_tree
from support.mount import read_samples


def renamed(samples, **names):
    return [{names.get(name, name): value for name, value in each.items()} for each in samples]


def test_a_column_has_its_new_name_everywhere(fs, photos):
    mount = fs.mount(photos, options="ro")
    view = mount / "@shuffle=1/@rename=label:kind/@rename=data:image"
    assert read_samples(view) == renamed(
        read_samples(mount / "@shuffle=1"), label="kind", data="image"
    )
    assert os.listdir(view / "by/kind") == os.listdir(mount / "by/label")
    assert os.listdir(view / "kind=1/image.width=8/samples") == os.listdir(
        mount / "@shuffle=1/label=1/samples"
    )
    assert not (view / "label=1").exists()
    assert "kind" in (view / "tables/data.csv").read_text().splitlines()[0].split(",")
    assert read_tree(view / "files") == read_tree(mount / "files")
    assert (view / "columns/image/00000002.png").samefile(mount / "columns/data/00000002.png")
    assert (view / "lists/image.list").read_text() == (
        mount / "@shuffle=1/lists/data.list"
    ).read_text()


def test_two_columns_can_trade_names(fs, photos):
    mount = fs.mount(photos)
    view = mount / "@rename=file_name:x/@rename=class_name:file_name/@rename=x:class_name"
    assert len(os.listdir(mount / "file_name=cat/samples")) == 0
    assert len(os.listdir(view / "file_name=cat/samples")) == 4


def test_columns_that_were_left_out_stay_out(fs, photos):
    view = fs.mount(photos) / "@columns=data,label/@rename=label:y"
    assert sorted(os.listdir(view / "columns")) == ["data", "y"]


def test_copy_stores_the_name(fs, photos):
    fs.run("copy", photos, "out", "--to=tfrecord", "--steps=@rename=data:image")
    assert fs.samples("out") == renamed(fs.samples(photos), data="image")


def test_pending_edits_show(fs, photos):
    mount = fs.mount(photos, options="edit")
    view = mount / "@rename=file_name:path"
    assert len(os.listdir(view / "samples")) == 12
    next((mount / "files/cat").iterdir()).unlink()
    assert len(os.listdir(view / "samples")) == 11


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("@rename=label", "write it like"),
        ("@rename=lable:y", "no column"),
        ("@rename=label:data", "has a column data already"),
        ("@rename=label:a.b", "a.b"),
        ("@rename=data.size:size", "is computed"),
        ("@columns=data/@rename=label:y", "left out"),
    ],
)
def test_malformed_steps(fs, photos, step, cause):
    assert cause in fs.error("query", photos, step)
