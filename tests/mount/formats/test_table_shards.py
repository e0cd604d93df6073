"""JSON Lines, CSV, TSV and LibSVM files as the shards of a set."""

import bz2
import gzip
import json
import lzma
import math
import random
import subprocess

import numpy as np
import pytest
from support.data import noise
from support.memory import bytes_read
from support.mount import read_samples
from support.servers import S3Server, WebServer, reach_only_loopback, use_s3
from support.streams import put, tar_bytes

ROWS = [{"id": i, "text": f'line\n"{i}" é', "score": i / 4} for i in range(50)]
needs_zstd = pytest.mark.tools("zstd")


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def zstd(content):
    return subprocess.run(["zstd", "-1"], input=content, capture_output=True, check=True).stdout


def zstd_in_frames(content):
    skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab"
    return skippable + zstd(content[:100]) + zstd(content[100:]) + skippable


def plain(samples):
    return [
        {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in row}
        for row in map(dict.items, samples)
    ]


def read(fs, *sets, options="ro"):
    with fs.mount(*sets, options=options) as mount:
        columns = json.loads((mount / "schema.json").read_text())["columns"]
        return columns, plain(read_samples(mount.path))


@pytest.mark.parametrize(
    "suffix, compress",
    [
        (".jsonl", bytes),
        (".json.gz", gzip.compress),
        (".ndjson.xz", lzma.compress),
        (".jsonl.bz2", bz2.compress),
        pytest.param(".jsonl.zst", zstd, marks=needs_zstd),
        pytest.param(".jsonl.zst", zstd_in_frames, marks=needs_zstd),
    ],
)
def test_mount_and_pack_take_any_compression(fs, suffix, compress):
    table = put(fs, "rows" + suffix, compress(jsonl(ROWS)))
    fs.run("pack", table, "packed")
    assert fs.samples(table) == fs.samples("packed") == ROWS


@pytest.mark.parametrize(
    "name, content, settings",
    [
        ("a.csv", b'\xef\xbb\xbfid,Unit price,t\r\n1,0.5,"x\r\n""y"""\r\n\r\n2,3,NA', {}),
        ("a.csv", b"Sales\nid;x;y\n1;1.234,5;a\n2;0,5;1,5\n", {"categorical": "y"}),
        ("a.csv", "id,t\n1,猫\n2,犬\n".encode("utf-16"), {}),
        ("a.csv", b"n,t\n1,caf\xe9\n", {"encoding": "windows-1252", "label": "n"}),
        ("a.csv", b"k,n,x\na,1,0\nb,2,0\nTotal,3,0\n", {"odd_rows": "skip", "ignore": "x"}),
        ("a.csv", b"sample,t\n00000001,'=1+1\n00000002,'x\n", {}),
        ("a.tsv.gz", gzip.compress(b'n\tt\n1\t"Jaws" is great\n2\tno\n', mtime=0), {}),
        ("a.tsv", b"1\t2.5\n0\t3\n", {}),
        ("a.csv", b"AB   1 x\nCDE  2 y\n", {"separator": "spaces", "header": "no"}),
        ("a.json", b'[{"a": [[1, 2]], "b": {"c": true}},\n {"b": "]", "a": [[3, 4], [5, 6]]}]', {}),
        ("a.jsonl", b'{"a": 1}\r\n\r\n{"a": 2, "b": 7}', {"default": "b=5"}),
        ("a.libsvm", b"# x\n1 qid:4 1:0.5 7:2\n0 qid:4 3:1 # y\n", {}),
    ],
)
def test_a_mount_has_the_types_and_values_that_pack_stores(fs, name, content, settings):
    table = put(fs, name, content)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    fs.run("pack", table, "packed", *flags)
    options = ",".join(["ro", *(f"{key}={value}" for key, value in settings.items())])
    # The second mount has only what the first left in the cache.
    assert (
        read(fs, table, options=options) == read(fs, "packed") == read(fs, table, options=options)
    )


def test_side_files_are_columns_and_queries_stay_apart(fs):
    for name in "ab":
        put(fs, f"set/{name}.tsv", b"1\t2\n0\t3\n1\t4\n")
        put(fs, f"set/{name}.tsv.query", b"2\n1\n")
    put(fs, "set/a.tsv.weight", b"0.5\n1\n2\n")
    samples = fs.samples("set")
    assert [sample["group"] for sample in samples] == [0, 0, 1, 2, 2, 3]
    assert [sample.get("weight") for sample in samples] == [0.5, 1, 2, None, None, None]
    put(fs, "set/a.tsv.weight", b"0.5\n")
    assert "a.tsv.weight covers" in fs.error("info", "set/a.tsv")


def test_null_is_absent_and_changes_no_type(fs):
    big = 2**62 + 1
    rows = [
        {"n": big, "x": math.nan, "t": "", "v": [1, 2], "none": None},
        {"n": None, "x": -math.inf, "t": None, "v": None},
    ]
    columns, (first, second) = read(fs, put(fs, "a.jsonl", jsonl(rows)))
    assert columns["n"]["type"] == "int64" and math.isnan(first.pop("x"))
    assert (first, second) == ({"n": big, "t": "", "v": [1, 2]}, {"x": -math.inf})
    samples = fs.samples(put(fs, "b.csv", f"n,t\n{big},\n,NA\nNA,x\n".encode()))
    assert samples == [{"n": big, "t": ""}, {"t": "NA"}, {"t": "x"}]


def test_late_fields_and_changing_types_are_widened_or_refused(fs):
    put(fs, "set/part-0.jsonl", jsonl([{"n": 1, "wide": 2**60 + 1, "a b": "x", "v": [1]}]))
    put(fs, "set/part-1.jsonl", b"")
    late = {"a-b": "y", "n": 0.5, "wide": 0.5, "v": [2.5, 3], "late": True}
    put(fs, "set/part-2.jsonl", jsonl([late]))
    assert read(fs, "set")[1] == [
        {"n": 1.0, "wide": str(2**60 + 1), "a_b": "x", "v": [1.0]},
        {"n": 0.5, "wide": "0.5", "a_b_2": "y", "v": [2.5, 3.0], "late": "true"},
    ]
    put(fs, "set/part-3.jsonl", jsonl([{"n": 2}, {"n": "unknown"}]))
    assert "part-3.jsonl: line 2, column n: 'unknown'" in fs.error("info", "set")
    _, samples = read(fs, "set", options="categorical=n")
    assert [sample["n"] for sample in samples] == ["1", "0.5", "2", "unknown"]


@pytest.mark.parametrize("odd", [[[1.5, 2], [3]], {"counts": "a1", "size": [2, 2]}, [[]]])
def test_a_few_ragged_lists_among_regular_ones_make_json_text(fs, odd):
    values = [[[1.5, 2]], [[3, 4]], odd]
    put(fs, "set/part-0.jsonl", jsonl({"polygon": value} for value in values[:2]))
    put(fs, "set/part-1.jsonl", jsonl([{"polygon": odd}]))
    fs.run("pack", put(fs, "a.jsonl", jsonl({"polygon": value} for value in values)), "packed")
    for name in ("set", "packed"):
        assert [json.loads(sample["polygon"]) for sample in fs.samples(name)] == values
    put(fs, "set/part-2.jsonl", jsonl([{"polygon": "unknown"}]))
    assert "--categorical polygon" in fs.error("info", "set")


def test_rows_keep_their_order_and_lines_across_parts(fs):
    rows = [{"id": i, "text": "x" * 300} for i in range(6000)]
    rows[5000]["late"] = 1
    with fs.mount(put(fs, "a.jsonl", jsonl(rows))) as mount:
        assert list(map(json.loads, (mount / "tables/data.jsonl").open())) == [
            {"late": None, **row} for row in rows
        ]
    broken = jsonl(rows[:4000]) + b"{oops}\n" + jsonl(rows) + b"[]\n"
    assert "b.jsonl: line 4001: not valid JSON" in fs.error("info", put(fs, "b.jsonl", broken))


@pytest.mark.parametrize("lone", ["\ud83d", "\udc00"])
def test_a_lone_surrogate_names_its_row_and_the_rest_is_read(fs, lone):
    table = put(fs, "a.jsonl", jsonl([{"t": "😀"}, {"t": f"😀{lone}\\ud83d"}, {"t": "z"}]))
    for done in (fs.run("info", table), fs.run("pack", table, "packed")):
        assert "lone surrogate" in done.stdout + done.stderr
        assert "line 2" in done.stdout + done.stderr
    wanted = [{"t": "😀"}, {"t": "😀\ufffd\\ud83d"}, {"t": "z"}]
    assert fs.samples(table) == fs.samples("packed") == wanted


@pytest.mark.parametrize(
    "line, cause",
    [
        (b'{"a": 1} {"a": 2}', "text follows"),
        (b'{\n  "a": 1\n}', "`jq -c . FILE` puts each on one"),
        (b'{"a": "1"}', "'1' is a string, but the column also has 1 number"),
        (b'{"a": 01}', "'01' is no value"),
        (b'{"a": [1, 02, 3]}', "'02' is no value"),
        (b'{"a": [1, 2,]}', "not valid JSON"),
        (b'{"a": [1, 2}', "not valid JSON"),
        (b'{"a": [1, tru]}', "'tru' is no value"),
        (b'{"a": 1, "a": 2}', "'a' appears twice"),
        (b'{"a": "caf\xe9"}', "not UTF-8"),
        (b'{"a": ' + b"[" * 100 + b"]" * 100 + b"}", "nested past the limit"),
    ],
)
def test_a_bad_row_is_named(fs, line, cause):
    message = fs.error("info", put(fs, "a.jsonl", b'{"a": 0}\n' + line + b"\n"))
    assert "a.jsonl: line 2" in message and cause in message


def test_a_shard_that_is_cut_short_is_refused_or_salvaged(fs):
    rows = [{"id": i, "text": noise(200, i).hex()} for i in range(2000)]
    for name, content in [("a.jsonl", jsonl(rows)), ("b.jsonl.gz", gzip.compress(jsonl(rows)))]:
        cut = put(fs, name, content[:-1000])
        assert f"{name}: cut short" in fs.error("info", cut)
        with fs.mount(cut, options="salvage") as mount:
            saved = list(map(json.loads, (mount / "tables/data.jsonl").open()))
        assert len(saved) > 1900 and saved == rows[: len(saved)]


def test_one_table_in_two_forms_is_not_read_twice(fs):
    put(fs, "set/rows.jsonl", jsonl(ROWS))
    put(fs, "set/rows.jsonl.gz", gzip.compress(jsonl(ROWS)))
    assert "may hold the same rows as rows.jsonl" in fs.error("info", "set")


def test_a_small_array_of_objects_is_rows_unless_it_lies_beside_other_data(fs):
    put(fs, "set/README.md", b"# Instructions\n")
    put(fs, "set/alpaca_data.json", json.dumps(ROWS[:2], indent=4).encode())
    assert fs.samples("set") == ROWS[:2]
    put(fs, "set/more.jsonl", jsonl(ROWS[2:4]))
    assert fs.samples("set") == ROWS[:4]
    put(fs, "tars/sizes.json", b'[{"url": "0.tar", "nsamples": 1}]')
    put(fs, "tars/0.tar", tar_bytes({"a.bin": b"x"}))
    assert fs.json("info", "tars")["samples"] == 1


def test_unlike_tables_of_a_folder_are_one_set_only_if_they_are_named(fs):
    put(fs, "set/train.csv", b"id,x,y\n1,2,3\n")
    put(fs, "set/test.csv", b"id,x\n4,5\n")
    assert fs.json("info", "set")["samples"] == 2
    put(fs, "set/answers.csv", b"id,y\n4,0\n")
    assert "another table than" in fs.error("info", "set")
    with fs.mount("set/test.csv", "set/answers.csv") as mount:
        assert fs.json("info", mount.path)["samples"] == 2
    put(fs, "json/arxiv.jsonl", jsonl([{"text": "a", "doi": "b"}]))
    put(fs, "json/web.jsonl", jsonl([{"text": "c", "url": "d"}]))
    assert fs.json("info", "json")["samples"] == 2
    put(fs, "json/users.jsonl", jsonl([{"name": "e", "age": 1}]))
    assert "users.jsonl" in fs.error("info", "json")


def test_lists_of_tokens_are_read_however_they_are_spelled(fs):
    draw = random.Random(5)
    odd = [0, -1, 10**9 - 1, 10**9, 2**31, 2**53 + 1, -(2**63)]
    lists = [
        [draw.choice(odd) if draw.random() < 0.1 else draw.randrange(50_000) for _ in range(n)]
        for n in (draw.randrange(1, 12) for _ in range(200))
    ]
    commas = [",", ", ", ", ", " ,", ",  "]
    lines = (f'{{"ids": [{draw.choice(commas).join(map(str, ids))}], "n": 1}}\n' for ids in lists)
    fs.run("copy", put(fs, "a.jsonl", "".join(lines).encode()), "tokens", "--to", "tfrecord")
    with fs.mount("tokens", options="ro") as mount:
        rows = (mount / "tables/data.jsonl").read_text().splitlines()
    assert [json.loads(row)["ids"] for row in rows] == lists


def test_from_a_web_server(fs):
    reach_only_loopback(fs)
    with WebServer(fs.dir / "server") as server:
        (server.root / "a.jsonl.gz").write_bytes(gzip.compress(jsonl(ROWS)))
        (server.root / "b.csv").write_bytes(b"id,text\n50,x\n")
        samples = fs.samples(f"{server.url}/a.jsonl.gz", f"{server.url}/b.csv")
    assert samples == [*ROWS, {"id": 50, "text": "x"}]


def test_from_a_bucket(fs):
    with S3Server(fs.dir / "server") as server:
        use_s3(fs, server.url)
        bucket = server.bucket()
        bucket.put("set/part-0.jsonl.gz", gzip.compress(jsonl(ROWS[:20])))
        bucket.put("set/part-1.jsonl.gz", gzip.compress(jsonl(ROWS[20:])))
        bucket.put("b.csv", b"id\n1\n")
        assert fs.samples(bucket / "set/") == ROWS
        assert fs.samples(bucket / "b.csv") == [{"id": 1}]


def test_a_table_of_any_name_opens_when_it_is_named(fs):
    assert fs.samples(put(fs, "iris.data", b"5,a\n6,b\n"))[1] == {"label": 6, "column_1": "b"}
    assert fs.samples(put(fs, "rows.txt.gz", gzip.compress(jsonl(ROWS)))) == ROWS
    assert fs.json("info", put(fs, "a9a", b"1 3:1\n-1 2:1\n"))["samples"] == 2
    words = put(fs, "words.txt", b"word\nfoo\nbar\n")
    assert "not of any format" in fs.error("info", words)
    assert read(fs, words, options="format=tsv")[1] == [{"word": "foo"}, {"word": "bar"}]


@pytest.mark.parametrize("kind", [pytest.param("jsonl.zst", marks=needs_zstd), "tgz"])
def test_a_later_mount_neither_scans_nor_decodes_again(fs, kind):
    texts = [noise(20_000, i).hex() for i in range(300)]
    if kind == "tgz":
        files = {f"{i:03}.text": text.encode() + b"\n" for i, text in enumerate(texts)}
        shard = put(fs, "a.tgz", gzip.compress(tar_bytes(files), 1))
    else:
        shard = put(fs, "a.jsonl.zst", zstd(jsonl({"text": text} for text in texts)))
    fs.run("info", shard)
    assert not list(fs.cache.rglob("decoded-*"))

    def read_some(samples):
        with fs.mount(shard, options="prefetch=0") as mount:
            for i in samples:
                name = f"files/{i:03}.text" if kind == "tgz" else f"samples/{i:08}/text.txt"
                assert (mount / name).read_text() == texts[i] + "\n"
            return bytes_read(mount)

    read_some([299])
    assert read_some([299, 280, 150]) < 2_000_000
    for page in fs.cache.rglob("decoded-*"):
        page.write_bytes(page.read_bytes()[:5000] + bytes(page.stat().st_size - 5000))
    read_some(random.Random(1).sample(range(300), 5))


@needs_zstd
def test_what_is_decoded_stays_within_the_bound_of_the_cache(fs):
    texts = [noise(20_000, i).hex() for i in range(300)]
    shard = put(fs, "a.jsonl.zst", zstd(jsonl({"text": text} for text in texts)))
    for _ in range(2):
        with fs.mount(shard, options="prefetch=0,disk_cache=4M") as mount:
            for i in (299, 7, 150, 298):
                assert (mount / f"samples/{i:08}/text.txt").read_text() == texts[i] + "\n"
        kept = [path.stat().st_blocks * 512 for path in fs.cache.rglob("*") if path.is_file()]
        assert list(fs.cache.rglob("decoded-*")) and sum(kept) <= 4 << 20


def test_real_files_give_the_values_of_python(fs, shared_data):
    for path in sorted((shared_data / "jsonl").iterdir()):
        content = path.read_bytes()
        if path.suffix == ".zst":
            content = subprocess.run(["zstd", "-d"], input=content, capture_output=True).stdout
        rows = [json.loads(line) for line in content.splitlines()]
        with fs.mount(path) as mount:
            shown = list(map(json.loads, (mount / "tables/data.jsonl").open()))
        assert len(shown) == len(rows) > 0
        for row, ours in zip(rows, shown, strict=True):
            for key, value in row.items():
                is_json_text = isinstance(ours[key], str) and not isinstance(value, str)
                assert (json.loads(ours[key]) if is_json_text else ours[key]) == value


def test_lz4_may_start_with_a_skippable_frame(fs):
    rows = b'{"x": 1}\n{"x": 2}\n'
    # One frame without checksums, whose one block is stored as it is.
    frame = b"\x04\x22\x4d\x18\x60\x40\x82" + bytes([len(rows), 0, 0, 0x80]) + rows + bytes(4)
    path = fs.dir / "rows.jsonl.lz4"
    path.write_bytes(b"\x50\x2a\x4d\x18\x02\0\0\0ab" + frame)
    assert fs.samples(path) == [{"x": 1}, {"x": 2}]
