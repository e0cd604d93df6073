"""JSON Lines copied to JSON Lines, and tars to tars, change nothing that was not asked for."""

import gzip
import json
import math
import random
import subprocess
import tarfile

import pytest
from support.data import png, read_tree
from support.machine import shell
from support.manual import examples
from support.program import PROGRAM
from support.streams import put, tar_bytes

KEYS = ["a", "b c", "a.b", "a_b", "问题", "", 'q"']
SCALARS = {
    "text": ["", "a", "true", "[1]", '{"a": 1}', "null", 'x"\\\n', "雪\U0001f600", "\ud800"],
    "whole": [0, -1, 7, 2**53 + 1, -(2**63)],
    "huge": [1, 2**70],
    "real": [0.5, -0.0, 1.0, 1e300, math.nan, math.inf, -math.inf],
    "mixed": [0, 1, 0.5, 2.0],
    "flag": [True, False],
}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def exact(rows):
    """Tells 1 from 1.0 and from True, and takes NaN for itself."""
    return [json.dumps(row, sort_keys=True) for row in rows]


def rows_in(folder):
    texts = [shard.read_bytes() for shard in sorted(folder.glob("data-*"))]
    return [json.loads(line) for text in texts for line in text.split(b"\n")[:-1]]


def maker(chance, depth):
    """A function that gives the values of one place."""
    kind = chance.choice([*SCALARS, *(["list", "list", "object", "either"] if depth else [])])
    if kind in SCALARS:
        values = chance.sample(SCALARS[kind], chance.randint(1, len(SCALARS[kind])))
        values += [None] * chance.randint(0, 1)
        return lambda: chance.choice(values)
    if kind == "list":
        item, least = maker(chance, depth - 1), chance.randint(0, 2)
        return lambda: [item() for _ in range(chance.randint(least, 2))]
    if kind == "either":
        inner = maker(chance, depth - 1)
        return lambda: chance.choice(["plain", "5", [inner(), "b"], {"a": inner()}])
    return row_maker(chance, chance.randint(0, 3), depth - 1)


def row_maker(chance, keys, depth):
    members = {
        key: (maker(chance, depth), chance.choice([1, 0.7])) for key in chance.sample(KEYS, keys)
    }
    return lambda: {
        key: make() for key, (make, share) in members.items() if chance.random() < share
    }


@pytest.mark.parametrize("seed", range(30))
def test_random_json_stays_as_it_is(fs, seed):
    make = row_maker(random.Random(seed), 6, 3)
    rows = [make() | {"id": i} for i in range(12)]
    source = put(fs, "rows.jsonl", lines(rows))
    fs.run("copy", source, "copy", "--to", "jsonl", "--steps", f"@shuffle={seed}")
    assert exact(sorted(rows_in(fs.dir / "copy"), key=lambda row: row["id"])) == exact(rows)
    fs.run("copy", "copy", "again", "--to", "jsonl", "--steps", "@sort=id")
    assert exact(rows_in(fs.dir / "again")) == exact(rows)
    fs.run("pack", source, "packed", "--to", "jsonl")
    assert exact(rows_in(fs.dir / "packed")) == exact(rows)


ODD_ROWS = [
    {"id": 0, "my score": 1, "ok": True, "content": "hi", "note": None},
    {"id": 1, "my score": 0.5, "ok": False, "content": [{"type": "image"}]},
    {"id": 2, "my score": 2, "ok": None, "content": "[1]", "note": "x"},
]


def test_json_stays_through_a_union_a_fork_and_an_update(fs):
    other = [{"id": 3, "extra": {"a": None}}]
    fs.run("fork", put(fs, "other.jsonl", lines(other)), "other.shardfs")
    fs.run("fork", put(fs, "odd.jsonl", lines(ODD_ROWS)), "fork.shardfs")
    fix = [{"sample": 1, "my_score": 0.25, "ok": True, "content": "now text"}]
    fs.run("edit", "fork.shardfs", "--update", put(fs, "fix.jsonl", lines(fix)))
    more = put(fs, "more.csv", b"sample,note\n2,y\n")
    fs.run("copy", "fork.shardfs", "other.shardfs", "new", "--to", "jsonl", "--update", more)
    changed = ODD_ROWS[1] | {"my score": 0.25, "ok": True, "content": "now text"}
    expected = [ODD_ROWS[0], changed, ODD_ROWS[2] | {"note": "y"}, *other]
    assert exact(rows_in(fs.dir / "new")) == exact(expected)


def test_staged_json_is_added_as_it_is(fs):
    fs.run("pack", put(fs, "odd.jsonl", lines(ODD_ROWS)), "set", "--to", "jsonl")
    mount = fs.mount("set", options="to=jsonl")
    (mount.path / "staging/@tables").mkdir(exist_ok=True)
    (mount.path / "staging/@tables/more.jsonl").write_bytes(lines(ODD_ROWS[::-1]))
    fs.run("unmount", mount.path)
    assert exact(rows_in(fs.dir / "set")) == exact(ODD_ROWS + ODD_ROWS[::-1])


def test_the_classes_that_a_card_names_get_no_key(fs):
    card = "---\ndataset_info:\n  features:\n  - name: label\n    dtype:\n      class_label:\n"
    repo = fs.fresh("repo")
    (repo / "README.md").write_text(card + "        names: [a, b, c]\n---\n")
    rows = [{"label": 2, "turns": [{"text": "x"}]}, {"label": 0, "turns": []}]
    (repo / "train.jsonl").write_bytes(lines(rows))
    fs.run("copy", repo, "new", "--to", "jsonl")
    assert rows_in(fs.dir / "new") == rows
    assert [sample["class_name"] for sample in fs.samples("new")] == ["c", "a"]


def test_flat_writes_the_columns_of_a_mount(fs):
    fs.run("copy", put(fs, "odd.jsonl", lines(ODD_ROWS)), "new", "--to", "jsonl", "--flat")
    flat = {"id": 1, "my_score": 0.5, "ok": "false", "content": '[{"type":"image"}]', "note": None}
    assert rows_in(fs.dir / "new")[1] == flat


def test_the_recipe_for_a_corpus_of_chats(fs):
    _, recipe = examples("copy.md")["Clean a text corpus"]
    chats = [
        {
            "messages": [{"role": "user", "content": f"Question {i % 300}"}],
            "meta": {"lang": "en" if i % 3 else "fr", "reviewed": i % 2 == 0},
            "score": i % 10 / 10,
        }
        for i in range(600)
    ]
    (fs.dir / "chats").mkdir()
    for part in (0, 1):
        (fs.dir / f"chats/part-{part}.jsonl").write_bytes(lines(chats[part * 300 :][:300]))
    shell(recipe, cwd=fs.dir, env=fs.env | {"PATH": f"{PROGRAM.parent}:{fs.env['PATH']}"})
    (shard,) = (fs.dir / "clean").glob("*.jsonl.gz")
    found = [json.loads(line) for line in gzip.open(shard)]
    expected = [
        chat for chat in chats[:300] if chat["meta"]["lang"] == "en" and chat["score"] >= 0.5
    ]
    assert found != expected and sorted(exact(found)) == sorted(exact(expected))


@pytest.mark.parametrize(
    ("to", "name", "ending"),
    [
        ("jsonl", "zstd", ".jsonl.zst"),
        ("csv", "gzip", ".csv.gz"),
        ("webdataset", "gzip", ".tar.gz"),
        ("webdataset", "zstd", ".tar.zst"),
        ("tfrecord", "gzip", ".tfrecord.gz"),
    ],
)
def test_compressed_shards_are_read_and_added_to(fs, to, name, ending):
    rows = [{"id": i, "text": f"line {i} " * 900} for i in range(300)]
    source = put(fs, "rows.jsonl", lines(rows))
    fs.run("pack", source, "set", "--to", to, "--compression", name)
    fs.run("pack", put(fs, "more.jsonl", lines(rows[:1])), "set", "--append")
    shards = sorted((fs.dir / "set").glob("data-*"))
    assert [shard.name.endswith(ending) for shard in shards] == [True, True]
    assert shards[0].stat().st_size < source.stat().st_size / 10
    if ending == ".tar.gz":
        assert len(tarfile.open(shards[0], "r|gz").getnames()) == len(rows)
    fs.run("copy", "set", "back", "--to", "jsonl")
    assert rows_in(fs.dir / "back") == rows + rows[:1]
    assert "leave compression out" in fs.error(
        "pack", source, "set", "--append", "--compression=none"
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--to=jsonl", "--compression=snappy"], "none|gzip|zstd for JSON Lines"),
        (["--to=tfrecord", "--compression=zstd"], "none|gzip for TFRecord"),
        (["--compression=gzip"], "give `to` as well"),
    ],
)
def test_a_compression_that_the_format_lacks_is_refused(fs, flags, cause):
    result = fs.run(
        "copy", put(fs, "odd.jsonl", lines(ODD_ROWS[:1] + [{"id": 1}])), "new", *flags, code=None
    )
    assert result.returncode in (1, 2) and cause in result.stderr


def extracted(fs, *tars):
    folder = fs.fresh("x")
    for tar in tars:
        subprocess.run(["tar", "xf", tar, "-C", folder], check=True)
    return read_tree(folder)


def copied_tars(fs, *arguments):
    target = fs.fresh("copy") / "new"
    fs.run("copy", *arguments, target, "--to", "webdataset")
    return sorted(target.glob("*.tar"))


TARS = {
    "folders": {"cat/1.png": png(1), "dog/1.png": png(2), "dog/2.png": png(3), "top.png": png(4)},
    "dots": {"./v1.0/a.seg.PNG": png(1), "./v1.0/a.cls": b"3\n", "./v1.0/b.seg.png": png(2)},
    "odd endings": {
        "a.x-y": b"1",
        "a.x_y": b"2",
        "a.label": b"3",
        "a.cls": b"4",
        "a.columns.json": b"{}",
        "README": b"text",
        ".profile": b"",
        "é" * 90 + ".txt": b"long",
    },
    "json": {
        "a.json": b'{ "a b": 1, "a_b": "x", "n": [1], "ok": true }',
        "a.jpg": png(1),
        "b.json": b"no JSON",
        "c.jpg": png(2),
    },
}


@pytest.mark.parametrize("kind", TARS)
def test_tar_x_gives_the_same_files_of_a_copy(fs, kind):
    source = put(fs, "set.tar", tar_bytes(TARS[kind].items()))
    first = copied_tars(fs, source)
    second = copied_tars(fs, *first)
    assert extracted(fs, *first) == extracted(fs, *second) == extracted(fs, source)
    assert fs.samples(*second) == fs.samples(source)
    view = fs.mount(source).path / "as/webdataset"
    assert extracted(fs, *view.rglob("*.tar")) == extracted(fs, source)


def test_a_subset_of_class_folders_keeps_its_labels(fs):
    source = put(fs, "set.tar", tar_bytes(TARS["folders"].items()))
    (copy,) = copied_tars(fs, source, "--steps", "class_name=dog")
    assert sorted(extracted(fs, copy)) == ["dog/1.png", "dog/2.png"]
    assert [(each["class_name"], each["label"]) for each in fs.samples(copy)] == [("dog", 1)] * 2


@pytest.mark.parametrize("through_a_fork", [False, True])
def test_an_update_goes_into_the_member_that_had_the_value(fs, through_a_fork):
    text = b'{\n "my caption": "old", "ok": true, "size": [1.50]\n}'
    members = {"a.json": text, "a.cls": b"1", "b.json": b"{}", "b.cls": b"2\n", "c.json": text}
    source = put(fs, "set.tar", tar_bytes(members.items()))
    fix = put(
        fs, "fix.csv", 'sample,json_my_caption,json_ok,label\n0,"é ""x""",0,5\n1,new,1,2\n'.encode()
    )
    if through_a_fork:
        fs.run("fork", source, "fork.shardfs")
        fs.run("edit", "fork.shardfs", "--update", fix)
    copy = copied_tars(fs, *(["fork.shardfs"] if through_a_fork else [source, "--update", fix]))
    assert extracted(fs, *copy) == members | {
        "a.json": text.replace(b"old", 'é \\"x\\"'.encode()).replace(b"true", b"false"),
        "a.cls": b"5",
        "b.json": b'{"my caption":"new","ok":1}',
    }


def test_the_fields_of_a_replaced_member_follow_it(fs):
    source = put(fs, "set.tar", tar_bytes([("a.json", b'{"n": 1}'), ("b.json", b'{"n": 2}')]))
    fs.run("fork", source, "fork.shardfs")
    mount = fs.mount("fork.shardfs", options="edit")
    (mount.path / "files/a.json").write_text('{"n": 7}')
    fs.run("unmount", mount.path)
    copy = copied_tars(fs, "fork.shardfs")
    assert extracted(fs, *copy) == {"a.json": b'{"n": 7}', "b.json": b'{"n": 2}'}
    assert [sample["json_n"] for sample in fs.samples(*copy)] == [7, 2]


def test_a_new_column_is_a_member_of_every_sample(fs):
    source = put(fs, "set.tar", tar_bytes([("a.txt", b"1"), ("b.txt", b"2")]))
    scores = put(fs, "scores.csv", b"sample,score\n1,0.5\n")
    files = extracted(fs, *copied_tars(fs, source, "--update", scores, "--add-columns"))
    assert files == {"a.txt": b"1", "a.json": b"{}", "b.txt": b"2", "b.json": b'{"score":0.5}'}


def test_the_files_of_other_writers_are_copied_unchanged(fs, shared_data):
    tars = sorted(shared_data.rglob("*.tar"))
    assert len(tars) > 4
    for tar in tars:
        assert extracted(fs, *copied_tars(fs, tar)) == extracted(fs, tar), tar
    for table in sorted((shared_data / "jsonl").glob("*.jsonl")):
        fs.run("copy", table, table.stem, "--to", "jsonl")
        assert exact(rows_in(fs.dir / table.stem)) == exact(map(json.loads, table.open()))
