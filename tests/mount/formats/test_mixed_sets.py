"""Sets of different formats and columns, named together."""

import json
from collections import Counter

import pytest
from support.data import image_files, write_tree
from support.mount import read_samples

LINES = b'{"text": "one", "label": 1}\n{"text": "two", "label": 0}\n'


@pytest.fixture(scope="module")
def sets(module_fs):
    fs = module_fs
    own = fs.pack(image_files())
    made = {"own": own, "lines": write_tree(fs.fresh("lines"), {"t.jsonl": LINES}) / "t.jsonl"}
    made["loose"] = write_tree(fs.fresh("loose"), image_files())
    made["more"] = write_tree(fs.fresh("loose"), image_files(each=1))
    made["table"] = fs.fresh("set") / "table.mindrecord"
    fs.run("pack", write_tree(fs.fresh("csv"), {"t.csv": b"x\n1\n2\n"}) / "t.csv", made["table"])
    for name in ("webdataset", "tfrecord"):
        made[name] = fs.dir / name
        fs.run("copy", own, made[name], "--to", name)
    made["fork"] = fs.dir / "fork.shardfs"
    fs.run("fork", made["tfrecord"], made["fork"], "--steps", "@rows=2..")
    return made


@pytest.mark.parametrize(
    "names",
    [
        "fork lines",
        "lines fork own",
        "own table",
        "webdataset tfrecord own loose",
        "loose more",
        "tfrecord fork lines",
    ],
)
def test_each_keeps_its_samples_and_has_its_number(fs, sets, names):
    given = [sets[name] for name in names.split()]
    alone = [fs.samples(each) for each in given]
    mount = fs.mount(*given)
    for number, samples in enumerate(alone):
        assert read_samples(mount / f"sample.set={number}") == samples
    assert json.loads((mount / "info.json").read_text())["samples"] == sum(map(len, alone))
    steps = "@mix=0/@blend=sample.set"
    wanted = (mount / steps / "lists/samples.list").read_text()
    assert fs.run("query", *given, steps).stdout == fs.run("query", mount / steps).stdout == wanted
    fs.verify(*given)


def test_a_mixture_is_copied_in_its_shares(fs, sets):
    steps = "@mix=0/@blend=sample.set:0=7,1=3/@head=10"
    fs.run("copy", sets["own"], sets["lines"], "out", "--to", "webdataset", "--steps", steps)
    assert Counter("text" in sample for sample in fs.samples("out")) == {False: 7, True: 3}


def test_a_table_that_describes_the_shards_is_not_taken_for_more_samples(fs, sets):
    [tar] = sets["webdataset"].glob("*.tar")
    for table in ("00000.jsonl", "metadata.jsonl"):
        folder = write_tree(fs.fresh("star"), {"00000.tar": tar.read_bytes(), table: LINES})
        assert "one may describe the other" in fs.error("info", *sorted(folder.iterdir()))


def test_classes_that_are_numbered_apart_are_refused(fs, sets):
    ant, cat = list(image_files().values())[:2]
    other = write_tree(fs.fresh("loose"), {"ant/a.png": ant, "cat/b.png": cat})
    assert "--classes merge" in fs.mount_error(sets["own"], other)


def test_a_fork_of_several_formats_says_how(fs, sets):
    assert "fork each alone" in fs.error("fork", sets["own"], sets["lines"], "both")
    fs.run("fork", sets["own"], "a")
    fs.run("fork", sets["lines"], "b")
    fs.run("fork", "a", "b", "both")
    assert fs.samples("both") == fs.samples(sets["own"], sets["lines"])
