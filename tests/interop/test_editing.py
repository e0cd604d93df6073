"""MindSpore and edited sets: the example in docs/edit.md, random edits and appends."""

import contextlib
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from interop.mindrecord.test_mindspore import dataset_rows, reader_rows, their_append
from interop.test_recipes import Kitchen, pixels_of
from support.data import CHECKOUT, sample_names
from support.edit_model import EditModel
from support.machine import mount_table, require_fuse, shell


def test_the_walk_of_the_manual(fs, monkeypatch):
    require_fuse()
    monkeypatch.setattr("interop.test_recipes.COUNT", 300)
    page = (CHECKOUT / "docs/edit.md").read_text()
    example = page.split("\n## A worked example\n")[1]
    by_mount, by_table, reading, back = re.findall(r"```\w+\n(.*?)```", example, re.DOTALL)
    kitchen = Kitchen(fs)
    paths, labels = list(kitchen.photos), kitchen.labels
    first = [
        {"data": data, "file_name": path, "label": label, "class_name": kitchen.classes[label]}
        for (path, data), label in zip(kitchen.photos.items(), labels, strict=True)
    ]
    sandal = labels.index(kitchen.classes.index("sandal"))
    kept = sorted(set(range(len(paths))) - {42, *range(sandal, sandal + 10)})
    edited = {name: (paths[name], labels[name], "none") for name in kept}
    edited |= {7: (paths[7], 3, "A dress, after all"), 8: (paths[8], 1, "A boot")}
    edited[9] = edited[0]
    try:
        assert "dropped: 11 samples\nchanged: 3 samples\n" in kitchen.run(by_mount)
        assert "Captions" in kitchen.run(by_table)
        assert fs.json("query", "fashion.mindrecord", "") == sample_names(kept)
        assert fs.json("query", "fashion.mindrecord", "class_name=dress/@head=1") == ["00000007"]
        script = {}
        with contextlib.chdir(fs.dir):
            exec(reading, script)
        assert Counter(
            (np.ascontiguousarray(image[..., 0]).tobytes(), int(label), str(caption))
            for image, label, caption in script["seen"]
        ) == Counter(
            (pixels_of(kitchen / "photos" / path).tobytes(), label, caption)
            for path, label, caption in edited.values()
        )
        kitchen.run(back)
    finally:
        if kitchen / "mnt" in mount_table():
            shell('fusermount3 -uz "$1"', kitchen / "mnt")
    schema = fs.json("info", "fashion.mindrecord")["schema"]["columns"]
    assert dataset_rows(kitchen / "fashion.mindrecord", schema) == first


def schema_of(model):
    return {name: {"type": kind} for name, kind in model.types.items()}


def as_counter(rows):
    return Counter(tuple(sorted(row.items())) for row in rows)


def copy_of(model):
    return Path(shutil.copytree(model.set.parent, model.fs.fresh("copy") / "set")) / model.set.name


def mindspore_reads_and_appends(model):
    """It appends to a copy, which must then go by position, and say so if names are lost."""
    fs, schema, rows = model.fs, schema_of(model), list(model.state.values())
    assert reader_rows(model.set, schema) == rows
    if rows:
        assert dataset_rows(model.set, schema) == rows
    copied, more = copy_of(model), model.new_rows(model.types, 2)
    their_append(copied, more)
    now = dataset_rows(copied, schema)
    assert as_counter(now) == as_counter(rows + more)
    assert fs.samples(copied) == now
    result = fs.run("query", copied, "")
    assert result.stdout.split() == sample_names(range(len(now)))
    assert ("position" in result.stderr) == (model.last > 1)
    fs.verify(copied)
    shutil.rmtree(copied.parent)


def test_mindspore_reads_the_current_samples_and_appends_after_every_step(fs):
    EditModel(fs, 100, mindspore_reads_and_appends).run(14)


@pytest.mark.parametrize("count", [4, 12], ids=["shard", "set"])
def test_mindspore_reads_and_appends_to_what_has_become_empty(fs, count):
    model = EditModel(fs, 0)
    model.after_step = mindspore_reads_and_appends
    model.drop_first(count)
    assert fs.json("info", model.set)["shards"][0]["samples"] == 0
    model.verify()
    model.step(model.append)


def test_history_from_before_mindspores_append_is_never_applied(fs):
    model = EditModel(fs, 0)
    model.drop_first(2)
    their_append(model.set, model.new_rows(model.types, 3))
    rows = dataset_rows(model.set, schema_of(model))
    assert [entry["samples"] for entry in fs.json("log", model.set)["commits"]] == [13]
    fs.run("edit", model.set, "--drop", "0", "--since", 1)
    assert dataset_rows(model.set, schema_of(model)) == rows[1:]
    assert "position" not in fs.run("query", model.set, "").stderr
    fs.run("revert", model.set)
    assert dataset_rows(model.set, schema_of(model)) == rows
