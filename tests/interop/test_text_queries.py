"""Steps and tables on a corpus in Parquet give what DuckDB gives, and read only what they need."""

import io
import json
import random

import duckdb
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.streams import put, tar_bytes

ROWS = 6000
GROUP = 500
WORDS = ["abc", "ab", "colour", "color", "é", "日本", '"', "\\", "\n", "\t", "\0", "x" * 17, "zz"]


def documents():
    """Texts that repeat, are each other's starts, and share starts longer than a sort key."""
    rng = random.Random(1)
    starts = ["", "", "You are a helpful assistant. " * 9, "You are a helpful assistant. " * 5]
    texts = []
    for _ in range(ROWS):
        text = rng.choice(starts) + " ".join(rng.choices(WORDS, k=rng.randrange(120)))
        if texts and rng.random() < 0.2:
            text = rng.choice(texts)[: rng.choice([None, None, 3, 8, 128, 200])]
        texts.append(text)
    return [None if rng.random() < 0.02 else text for text in texts]


def corpus_table():
    rng = random.Random(2)
    texts = documents()
    metas = [
        {"src": rng.choice(["web", "book"]), "q": {"n": rng.randrange(9), "p": rng.random()}}
        for _ in range(ROWS)
    ]
    return pa.table(
        {
            "id": range(-ROWS // 2, ROWS // 2),
            "lang": [("de", "en", "en-GB", "é")[row * 4 // ROWS] for row in range(ROWS)],
            "score": pa.array(
                [rng.choice([None, float("nan"), *[row / ROWS] * 8]) for row in range(ROWS)],
                pa.float32(),
            ),
            "text": texts,
            "other": [text if rng.random() < 0.5 else (text or "") + "." for text in texts],
            "meta": [json.dumps(meta) if rng.random() < 0.9 else None for meta in metas],
            "tokens": [list(range(rng.randrange(1, 5))) for _ in range(ROWS)],
        }
    )


@pytest.fixture(scope="module")
def table():
    return corpus_table()


@pytest.fixture(scope="module")
def corpus(module_fs, table):
    folder = module_fs.fresh("corpus")
    for part in range(2):
        rows = table.slice(part * ROWS // 2, ROWS // 2)
        pq.write_table(rows, folder / f"{part}.parquet", row_group_size=GROUP, compression="zstd")
    return folder


def selected(fs, source, steps):
    return [int(name) for name in fs.json("query", source, steps)]


def in_duckdb(table, clause):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register("t", table.append_column("n", pa.array(range(ROWS))))
        return [n for (n,) in database.execute(f"SELECT n FROM t {clause}").fetchall()]


FIRST_OF_TEXT = "text IS NOT NULL QUALIFY row_number() OVER (PARTITION BY text ORDER BY n)"
QUERIES = {
    "lang=en/score=0.3..": "WHERE lang = 'en' AND score >= 0.3::FLOAT AND NOT isnan(score)",
    "lang=en*,é": "WHERE lang != 'de'",
    "lang!=de,e": "WHERE lang != 'de'",
    "id=-2501..-2500,499,2999..": "WHERE id IN (-2501, -2500, 499, 2999)",
    "id!=-2500..2000": "WHERE id NOT BETWEEN -2500 AND 2000",
    "score=nan": "WHERE isnan(score)",
    "score!=..0.5": "WHERE score IS NULL OR score > 0.5",
    "text=*abc%20zz*日本": "WHERE text LIKE '%abc zz%日本'",
    "text!=*colour*": "WHERE text IS NULL OR text NOT LIKE '%colour%'",
    "@rows=2900..3100/text=*é%20é*": "WHERE n BETWEEN 2900 AND 3100 AND text LIKE '%é é%'",
    r"@grep=text:(?i)^COLOU?R\s+.{2}\s": r"WHERE regexp_matches(text, '(?i)^COLOU?R\s+.{2}\s')",
    "@per=text:1": f"WHERE {FIRST_OF_TEXT} = 1",
    "@per=text.hash:1/text=*": f"WHERE {FIRST_OF_TEXT} = 1",
    "@part=1of9/@beyond=text:1": f"WHERE n % 9 = 1 AND {FIRST_OF_TEXT} > 1",
    "@same=text,other": "WHERE text = other",
    "@differ=text,other": "WHERE text != other",
    "text.size=..200/tokens.size=2": "WHERE strlen(text) <= 200 AND len(tokens) = 2",
    "meta.src!=web": "WHERE meta IS NULL OR (meta ->> 'src') != 'web'",
    "meta.q.n=2..4": "WHERE (meta ->> '$.q.n')::INT IN (2, 3, 4)",
    "sample.shard=1.parquet/sample.name=..3010": "WHERE n BETWEEN 3000 AND 3010",
}
ORDERS = {
    "@sort=text": "ORDER BY text NULLS LAST, n",
    "lang=en/@sort=-text": "WHERE lang = 'en' ORDER BY text DESC NULLS LAST, n",
    "@sort=meta.q.p": "ORDER BY (meta ->> '$.q.p')::DOUBLE NULLS LAST, n",
    "@sort=-id/@head=300/@sort=lang": "WHERE n >= 5700 ORDER BY lang, n DESC",
    "@sort=-id/text=*zz": "WHERE text LIKE '%zz' ORDER BY n DESC",
}


@pytest.mark.parametrize("steps", [*QUERIES, *ORDERS])
def test_steps_select_what_duckdb_does(module_fs, corpus, table, steps):
    clause = ORDERS.get(steps) or QUERIES[steps]
    wanted = in_duckdb(table, clause if steps in ORDERS else f"{clause} ORDER BY n")
    assert 0 < len(wanted) <= ROWS
    assert selected(module_fs, corpus, steps) == wanted


@pytest.mark.parametrize("writer", ["pyarrow", "duckdb"])
def test_statistics_rule_out_no_value_of_any_type(fs, writer):
    rng = random.Random(4)
    pools = {
        "int8": [-128, -1, 0, 127],
        "uint8": [0, 1, 128, 255],
        "uint32": [0, 1, 2**31, 2**32 - 1],
        "int64": [-(2**63), 2**53, 2**53 + 1, 2**63 - 1],
        "bool": [False, False, True, True],
        "float32": [float("-inf"), -0.0, 0.5, float("nan")],
        "float64": [float("nan"), -1.5, 0.0, float("inf")],
        "string": ["z", "é", "é" * 200, "\U0010ffff" * 70],
    }
    # Each group has two neighbours of the pool.
    group = 2048
    picks = [(row // group + rng.randrange(2)) % 4 for row in range(4 * group)]
    rows = pa.table({f"c_{t}": pa.array([p[n] for n in picks], t) for t, p in pools.items()})
    path = fs.dir / "set.parquet"
    if writer == "pyarrow":
        pq.write_table(rows, path, row_group_size=group)
    else:
        duckdb.from_arrow(rows).write_parquet(str(path), row_group_size=group)
    assert pq.ParquetFile(path).num_row_groups == 4
    for nth in range(4):
        for kind, pool in pools.items():
            term = {"bool": nth // 2, "string": f"{pool[nth]}"[:30] + "*" * (nth > 1)}
            found = selected(fs, path, f"c_{kind}={term.get(kind, pool[nth])}")
            assert found == [row for row, n in enumerate(picks) if pool[n] is pool[nth]], kind


def test_parquet_updates_a_tars_text(fs):
    put(fs, "set.tar", tar_bytes({"a.txt": "a dog", "b.txt": "a cat"}))
    pq.write_table(pa.table({"sample": [1], "txt.text": ["an eel"]}), fs.dir / "fix.parquet")
    fs.run("copy", "set.tar", "new", "--to", "webdataset", "--update", "fix.parquet")
    assert [row["txt"] for row in fs.samples("new")] == [b"a dog", b"an eel"]


def test_statistics_follow_a_forks_drops_and_values(fs, corpus):
    fork = fs.dir / "f.shardfs"
    fs.run("fork", corpus, fork, "--steps", "id!=-2990..-2400")
    assert selected(fs, fork, "id=-2991..-2399,2999") == [9, 601, 5999]
    (fs.dir / "fix.csv").write_text("sample,id\n5,2999\n")
    fs.run("edit", fork, "--update", fs.dir / "fix.csv")
    assert selected(fs, fork, "id=2999") == [5, 5999]


def test_a_step_reads_only_the_groups_that_it_needs(fs, table):
    path = fs.dir / "set.parquet"
    pq.write_table(table, path, row_group_size=GROUP, write_page_checksum=True)
    last = pq.ParquetFile(path).metadata.row_group(ROWS // GROUP - 1)
    with path.open("r+b") as file:
        for column in map(last.column, range(4)):
            file.seek(column.dictionary_page_offset + column.total_compressed_size - 4)
            file.write(b"\xa5" * 4)
    for steps in "id=..0/text=*abc*", "lang=en", "@head=1000/@per=text:1/@sort=text":
        assert selected(fs, path, steps)
    for steps in "text=*abc*", "@per=text:1", "@sort=text", "lang=é", "id=2999":
        assert "@intact" in fs.error("query", path, steps)
    with fs.mount(path) as mount:
        assert len((mount / "tables/head.jsonl").read_bytes().splitlines()) == 100
        legend = (mount / "@rows=1..10/@columns=text/tables/features.txt").read_text()
    assert legend.count("\n") == 1 + len(set(table["text"][1:11].to_pylist()) - {None, ""})


def test_a_filter_skips_the_groups_whose_dictionaries_lack_its_value(fs):
    group = 5000
    many = [f"{row:0300}" for row in range(group - 1)]  # They outgrow the dictionary.
    names = [*["ant", "cat", None, "zebra"] * (group // 4), *many, "cat"]
    names += ["ant", "dog", None, "zebra"] * (group // 4)
    path = fs.dir / "set.parquet"
    options = {"dictionary_pagesize_limit": 1000, "write_batch_size": 10, "compression": "zstd"}
    pq.write_table(
        pa.table({"name": names}), path, row_group_size=group, write_page_checksum=True, **options
    )
    last = pq.ParquetFile(path).metadata.row_group(2).column(0)
    with path.open("r+b") as file:
        file.seek(last.dictionary_page_offset + last.total_compressed_size - 4)
        file.write(b"\xa5" * 4)
    cats = [row for row, name in enumerate(names) if name == "cat"]
    assert selected(fs, path, "name=cat") == selected(fs, path, "name=*at,cow") == cats
    assert selected(fs, path, "name!=cat") == sorted(set(range(len(names))) - set(cats))
    for steps in "name=dog", "name!=*o*":
        assert "@intact" in fs.error("query", path, steps)


def test_no_step_writes_the_text_to_the_cache(fs, corpus):
    with fs.mount(corpus) as mount:
        for steps in [f"text=*{word}*" for word in WORDS[:6]] + ["@per=text:1", "@sort=text"]:
            assert (mount / steps / "lists/samples.list").read_text()
    assert sum(path.stat().st_size for path in fs.cache.rglob("*") if path.is_file()) < 50_000


@pytest.mark.parametrize("steps", ["", "@shuffle=1", "lang=en/@even=7"])
def test_tables_hold_the_rows_in_the_views_order(module_fs, corpus, table, steps):
    with module_fs.mount(corpus) as mount:
        view = mount / steps
        order = [int(name[:8]) for name in module_fs.json("query", corpus, steps or ".")]
        tables = view / "@columns=id,text,other,tokens,text.size,meta.q.n/tables"
        with (tables / "data.jsonl").open("rb") as file:
            # The end is read first, so that no block is rendered in its turn.
            file.seek(-5000, io.SEEK_END)
            end = file.read()
            file.seek(0)
            whole = file.read()
        head = (tables / "head.jsonl").read_bytes()
    assert whole.endswith(end) and whole.splitlines()[:100] == head.splitlines()
    rows = table.take(order).to_pylist()
    for row in rows:
        row["text.size"] = None if row["text"] is None else len(row["text"].encode())
        row["meta.q.n"] = row["meta"] and json.loads(row["meta"])["q"]["n"]
        del row["lang"], row["score"], row["meta"]
    assert [json.loads(line) for line in whole.splitlines()] == rows


@pytest.mark.parametrize("with_text", [False, True])
def test_the_arrays_give_lightgbm_the_model_that_the_text_does(fs, with_text):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.integers(-99, 99, (3000, 4)).astype("f4") / 4, columns=list("abcd"))
    frame.loc[::7, "b"] = None
    if with_text:
        frame["city"] = rng.choice(["Lima", "Paris", "", "a city of a long name"], len(frame))
    frame["label"] = (frame.a > frame.c).astype(int)
    frame.to_parquet(fs.dir / "set.parquet", row_group_size=700)
    settings = {"objective": "binary", "num_threads": 1, "deterministic": True, "verbose": -1}
    with fs.mount(fs.dir / "set.parquet") as mount:
        tables = mount / "@shuffle=1/tables"
        features, labels = np.load(tables / "features.npy"), np.load(tables / "label.npy")
        text = np.loadtxt(tables / "data.tsv")
        from_text = lightgbm.train(settings, lightgbm.Dataset(tables / "data.tsv"), 3)
    assert features.dtype == (np.float64 if with_text else np.float32)
    np.testing.assert_array_equal(np.column_stack([labels, features]), text)
    from_arrays = lightgbm.train(settings, lightgbm.Dataset(features, labels), 3)
    np.testing.assert_array_equal(from_arrays.predict(features), from_text.predict(features))
