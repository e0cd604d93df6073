"""Input past a limit is refused with its cause, within 1 GiB of memory and 10 s of CPU."""

import errno
import json
import os
import struct

import numpy as np
import pytest
from support.data import image_files, rejections, sample_files, write_tree
from support.machine import fails_with
from support.program import is_sanitized
from support.shard import edit_header, overwrite, read_header, sql, write_header

pytestmark = pytest.mark.tools("prlimit")


@pytest.fixture
def capped():
    """CPU time, unlike a clock, does not depend on load. Sanitizers need far more of both."""
    return {"prefix": [] if is_sanitized() else ["prlimit", f"--data={1 << 30}", "--cpu=10"]}


def int_columns(count):
    return {f"c{i}": {"type": "int32"} for i in range(count)}


def set_columns(shard, columns):
    edit_header(shard, schema=[{"desc": "", "schema": columns, "blob_fields": []}])


def claim_length(shard, length):
    overwrite(shard, 0, struct.pack("<Q", length))
    overwrite(shard, length + 8, b"}")


HEADERS = {
    "length": (lambda s: claim_length(s, 4 << 30), "128"),
    "header size": (lambda s: edit_header(s, header_size=(128 << 20) + 4), "header_size"),
    "page size": (lambda s: edit_header(s, page_size=(256 << 20) + 4), "page_size"),
    "depth": (lambda s: write_header(s, '{"page":' + "[" * 1_000_000), "64"),
    "values": (lambda s: write_header(s, '{"page":[' + "0," * 4_000_001 + "0]}"), "4000000"),
    "columns": (lambda s: set_columns(s, int_columns(20_001)), "20000"),
    "column name": (lambda s: set_columns(s, {"c" * 241: {"type": "int32"}}), "240"),
    "dimensions": (lambda s: set_columns(s, {"c": {"type": "int32", "shape": [1] * 33}}), "32"),
    "elements": (lambda s: set_columns(s, {"c": {"type": "int32", "shape": [2**31] * 3}}), "shape"),
    "shards": (lambda s: edit_header(s, shard_addresses=[s.name] * 1001), "1000"),
}


@pytest.mark.parametrize("limit", HEADERS)
def test_a_header_past_a_limit(fs, photos, capped, limit):
    change, word = HEADERS[limit]
    change(photos)
    line = fs.mount_error(photos, **capped)
    assert line.startswith(f"shardfs: {photos}: ") and len(line) < 1000
    assert word in line.replace(str(photos), "").replace(",", "")


def test_an_index_whose_query_never_ends(fs, photos, capped):
    columns = [row[1] for row in sql(photos, "PRAGMA table_info(INDEXES)")]
    sql(photos, "DROP TABLE INDEXES")
    sql(
        photos,
        "CREATE VIEW INDEXES AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) "
        f"SELECT {', '.join(f'i AS {column}' for column in columns)} FROM n",
    )
    assert fs.json("check", photos, code=1, **capped)["problem_count"] == 1
    assert len(os.listdir(fs.mount(photos, **capped) / "by/label/1")) == 4


def test_a_packed_array_that_claims_billions_of_elements(fs, capped):
    schema = {"columns": {"ids": {"type": "int64", "shape": [-1]}}}
    stored = read_header(packed := fs.pack(sample_files([{"ids": np.arange(9)}], schema)))
    (page,) = [page for page in stored["page"] if page["page_type"] == "BLOB_DATA"]
    overwrite(
        packed, stored["header_size"] + page["page_id"] * stored["page_size"] + 8, b"\xff" * 4
    )
    with fails_with(errno.EIO):
        (fs.mount(packed, **capped) / "samples/00000000/ids.npy").read_bytes()
    assert "ids" in fs.json("check", packed, code=1, **capped)["problems"][0]


def test_a_huge_journal(fs, photos, capped):
    journal = write_tree(photos.parent, {"j": "{"}) / "j"
    os.truncate(journal, 8 << 30)
    journal.rename(f"{photos}.shardfs-journal")
    line = fs.error("info", photos, **capped)
    assert ".shardfs-journal" in line and "memory" not in line


def test_more_files_than_a_union_may_have(fs, capped):
    packed = fs.pack(image_files(each=1), "--header-size", "16K", "--page-size", "32K")
    folder = fs.fresh("union")
    for i in range(4097):
        os.link(packed, folder / f"part{i}")
    assert "4096" in fs.mount_error(folder, **capped).replace(",", "")


@pytest.mark.parametrize(
    "name",
    ["cat/huge.bin", "@samples/s/a.npy", "@samples/s/a.txt", "@tables/t.csv", "metadata.csv"],
)
def test_a_huge_file_is_left_out_without_being_loaded(fs, capped, name):
    source = write_tree(fs.fresh("source"), {name: "file_name,b"})
    os.truncate(source / name, 8 << 30)
    report = fs.json("pack", source, fs.fresh("set") / "x", code=3, **capped)
    ((file, reason),) = rejections(report).items()
    assert name.startswith(file) and "memory" not in reason


@pytest.mark.parametrize(
    ("schema", "word"),
    [("[" * 1_000_000, "64"), (json.dumps({"columns": int_columns(20_001)}), "20000")],
    ids=["depth", "columns"],
)
def test_a_staged_schema_past_a_limit(fs, capped, schema, word):
    source = write_tree(fs.fresh("source"), {"@schema.json": schema, "@samples/s/c0.txt": "1"})
    result = fs.run("pack", source, fs.fresh("set") / "x", code=None, **capped)
    output = (result.stdout + result.stderr).replace(str(fs.dir), "").replace(",", "")
    assert result.returncode in (1, 3) and "@schema.json" in output and word in output


def test_steps_in_a_path(fs, photos, capped):
    mount = fs.mount(photos, **capped)
    assert len(os.listdir(mount / ("@head=5/" * 32) / "samples")) == 5
    with fails_with(errno.ENOENT):
        os.listdir(mount / ("@head=5/" * 33))
    assert "32" in fs.error("query", photos, "@head=5/" * 33, **capped).replace(str(fs.dir), "")


def test_a_deep_tree_commits(fs, capped):
    files = {"d/" * 500 + "f": b"deep"}
    mount = fs.create(**capped)
    for depth in range(1, 501):
        (mount.staging / ("d/" * depth)).mkdir()
    write_tree(mount.staging, files)
    mount.unmount()
    assert fs.files(mount.set) == files
