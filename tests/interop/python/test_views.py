"""shardfs.open: samples, batches, steps, settings, errors, the Arrow stream and shardfs.mount."""

import datetime
import decimal
import errno
import json
import os
import random
import re
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shardfs
from support import kinds
from support.data import CHECKOUT, image_files, noise, png, read_tree, sample_files, write_tree
from support.machine import mount_table, require_fuse
from support.manual import examples
from support.mds import mds_files

FORMATS = ["set.mindrecord", "parquet", "webdataset", "tfrecord"]


@pytest.fixture
def every_kind(fs):
    return shardfs.open(fs.pack(sample_files(kinds.ROWS, kinds.SCHEMA)))


def test_samples_have_every_kind_of_value(every_kind):
    expected = kinds.exact(kinds.ROWS)
    assert kinds.exact(every_kind) == expected
    assert kinds.exact(every_kind[np.int64(i)] for i in range(-6, 0)) == expected
    assert kinds.exact(every_kind.__getitems__([4, 0, 4])) == [expected[i] for i in (4, 0, 4)]
    assert every_kind.schema["boxes"] == "float32[-1,2]" and every_kind.schema["text"] == "string"
    every_kind[0]["ids"][0] = 99
    assert every_kind[0]["ids"][0] == 0


def test_batches_are_columns(every_kind):
    first, last = every_kind.batches(4)
    assert first["i32"].dtype == np.int32 and first["i32"].tolist() == [0, -(2**31), 2**31 - 1, 7]
    assert first["f32"].dtype == np.float32 and last["i64"].tolist() == [-1, 128]
    assert np.array_equal(last["wide"], [row["wide"] for row in kinds.ROWS[4:]])
    assert [boxes.shape for boxes in last["boxes"]] == [(5, 2), (6, 2)]
    assert last["payload"] == [b"ENCRYPT", b"\0HASH"] and last["text"][1] == "007"
    assert list(every_kind.steps("i32=12345").batches(4)) == []
    with pytest.raises(ValueError, match="at least 1"):
        every_kind.batches(0)


def test_an_absent_value_is_none_and_never_a_number(fs):
    (fs.dir / "rows.jsonl").write_text('{"a": 1, "b": "x"}\n{"a": 2}\n{"b": "z"}\n{"a": 4}\n')
    view = shardfs.open("rows.jsonl")
    assert list(view)[1:3] == [{"a": 2, "b": None}, {"a": None, "b": "z"}]
    whole, holed = view.batches(2)
    assert whole["a"].dtype.kind == "i" and holed["a"] == [None, 4]


@pytest.mark.parametrize("kind", FORMATS)
def test_steps_give_what_the_command_gives(fs, numbered, kind):
    for steps in ("", "label=3/@shuffle=1", "@mix=2/@rows=64../@deal=32:1of4", "@head=5/@even=4"):
        view = shardfs.open(numbered / kind, steps)
        names = fs.run("query", numbered / kind, steps).stdout.split()
        assert view.names == names and len(view) == len(names)
        ids = [int(name[:8]) for name in names]
        assert [(sample["id"], sample["data"]) for sample in view] == [
            (i, noise(4000, i)) for i in ids
        ]
        assert [i for batch in view.batches(300) for i in batch["id"]] == ids


@pytest.mark.parametrize("kind", FORMATS[:2])
def test_any_pattern_of_positions_gives_the_right_samples(numbered, kind):
    view = shardfs.open(numbered / kind, "@shuffle=3/@columns=id")
    ids = [int(name) for name in view.names]
    chance = random.Random(0)
    for _ in range(60):
        step, run = chance.choice([1, 1, 3]), chance.choice([1, 2, 5, 32, 700])
        period = step * run * chance.choice([1, 2, 3])
        for start in range(chance.randrange(2000), 2000, period)[: chance.randrange(1, 9)]:
            positions = range(start, 2000, step)[:run]
            as_list = chance.random() < 0.5
            samples = view.__getitems__(positions) if as_list else map(view.__getitem__, positions)
            assert list(samples) == [{"id": ids[position]} for position in positions]


def test_folders_zips_mds_and_lists_open_with_settings(fs):
    write_tree(fs.dir / "photos", image_files())
    with zipfile.ZipFile(fs.dir / "photos.zip", "w") as archive:
        for path, content in image_files().items():
            archive.writestr(path, content)
    (fs.dir / "classes.txt").write_text("eel\ndog\ncat\n")
    for source in ("photos", fs.dir / "photos.zip"):
        view = shardfs.open(source, classes="classes.txt", config=None, anonymous=False)
        assert {sample["file_name"]: sample["data"] for sample in view} == image_files()
        assert (view[0]["class_name"], view[0]["label"]) == ("cat", 2)
    write_tree(fs.dir / "mds", mds_files({"n": "int"}, [[{"n": 5}], [{"n": 6}]]))
    assert list(shardfs.open("mds")) == [{"n": 5}, {"n": 6}]
    write_tree(fs.dir, {"a.csv": "1;x;p\n2;y;q\n", "b.csv": "3;z;r\n"})
    both = shardfs.open(["a.csv", "b.csv"], header=False, separator=";", ignore=["1", "2"])
    assert [list(sample.values()) for sample in both] == [[1], [2], [3]]


def test_a_further_step_may_change_the_columns(numbered):
    view = shardfs.open(numbered / "parquet", "label=3")
    renamed = view.steps("@rename=id:number/@columns=number/@head=2")
    assert renamed.schema == {"number": "int64"} and list(renamed) == [
        {"number": 3},
        {"number": 10},
    ]
    assert pa.table(renamed).to_pydict() == {"number": [3, 10]} and len(view) == 286


@pytest.mark.parametrize(
    ("arguments", "settings", "code", "words"),
    [
        (["nowhere"], {}, errno.ENOENT, "nowhere"),
        ([[]], {}, errno.EINVAL, "no set is named"),
        ([""], {}, errno.EINVAL, "names no set"),
        (["a.csv", "colour=red"], {}, errno.EINVAL, "colour"),
        (["a.csv"], {"timeuot": 3}, errno.EINVAL, "did you mean timeout"),
        (["a.csv"], {"split": "train"}, errno.EINVAL, "choose one by a step"),
        (["a.csv"], {"timeout": -1}, errno.EINVAL, "not a number of seconds"),
        (["a.csv"], {"edit": True}, errno.EINVAL, "edit is a setting for mounting"),
        (["a.csv"], {"separator": [",", ";"]}, errno.EINVAL, "takes one value"),
    ],
)
def test_failures_are_os_errors_that_name_the_cause(fs, arguments, settings, code, words):
    (fs.dir / "a.csv").write_text("a,b\n1,2\n")
    with pytest.raises(shardfs.Error, match=words) as caught:
        shardfs.open(*arguments, **settings)
    assert isinstance(caught.value, OSError) and caught.value.errno == code


def test_a_position_past_the_end_is_an_index_error(every_kind):
    for position in (6, -7, 2**70):
        with pytest.raises(IndexError):
            every_kind[position]
    with pytest.raises(TypeError, match="@rows"):
        every_kind[1:3]


def test_sets_that_number_their_classes_differently_are_refused(fs):
    sets = [fs.pack(image_files(classes)) for classes in (("cat", "dog"), ("dog", "eel"))]
    with pytest.raises(shardfs.Error, match="--classes merge"):
        shardfs.open(sets)
    assert len(shardfs.open(sets, classes="none")) == 16


def test_a_damaged_sample_fails_alone(fs):
    files = {f"{i:03}.bin": noise(500, i) for i in range(200)}
    shard = fs.pack(files, "--only=*", "--compact")
    shard.write_bytes(shard.read_bytes().replace(noise(500, 120), noise(500, 999)))
    view, seen = shardfs.open(shard), []
    with pytest.raises(shardfs.Error, match="set.mindrecord") as caught:
        for sample in view:
            seen.append(sample["data"])
    assert caught.value.kind == "damaged" and seen == list(files.values())[:120]
    others = [i for i in range(200) if i != 120]
    assert [view[i]["data"] for i in others] == [noise(500, i) for i in others]
    with pytest.raises(OSError, match="set.mindrecord"):
        pa.table(view)


def test_the_arrow_stream_has_the_types_of_the_source(fs):
    import duckdb

    table = pa.table(
        {
            "is good": [True, None, False],
            "when": [datetime.datetime(2020, 1, day) for day in (1, 2, 3)],
            "price": [decimal.Decimal(text) for text in ("1.50", "2.25", "0.10")],
            "tags": [["a"], [], None],
            "small": pa.array([1, 2, 3], pa.int8()),
        }
    )
    pq.write_table(table, fs.dir / "typed.parquet")
    view = shardfs.open("typed.parquet", "@shuffle=1")
    assert pa.table(view).equals(table.take([int(name) for name in view.names]))
    assert duckdb.sql('select sum(price) from view where "is good"').fetchall() == [(1.5,)]
    assert pa.table(view.steps("small=9")).schema.equals(table.schema)


def test_a_mount_lasts_for_its_block_and_commits_only_a_whole_one(fs, photos):
    require_fuse()
    with shardfs.mount(photos, ro=True, log=fs.dir / "a,b.log") as path:
        assert read_tree(path / "files") == image_files()
        with pytest.raises(shardfs.Error, match="name the set itself"):
            shardfs.open(path / "label=1")
    assert path not in mount_table() and not path.exists() and os.path.exists("a,b.log")
    with shardfs.mount(photos) as path:
        write_tree(path / "staging", {"cat/new.png": png("new")})
    with pytest.raises(KeyError), shardfs.mount(photos) as path:
        write_tree(path / "staging", {"cat/half.png": png("half")})
        raise KeyError
    assert path not in mount_table() and shardfs.open(photos)[-1]["file_name"] == "cat/new.png"
    with pytest.raises(shardfs.Error, match="nowhere"), shardfs.mount("nowhere"):
        pass


def test_the_example_of_the_manual_runs(fs, run_python):
    require_fuse()
    with zipfile.ZipFile(fs.dir / "photos.zip", "w") as archive:
        for path, content in image_files().items():
            archive.writestr(path, content)
    page = (CHECKOUT / "docs/python.md").read_text()
    lines = run_python(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]).splitlines()
    assert lines[0].startswith("8 {") and lines[9] == "0.5" and lines[10].count(".png") == 4


def test_the_query_of_the_manual_counts_each_good_text_once(fs, run_python):
    rows = [
        ("a", "en", 0.9),
        ("a", "en", 0.8),
        ("b", "en", 0.5),
        ("c", "fr", 0.7),
        ("d", "fr", 0.1),
    ]
    lines = [json.dumps(dict(zip(("text", "lang", "score"), row, strict=True))) for row in rows]
    write_tree(fs.dir / "corpus", {"part-0.jsonl": "\n".join(lines).encode()})
    _, code = examples("python.md")["With DuckDB"]
    assert run_python(code) == "[('en', 2), ('fr', 1)]\n"


@pytest.mark.parametrize("settings", [{}, {"disk_cache": 0}])
def test_large_values_in_large_pages_come_in_any_order(fs, settings):
    table = pa.table({"id": range(600), "data": [noise(20_000, i) for i in range(600)]})
    pq.write_table(table, fs.dir / "large.parquet", row_group_size=100)
    order = [int(name) for name in fs.run("query", "large.parquet", "@mix=1").stdout.split()]
    view = shardfs.open("large.parquet", "@mix=1", **settings)
    assert [(row["id"], row["data"]) for row in view] == [(i, noise(20_000, i)) for i in order]
