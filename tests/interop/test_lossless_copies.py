"""A copy equals its source for the format's own reader: pyarrow, `datasets`, `json` or `tar`."""

import gzip
import json
import re
from decimal import Decimal

import datasets
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support.arrow_tables import write_ipc
from support.data import png
from support.random_tables import plain_values, random_table

CHATS = [
    {"id": 1, "messages": [{"role": "user", "content": 'a "b"\n'}], "meta": {"ok": True}},
    {"id": 2, "messages": [], "meta": None},
    {"id": 3, "messages": [{"role": "tool", "content": None}], "meta": {"ok": None}},
]


def copied(fs, *arguments, to="parquet"):
    target = fs.fresh("copy") / "new"
    fs.run("copy", *arguments, target, "--to", to)
    return target


def shards_of(folder):
    return sorted(folder.glob("data-*"))


def table_in(folder):
    return pa.concat_tables(pq.ParquetFile(shard).read() for shard in shards_of(folder))


def saved(fs, table, **options):
    path = fs.fresh("source") / "table.parquet"
    pq.write_table(table, path, **options)
    return path


def assert_same(copy, source, rows=None):
    assert copy.schema.names == source.schema.names
    for i, field in enumerate(source.schema):
        assert copy.schema.field(i) == field
        values = plain_values(source.column(i))
        expected = values if rows is None else [values[row] for row in rows]
        assert plain_values(copy.column(i)) == expected, field


def rows_chosen(fs, source, steps):
    return [int(name) for name in fs.run("query", source, steps).stdout.split()]


def read_arrow(path):
    is_file = path.read_bytes().startswith(b"ARROW1")
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(path).read_all()


def features_in(schema):
    return datasets.Features.from_arrow_schema(schema)


def load(fs, folder):
    return datasets.load_dataset(str(folder), cache_dir=str(fs.fresh("hf")))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_table_keeps_its_names_types_and_values(fs, seed):
    table = random_table(seed)
    source = saved(fs, table, row_group_size=5)
    expected = pq.ParquetFile(source).read()
    if seed % 2:
        source = source.with_suffix(".arrow")
        write_ipc(table, source)
    steps = f"@shuffle={seed}/@head=9"
    first = copied(fs, source, "--steps", steps)
    assert_same(table_in(first), expected, rows_chosen(fs, source, steps))

    assert (
        fs.json("info", first)["schema"]["columns"] == fs.json("info", source)["schema"]["columns"]
    )
    assert_same(table_in(copied(fs, first)), table_in(first))


def test_the_files_of_other_writers_are_copied_unchanged(fs, shared_data):
    endings = (".parquet", ".arrow", ".feather", ".stream")
    paths = [path for path in sorted(shared_data.rglob("*")) if path.suffix in endings]
    # Of the many parts that Spark wrote, one is enough.
    parts = [path for path in paths if "spark_split" in str(path)]
    paths = [path for path in paths if path not in parts[1:]]
    assert len(paths) > 20
    for path in paths:
        alone = fs.fresh("alone") / path.name
        alone.write_bytes(path.read_bytes())
        expected = pq.ParquetFile(alone).read() if path.suffix == ".parquet" else read_arrow(alone)
        copy = table_in(copied(fs, alone))
        # Parquet has dictionaries of strings only, and pyarrow reads the others as their values.
        fields = [
            field.with_type(field.type.value_type)
            if pa.types.is_dictionary(field.type) and field.type.value_type != pa.string()
            else field
            for field in expected.schema
        ]
        assert_same(copy, expected.cast(pa.schema(fields)))
        if b"huggingface" in (expected.schema.metadata or {}):
            assert features_in(copy.schema) == features_in(expected.schema), path


def test_extensions_and_rare_layouts_stay(fs):
    tensors = np.arange(48, dtype="int16").reshape(2, 2, 3, 4)
    turned = pa.fixed_shape_tensor(pa.int16(), [2, 3, 4], permutation=[2, 0, 1])
    plain = pa.FixedShapeTensorArray.from_numpy_ndarray(tensors)
    table = pa.table(
        {
            "tensor": plain,
            "turned": pa.ExtensionArray.from_storage(turned, plain.storage),
            "uuid": pa.array([b"0123456789abcdef", None], pa.uuid()),
            "json": pa.array(['{"a":\n 1}', '"b"'], pa.json_()),
            "view": pa.array([b"short", b"too long to lie in the view"], pa.binary_view()),
            "small": pa.array([Decimal("-1.5"), None], pa.decimal32(4, 1)),
        }
    )
    source = saved(fs, table)
    assert_same(table_in(copied(fs, source)), pq.read_table(source))
    lines = copied(fs, source, "--steps", "@columns=json", to="jsonl")
    assert shards_of(lines)[0].read_text() == '{"json":{"a":  1}}\n{"json":"b"}\n'


def test_views_and_categories_of_an_arrow_file_stay(fs):
    views = pa.array([[{"s": "long enough to lie apart"}], None, [None, {"s": "b"}]])
    table = pa.table(
        {
            "views": views.cast(pa.list_(pa.struct([("s", pa.string_view())]))),
            "runs": pa.array([[1], None, [2, 3]], pa.list_view(pa.int8())),
            "size": pa.DictionaryArray.from_arrays([2, 0, 2], ["s", "m", "l"], ordered=True),
        }
    )
    write_ipc(table, fs.dir / "table.arrow")
    copy = table_in(copied(fs, "table.arrow"))
    assert_same(copy, table)
    assert copy["size"].chunk(0).dictionary.to_pylist() == ["s", "m", "l"]


def test_pandas_finds_its_index_and_its_types(fs):
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None, 3], "Int8"),
            "size": pd.Categorical(["low", "high", "low"], ["low", "mid", "high"], ordered=True),
        },
        pd.Index(["a", "b", "c"], name="key"),
    )
    source = saved(fs, pa.Table.from_pandas(frame))
    copy = pd.read_parquet(copied(fs, source, "--steps", "@rows=1.."))
    pd.testing.assert_frame_equal(copy, frame[1:])


def test_the_features_and_splits_of_datasets_stay(fs):
    features = datasets.Features(
        {
            "my image": datasets.Image(),
            "raw": datasets.Value("binary"),
            "label": datasets.ClassLabel(names=["cat", "dog", "eel"]),
            "tags": datasets.List(datasets.ClassLabel(names=["O", "B"])),
            "box": {
                "xy": datasets.List(datasets.Value("float32"), length=2),
                "ok": datasets.Value("bool"),
            },
            "grid": datasets.Array2D((2, 2), "uint8"),
            "at": datasets.Value("timestamp[ms, tz=UTC]"),
        }
    )
    rows = [
        {
            "my image": {"bytes": png(i), "path": f"{i}.png"},
            "raw": png(i),
            "label": i % 2,
            "tags": [0, 1][:i],
            "box": {"xy": [0.5, i], "ok": i == 1},
            "grid": [[i, 1], [2, 255]],
            "at": i,
        }
        for i in range(3)
    ]
    source = fs.fresh("repo")
    for split, own in {"train": rows[:2], "validation": rows[2:]}.items():
        datasets.Dataset.from_list(own, features).to_parquet(source / f"{split}-00000.parquet")
    before, after = load(fs, source), load(fs, copied(fs, source))
    assert list(after) == list(before)
    for split, own in before.items():
        assert after[split].features == features
        assert_same(after[split].data.table, own.data.table)


def test_a_union_gets_types_that_hold_all_its_parts(fs):
    first = {
        "n": pa.array([-1], pa.int8()),
        "at": pa.array([1], pa.timestamp("ms", "UTC")),
        "meta": [{"a": None}],
        "turns": [[{"role": "user"}]],
        "only here": pa.array([True]),
    }
    second = {
        "n": pa.array([255, 0], pa.uint8()),
        "at": pa.array([1, 2], pa.timestamp("us", "UTC")),
        "meta": [{"a": "x"}, None],
        "turns": [[{"text": "hi"}], None],
    }
    parts = [pa.table(first), pa.table(second)]
    expected = pa.concat_tables(parts, promote_options="permissive")
    assert_same(table_in(copied(fs, *(saved(fs, part) for part in parts))), expected)


@pytest.fixture
def typed(fs):
    fields = [
        pa.field("id", pa.uint8(), False),
        ("at", pa.timestamp("ms", "UTC")),
        ("ok", pa.bool_()),
    ]
    columns = [[1, 2, 3], [0, 1, None], [True, None, False]]
    table = pa.table(columns, pa.schema(fields))
    for name in ("messages", "meta"):
        table = table.append_column(name, pa.array([row[name] for row in CHATS]))
    return saved(fs, table)


@pytest.mark.parametrize("through_a_fork", [False, True])
def test_an_update_changes_only_its_values(fs, typed, through_a_fork):
    turns = [{"role": "user", "content": "new"}]
    fix = {"sample": 1, "at": "1970-01-01 01:00:01.5+01:00", "ok": 0, "messages": turns}
    (fs.dir / "fix.jsonl").write_text(json.dumps(fix))
    if through_a_fork:
        fs.run("fork", typed, "fork.shardfs")
        fs.run("edit", "fork.shardfs", "--update", "fix.jsonl")
    copy = copied(fs, *(["fork.shardfs"] if through_a_fork else [typed, "--update", "fix.jsonl"]))
    source = pq.read_table(typed)
    rows = source.to_pylist()
    rows[1] |= {"at": 1500, "ok": False, "messages": turns}
    assert_same(table_in(copy), pa.Table.from_pylist(rows, source.schema))


def test_a_number_past_its_type_widens_it(fs, typed):
    (fs.dir / "fix.csv").write_text("sample,id\n1,300\n")
    column = table_in(copied(fs, typed, "--update", "fix.csv"))["id"]
    assert (column.type, column.to_pylist()) == (pa.int32(), [1, 300, 3])


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("at", "1970-01-01T00:00:00", "is no time such as"),
        ("at", "1970-01-01T00:00:00.0001Z", "is no time such as"),
        ("at", "1970-02-30T00:00:00Z", "is no time such as"),
        ("messages", "hello", "is not JSON"),
        ("messages", '[{"weight":1}]', "no key 'weight'"),
        ("messages", '[{"role":1}]', "is no string"),
    ],
)
def test_text_that_its_type_cannot_hold_is_refused(fs, typed, column, text, cause):
    (fs.dir / "fix.jsonl").write_text(json.dumps({"sample": 1, column: text}))
    arguments = ["copy", typed, "new", "--to", "parquet", "--update", "fix.jsonl"]
    assert re.search(f"sample 00000001: {column}: .*{cause}.*--flat", fs.error(*arguments))
    assert not (fs.dir / "new").exists()
    fs.run(*arguments, "--flat")
    assert table_in(fs.dir / "new")[column][1].as_py() == text


def test_steps_choose_and_rename_fields(fs, typed):
    copy = table_in(copied(fs, typed, "--steps", "@rename=ok:good/@columns=good,meta_ok"))
    source = pq.read_table(typed).select(["ok", "meta"])
    assert_same(copy, source.rename_columns(["good", "meta"]))


def test_a_renamed_image_keeps_its_path(fs):
    rows = [{"img": {"bytes": png(0), "path": "a.png"}}]
    source = fs.fresh("repo") / "a.parquet"
    datasets.Dataset.from_list(rows, datasets.Features(img=datasets.Image())).to_parquet(source)
    copy = copied(fs, source, "--steps", "@rename=img:image")
    assert table_in(copy).to_pylist() == [{"image": rows[0]["img"]}]
    assert load(fs, copy)["train"].features == {"image": datasets.Image()}
    assert (fs.mount(source) / "@rename=img:image/files/a.png").read_bytes() == png(0)


def test_parquet_and_json_lines_keep_nested_values_between_them(fs):
    rows = [
        chat | {"ok": chat["id"] == 1, "ids": [[1], [], None][chat["id"] - 1]} for chat in CHATS
    ]
    source = saved(fs, pa.Table.from_pylist(rows))
    lines = copied(fs, source, to="jsonl")
    assert [json.loads(line) for line in shards_of(lines)[0].open()] == rows
    assert load(fs, lines)["train"].to_list() == rows
    assert_same(table_in(copied(fs, lines)), pq.read_table(source))


def test_json_of_no_one_type_is_marked_as_json(fs):
    values = ["text", [{"type": "image"}], {"n": 2**70}, {}]
    (fs.dir / "a.jsonl").write_text("".join(json.dumps({"content": v}) + "\n" for v in values))
    copy = copied(fs, "a.jsonl")
    column = table_in(copy)["content"]
    assert column.type == pa.json_()
    assert [json.loads(text) for text in column.to_pylist()] == values
    back = shards_of(copied(fs, copy, to="jsonl"))[0]
    assert [json.loads(line)["content"] for line in back.open()] == values


def test_packed_json_is_typed_and_takes_more(fs):
    for name, rows in {"a.jsonl": CHATS, "b.jsonl": CHATS[::-1]}.items():
        (fs.dir / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    fs.run("pack", "a.jsonl", "new", "--to", "parquet")
    fs.run("pack", "b.jsonl", "new", "--append")
    assert table_in(fs.dir / "new").to_pylist() == CHATS + CHATS[::-1]


def test_csv_has_the_source_s_names_and_json_for_what_is_nested(fs):
    texts = ["1.50", "", 'a,"b"\n']
    rows = [{"my text": text, "ok": bool(text), "meta": {"xy": [1, 2]}} for text in texts]
    copy = copied(fs, saved(fs, pa.Table.from_pylist(rows)), to="csv")
    options = pyarrow.csv.ParseOptions(newlines_in_values=True)
    read = pyarrow.csv.read_csv(shards_of(copy)[0], parse_options=options).to_pylist()
    assert [row | {"meta": json.loads(row["meta"])} for row in read] == rows
    assert [sample["my_text"] for sample in fs.samples(copy)] == texts


@pytest.mark.parametrize("name", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_parquet_is_compressed_as_asked(fs, typed, name):
    shard = pq.ParquetFile(shards_of(copied(fs, typed, "--compression", name))[0])
    stored = shard.metadata.row_group(0).column(0).compression
    assert stored == {"none": "UNCOMPRESSED"}.get(name, name.upper())
    assert_same(shard.read(), pq.read_table(typed))


def test_row_groups_from_several_threads_are_one_file(fs):
    table = pa.table({"id": range(5000), "text": [f"{i:05}" * 2000 for i in range(5000)]})
    (shard,) = shards_of(copied(fs, saved(fs, table)))
    read = pq.ParquetFile(shard, page_checksum_verification=True)
    assert read.num_row_groups == 3 and read.read() == table
    last = duckdb.sql(f"select text from '{shard}' where id = 4999").fetchall()
    assert last == [("04999" * 2000,)]
    assert (fs.mount(shard).path / "samples/00004321/text.txt").read_text() == "04321" * 2000 + "\n"


@pytest.mark.parametrize("name", ["gzip", "zstd"])
def test_datasets_loads_compressed_json_lines(fs, name):
    (fs.dir / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, CHATS)).encode()))
    copy = copied(fs, "a.jsonl.gz", "--compression", name, to="jsonl")
    assert load(fs, copy)["train"].to_list() == CHATS
