"""Parquet and Arrow files as pyarrow writes them, through real mounts."""

import datetime
import errno
import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.arrow_tables import TYPES, WRITERS, every_type, ipc_only_types, write_ipc
from support.data import noise
from support.machine import fails_with
from support.mount import read_samples
from support.servers import WebServer, reach_only_loopback
from support.servers_proxy import Proxy, Reply


def plain(samples):
    return [
        {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in sample.items()}
        for sample in samples
    ]


def types_of(mount):
    columns = json.loads((mount / "schema.json").read_text())["columns"]
    return {
        name: column["type"] + str(column.get("shape", "")).replace(" ", "")
        for name, column in columns.items()
    }


def write_shards(fs, tables, write=pq.write_table, suffix="parquet"):
    folder = fs.fresh("shards")
    for number, table in enumerate(tables):
        write(pa.table(table), folder / f"part-{number}.{suffix}")
    return folder


def peak_memory(mount):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{mount.pid}/status").read_text())[1]) << 10


@pytest.mark.parametrize("writer", WRITERS)
def test_every_type(fs, writer):
    WRITERS[writer](every_type(), fs.dir / "table")
    mount = fs.mount(fs.dir / "table")
    assert types_of(mount) == {name: each[2] for name, each in TYPES.items()}
    shown = {name: each[3] or each[1] for name, each in TYPES.items() if name != "nothing"}
    rows = [{name: values[row] for name, values in shown.items()} for row in (0, 1)]
    assert plain(read_samples(mount)) == [*rows, {}]
    assert "'huge' is text" in mount.messages and "'holes' is JSON text" in mount.messages


@pytest.mark.parametrize("writer", ["file", "feather", "stream"])
def test_layouts_that_only_arrow_has(fs, writer):
    table, samples = ipc_only_types()
    WRITERS[writer](table, fs.dir / "table")
    assert plain(fs.samples(fs.dir / "table")) == samples


def test_impala_timestamps_past_the_range_of_nanoseconds(fs):
    table = pa.table({"t": [datetime.datetime(9999, 12, 31, 1, 2, 3), datetime.datetime(1, 1, 1)]})
    pq.write_table(table, fs.dir / "table", use_deprecated_int96_timestamps=True)
    assert [sample["t"] for sample in fs.samples(fs.dir / "table")] == [
        "9999-12-31T01:02:03.000000000",
        "0001-01-01T00:00:00.000000000",
    ]


@pytest.mark.parametrize("deltas", [False, True])
def test_each_batch_of_a_stream_gets_its_own_dictionary(fs, deltas):
    words = [["a"], ["a", "b"], ["c"], ["c", "d"]]
    batches = [
        pa.record_batch({"w": pa.DictionaryArray.from_arrays([len(each) - 1], each)})
        for each in words
    ]
    table = pa.Table.from_batches(batches)
    write_ipc(table, fs.dir / "table", pa.ipc.new_stream, emit_dictionary_deltas=deltas)
    assert fs.samples(fs.dir / "table") == [{"w": word} for word in "abcd"]


@pytest.mark.parametrize("writer", ["parquet", "file"])
def test_structs_are_flattened_and_clashing_names_kept_apart(fs, writer):
    nested = [{"b": 1, "c d": {"e": "x"}}, {"b": None, "c d": None}, None]
    columns = [nested, [2] * 3, [3] * 3, [4] * 3]
    WRITERS[writer](pa.table(columns, names=["a", "a.b", "a_b", "a_b"]), fs.dir / "table")
    mount = fs.mount(fs.dir / "table")
    rest = {"a_b_3": 2, "a_b": 3, "a_b_4": 4}
    assert read_samples(mount) == [{"a_b_2": 1, "a_c_d_e": "x"} | rest, rest, rest]
    assert "'a.b' is the column a_b_3" in mount.messages


@pytest.mark.parametrize("writer", ["parquet", "stream"])
def test_shards_whose_schemas_differ(fs, writer):
    shards = [
        {"n": pa.array([1], pa.int32()), "late": [None], "ids": [[]], "holes": [[1]], "big": [5]},
        {"holes": [[None, 2]], "n": [2**40], "late": [0.5], "ids": [[7]], "new": ["x"]},
        {"big": pa.array([2**63], pa.uint64())},
    ]
    mount = fs.mount(write_shards(fs, shards, WRITERS[writer], "bin"))
    assert plain(read_samples(mount)) == [
        {"n": 1, "ids": [], "holes": "[1]", "big": "5"},
        {"n": 2**40, "late": 0.5, "ids": [7], "holes": "[null,2]", "new": "x"},
        {"big": str(2**63)},
    ]
    assert [path.name for path in (mount / "by/n").iterdir()] == ["1", str(2**40)]


PAGE_SHAPES = {
    "one dictionary a group": {"row_group_size": 1000, "dictionary_pagesize_limit": 1 << 30},
    "dictionary, then plain": {"dictionary_pagesize_limit": 20_000, "data_page_size": 9000},
    "indexed": {"write_page_index": True, "use_dictionary": False, "data_page_size": 9000},
    "version 2": {"data_page_version": "2.0", "use_dictionary": False, "data_page_size": 9000},
    "deltas": {
        "use_dictionary": False,
        "column_encoding": {"data": "DELTA_BYTE_ARRAY", "text": "DELTA_LENGTH_BYTE_ARRAY"},
    },
}


@pytest.mark.parametrize("shape", [*PAGE_SHAPES, "file", "feather"])
def test_rows_are_found_in_pages_of_every_shape(fs, shape):
    rng = np.random.default_rng(1)
    rows = [
        {
            "data": rng.bytes(n % 400) if n % 7 else None,
            "text": f"{n}" * 20,
            "ids": rng.integers(2**40, size=n % 50).tolist() if n % 11 else None,
            "marks": [{"at": n + i, "by": f"{n * i}" * 9} for i in range(n % 9)],
        }
        for n in range(3000)
    ]
    table = pa.Table.from_pylist(rows)
    if shape in PAGE_SHAPES:
        pq.write_table(table, fs.dir / "table", write_batch_size=37, **PAGE_SHAPES[shape])
    else:
        WRITERS[shape](table, fs.dir / "table")
    mount = fs.mount(fs.dir / "table")
    for n in (2999, 1500, 1, 2000):
        assert (mount / f"samples/{n:08}/data.bin").read_bytes() == rows[n]["data"]
    fs.run("copy", fs.dir / "table", "out", "--to", "parquet")
    assert pq.read_table(fs.dir / "out").to_pylist() == rows


def test_a_page_of_very_many_values_is_decoded_in_parts(fs):
    count = 300_000
    ones = pa.ListArray.from_arrays(np.arange(count + 1) * 16, np.arange(count * 16) // 800_000)
    table = pa.table({"n": np.arange(count) // 70_000, "ones": ones})
    pq.write_table(table, fs.dir / "table", max_rows_per_page=count)
    mount = fs.mount(fs.dir / "table")
    for n in (299_999, 65_535, 65_536, 70_000, 149_999, 150_000):
        assert np.load(mount / f"samples/{n:08}/ones.npy").tolist() == [n // 50_000] * 16
        assert (mount / f"samples/{n:08}/n.txt").read_text() == f"{n // 70_000}\n"
    assert json.loads((mount / "n=4/info.json").read_text())["samples"] == 20_000


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_one_sample_of_a_huge_group_takes_little_memory(fs, kind):
    count, size = 1000, 200_000
    offsets = pa.py_buffer(np.arange(count + 1, dtype=np.int32) * size)
    data = pa.py_buffer(np.repeat(np.arange(count).astype(np.uint8), size))
    table = pa.table({"data": pa.Array.from_buffers(pa.binary(), count, [None, offsets, data])})
    if kind == "parquet":
        pq.write_table(table, fs.dir / "table", write_batch_size=4, use_dictionary=False)
    else:
        write_ipc(table, fs.dir / "table")
    mount = fs.mount(fs.dir / "table")
    assert (mount / "samples/00000999/data.bin").read_bytes() == bytes([999 % 256]) * size
    assert peak_memory(mount) < count * size / 2
    (fs.dir / "table").unlink()


@pytest.mark.tools("nginx")
@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_a_remote_sample_takes_few_requests_and_an_outage_is_not_remembered(fs, kind):
    table = pa.table({"n": range(100), "data": [noise(100_000, n) for n in range(100)]})
    reach_only_loopback(fs)
    with WebServer(fs.fresh("server")) as server, Proxy(server.url) as proxy:
        for shard in range(2):
            path = server.root / f"part-{shard}.{kind}"
            if kind == "parquet":
                options = {
                    "use_dictionary": False,
                    "write_page_index": True,
                    "write_batch_size": 10,
                }
                pq.write_table(table, path, **options)
            else:
                write_ipc(table, path, pa.ipc.new_stream, rows=50)
        mount = fs.mount(f"{proxy.url}/part-{{0..1}}.{kind}", options="timeout=1")
        assert (mount / "samples/00000175/data.bin").read_bytes() == noise(100_000, 75)
        assert len(proxy.requests) < 25 and proxy.bytes_sent < 3_000_000
        proxy.fault = lambda request: Reply(503)
        with fails_with(errno.EIO):
            (mount / "samples/00000025/data.bin").read_bytes()
        proxy.fault = lambda request: None
        assert (mount / "samples/00000025/data.bin").read_bytes() == noise(100_000, 25)
        mount.close()


def test_a_bomb_meets_the_limit_and_the_other_column_reads(fs):
    size = 0x123456
    write_ipc(pa.table({"n": [7], "data": [bytes(size)]}), fs.dir / "table", compression="zstd")
    content = (fs.dir / "table").read_bytes()
    magic = b"\x28\xb5\x2f\xfd"  # Of the Zstandard frame, which follows its stated length.
    claim, lie = (length.to_bytes(8, "little") + magic for length in (size, 3 << 30))
    assert content.count(claim) == 1
    (fs.dir / "table").write_bytes(content.replace(claim, lie))
    mount = fs.mount(fs.dir / "table")
    with fails_with(errno.EIO):
        (mount / "samples/00000000/data.bin").read_bytes()
    assert "more than the limit of 1" in mount.log
    assert (mount / "samples/00000000/n.txt").read_text() == "7\n"


@pytest.mark.parametrize(("writer", "left"), [("parquet", []), ("stream", [4, 5]), ("file", [])])
def test_a_cut_shard_is_named_and_salvaged(fs, writer, left):
    shards = [{"n": range(n, n + 4), "data": [noise(9000, i) for i in range(4)]} for n in (0, 4, 8)]
    folder = write_shards(fs, shards, WRITERS[writer], "bin")
    cut = folder / "part-1.bin"
    cut.write_bytes(cut.read_bytes()[:30_000])
    assert re.search(f"{cut}: cut short.*salvage", fs.mount_error(folder))
    mount = fs.mount(folder, options="salvage")
    assert f"{cut}: cut short" in mount.messages
    assert [sample["n"] for sample in read_samples(mount)] == [0, 1, 2, 3, *left, 8, 9, 10, 11]
    assert f"{cut}: cut short" in str(fs.json("check", folder, code=None)["problems"])


def test_a_stream_that_stops_between_batches_or_goes_on_after_its_end(fs):
    path = fs.dir / "table"
    WRITERS["stream"](pa.table({"n": [1, 2, 3]}), path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-8])
    assert "no end mark" in fs.mount_error(path)
    assert len(read_samples(fs.mount(path, options="salvage"))) == 3
    (fs.dir / "twice").write_bytes(whole * 2)
    assert "more follows the end of its stream" in fs.mount_error(fs.dir / "twice")


def test_text_that_is_not_utf8_fails_alone(fs):
    pq.write_table(pa.table({"s": pa.array([b"\xff", b"ok"]).view(pa.string())}), fs.dir / "table")
    mount = fs.mount(fs.dir / "table")
    with fails_with(errno.EIO):
        (mount / "samples/00000000/s.txt").read_bytes()
    assert (mount / "samples/00000001/s.txt").read_text() == "ok\n"


def test_our_record_is_not_trusted_once_pyarrow_has_changed_the_columns(fs):
    pq.write_table(pa.table({"v": pa.array([[1, 2]], pa.list_(pa.int32(), 2))}), fs.dir / "table")
    fs.run("copy", "table", "out", "--to", "parquet")
    assert types_of(fs.mount(fs.dir / "out")) == {"v": "int32[2]"}
    changed = pq.read_table(fs.dir / "out").set_column(0, "v", pa.array([[1, 2, 3]]))
    assert b"shardfs.schema" in changed.schema.metadata
    pq.write_table(changed, fs.dir / "changed")
    assert plain(fs.samples(fs.dir / "changed")) == [{"v": [1, 2, 3]}]


@pytest.mark.parametrize("to", ["mindrecord", "parquet"])
def test_a_shuffled_copy_has_its_edits_and_defaults_in_order_over_several_batches(fs, to):
    count = 90
    rows = [
        {"id": n, "note": f"n{n}" if n % 4 else None, "data": noise(500_000, n)}
        for n in range(count)
    ]
    source = write_shards(fs, [pa.Table.from_pylist(rows[:50]), pa.Table.from_pylist(rows[50:])])
    order = [int(name) for name in fs.run("query", source, "@shuffle=1").stdout.split()]
    assert sorted(order) == list(range(count)) != order
    table = fs.dir / "notes.csv"
    table.write_text("sample,note\n00000007,new\n")
    edits = ["--update", table, "--default", "note=none", "--to", to, "--shards", 1]
    fs.run("copy", source, "new", "--steps", "@shuffle=1", *edits)
    rows[7]["note"] = "new"
    assert fs.samples("new") == [{**rows[n], "note": rows[n]["note"] or "none"} for n in order]
