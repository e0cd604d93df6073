"""Stored fields of sets that are long enough to be read in stretches, and to be kept."""

import os
import shutil

import pytest
from support.editing import numbers
from support.shard import overwrite, record_offset

ROWS = 70_001
SEVENS = list(range(7, ROWS, 1000))


@pytest.fixture(scope="module")
def long_set(module_fs):
    table = module_fs.dir / "rows.csv"
    lines = (f"{row % 1000},{row % 1000 + 0.5},n{row % 1000}\n" for row in range(ROWS))
    table.write_text("label,score,name\n" + "".join(lines))
    target = module_fs.fresh("set") / "long"
    module_fs.run("pack", table, target, "--shards", 3, "--page-size", "256K")
    return target


def query(fs, source, steps):
    return list(map(int, fs.json("query", source, steps)))


@pytest.mark.parametrize("to", ["mindrecord", "parquet"])
def test_stretches_cover_each_sample_once_and_are_kept(fs, long_set, to):
    source = long_set
    if to != "mindrecord":
        source = fs.fresh("copy") / "new"
        fs.run("copy", long_set, source, "--to", to, "--shards", 3)
    for _ in "scanned", "kept":
        for steps in "label=7", "score=7.5", "name=n7":
            assert query(fs, source, steps) == SEVENS
        with fs.mount(source) as mount:
            assert len(os.listdir(mount / "by/label")) == 1000
            assert numbers(mount / "by/label/7") == SEVENS
            assert (mount / "label=0../lists/samples.list").stat().st_size == 9 * ROWS
        # Parquet gives a filter its column as fast as the cache would.
        assert len(list(fs.cache.glob("shardfs/fields/*"))) == (1 if to == "parquet" else 3)


def test_an_earlier_commit_is_read_in_stretches_too(fs, long_set):
    edited = shutil.copytree(long_set.parent, fs.dir / "edited") / long_set.name
    fs.run("edit", edited, "--drop", "7,34999,35000,35007,70000")
    assert query(fs, edited, "label=7") == [row for row in SEVENS if row not in (7, 35007)]
    assert query(fs, edited, "@commit=1/label=7") == SEVENS
    assert len(query(fs, edited, "@commit=1/label=0..")) == ROWS


@pytest.mark.parametrize("offset", [0, 16], ids=["length", "content"])
def test_a_damaged_record_costs_only_its_own_row(fs, long_set, offset):
    harmed = shutil.copytree(long_set.parent, fs.dir / "harmed") / long_set.name
    shard = harmed.with_name("long0")
    overwrite(shard, record_offset(shard, 2007, "RAW") + offset, b"\xc1")
    assert query(fs, harmed, "@intact/score=7.5") == [row for row in SEVENS if row != 2007]
