"""Sets too large for anything to be kept, or rendered, for each of their rows."""

import itertools
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from interop.test_memory_limit import PEAK
from support.machine import PATIENCE
from support.program import is_sanitized

MILLION = 1_000_000


def linked_shards(fs, table, count, **options):
    folder = fs.fresh("shards")
    pq.write_table(pa.table(table), folder / "0000.parquet", **options)
    for number in range(1, count):
        os.link(folder / "0000.parquet", folder / f"{number:04}.parquet")
    return folder


def daemon_figure(mount, file, key):
    return int(re.search(rf"{key}:\s*(\d+)", Path(f"/proc/{mount.pid}/{file}").read_text())[1])


def sizes_by_ls(directory):
    listing = subprocess.run(["ls", "-l", directory], capture_output=True, text=True, check=True)
    return {line.split()[-1]: int(line.split()[4]) for line in listing.stdout.splitlines()[1:]}


@pytest.fixture(scope="module")
def billion(module_fs):
    rows = np.arange(MILLION)
    return linked_shards(module_fs, {"label": rows // 1000, "low": rows % 7}, 1000)


def test_a_block_of_a_mix_of_a_billion_takes_little_memory(fs, billion):
    mount = fs.mount(billion)
    view = mount / "@mix=1/@block=3of8"
    assert json.loads((view / "info.json").read_text())["samples"] == 125 * MILLION
    with os.scandir(view / "samples") as entries:
        names = [entry.name for entry in itertools.islice(entries, 1000)]
    for name in names:
        row = int(name) % MILLION
        assert (view / "samples" / name / "label.txt").read_text() == f"{row // 1000}\n"
        assert (view / "samples" / name / "low.txt").read_text() == f"{row % 7}\n"
    assert not (mount / "@mix=1/@block=2of8/samples" / names[0]).exists()
    assert is_sanitized() or daemon_figure(mount, "status", "VmHWM") < 256 << 10
    steps = "@mix=1/@even=8/@rows=375000000../@head=1000"
    assert fs.run("query", billion, steps).stdout.split() == names


@pytest.mark.skipif(is_sanitized(), reason="it hashes a billion names, and measures memory")
def test_a_resumed_deal_of_a_blend_of_a_fold_of_a_billion_takes_little_memory(fs, billion):
    sets = billion / "{0000..0199}.parquet", billion / "{0200..0999}.parquet"
    mount = fs.mount(*sets)
    steps = "@fold=1..9of10/@mix=1/@blend=sample.set:0=7,1=3/@rows=800000000../@deal=1000:0of1"
    count = json.loads((mount / steps / "info.json").read_text())["samples"]
    assert abs(count - 100 * MILLION) < 50_000 and count % 1000 == 0
    with os.scandir(mount / steps / "samples") as entries:
        names = [entry.name for entry in itertools.islice(entries, 1000)]
    # By then the smaller set has come round three times.
    kinds = Counter((int(name[:-2]) < 200 * MILLION, name[-2:]) for name in names if "+" in name)
    assert kinds == {(True, "+3"): 700} and len(set(names)) == 1000
    for name in names[::50]:
        row = int(name.partition("+")[0]) % MILLION
        assert (mount / steps / "samples" / name / "low.txt").read_text() == f"{row % 7}\n"
    assert daemon_figure(mount, "status", "VmHWM") < 256 << 10


def test_ls_renders_no_table_or_list_of_a_billion(fs, billion):
    mount = fs.mount(billion)
    for folder, name in (("tables", "data.csv"), ("@mix=1/lists", "low.list")):
        assert list(sizes_by_ls(mount / folder)) == ["README.txt"]
        assert name in (mount / folder / "README.txt").read_text().split()


@pytest.mark.tools("rsync")
def test_a_table_that_is_not_listed_opens_whole_by_name(fs):
    rows = 4_000_001
    mount = fs.mount(linked_shards(fs, {"x": np.arange(rows) % 10}, 1))
    table = mount / "tables/data.csv"
    assert os.listdir(table.parent) == ["README.txt"]
    assert sizes_by_ls(mount / "@rows=1../tables")["data.csv"] == 2 * rows
    shown = subprocess.run(["ls", "-l", table], capture_output=True, text=True, check=True).stdout
    subprocess.run(["rsync", table, fs.dir], check=True)
    assert int(shown.split()[4]) == (fs.dir / "data.csv").stat().st_size == 2 + 2 * rows
    assert os.listdir(table.parent) == ["README.txt"]


def test_a_mix_does_not_decode_a_page_for_each_sample(fs):
    # A page of 1 MB for each of the 256 lanes is twice what the cache of pages holds.
    rows = 1000
    data = [n.to_bytes(2, "little") * 500 if n % 9 else None for n in range(rows)]
    options = {"compression": "none", "use_dictionary": False}
    shards = linked_shards(fs, {"data": data}, 256, **options)
    mount = fs.mount(shards, options="prefetch=0")
    names = (mount / "@mix=1/@head=4096/lists/samples.list").read_text().split()
    for name in names:
        row, sample = int(name) % rows, mount / "samples" / name
        assert ((sample / "data").read_bytes() if row % 9 else None) == data[row]
    assert daemon_figure(mount, "io", "rchar") < len(names) * MILLION / 4


def peak_of(fs, *args):
    """The most memory that the command had, in MiB."""
    result = fs.run(*args, prefix=[sys.executable, "-c", PEAK], timeout=5 * PATIENCE)
    return int(result.stdout.split()[-1]) >> 10


@pytest.mark.skipif(is_sanitized(), reason="it measures memory")
def test_a_drop_by_a_filter_keeps_neither_the_field_nor_the_samples(fs):
    shards = linked_shards(fs, {"label": np.arange(MILLION) // 1000}, 40)
    fs.run("fork", shards, "fork")
    peak = peak_of(fs, "edit", "fork", "--drop-steps", "@rows=1../label!=0,500..")
    assert fs.json("info", "fork")["samples"] == 40 * 501_000
    assert fs.json("query", "fork", "@rows=999..1000") == ["00000999", "00500000"]
    assert peak < 256


def test_a_table_whose_keys_are_matched_in_parts_gives_each_sample_its_value(fs):
    ids = np.arange(2_600_000) * 3
    fs.run("fork", linked_shards(fs, {"id": ids}, 1), "fork")
    shuffled = np.random.default_rng(0).permutation(ids)[1:]
    pq.write_table(pa.table({"id": shuffled, "again": shuffled * 1.0}), fs.dir / "new.parquet")
    peak = peak_of(fs, "edit", "fork", "--update", "new.parquet", "--key", "id", "--add-columns")
    assert is_sanitized() or peak < 256
    fs.run("copy", "fork", "plain", "--to", "parquet")
    again = pq.read_table(fs.dir / "plain")["again"].to_numpy()
    assert np.count_nonzero(again == ids) == len(shuffled) and np.isnan(again).sum() == 1
