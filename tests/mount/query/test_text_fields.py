"""Fields of text, of JSON and of a sample's origin, @grep, and tables that update text files."""

import json
import os

import pytest
from support.data import png, sample_files
from support.streams import put, tar_bytes


def selected(fs, *args):
    return [int(name) for name in fs.json("query", *args)]


def write_lines(fs, name, rows):
    return put(fs, name, "".join(json.dumps(row) + "\n" for row in rows).encode())


@pytest.fixture
def chats(fs):
    metas = [
        {"n": 1, "x": 1, "mixed": 5, "ok": True, "é": "a", "size": 7, "turns": [{"role": "user"}]},
        {"n": 2**60 + 1, "x": 0.5, "mixed": "05", "ok": False, "turns": [{"role": "system"}]},
        {"n": None, "mixed": [5], "turns": []},
    ]
    return write_lines(fs, "chats.jsonl", [{"meta": meta, "note": "a/b%c"} for meta in metas])


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        (f"meta.n={2**60 + 1}", [1]),
        (f"meta.n={2**60}", []),
        ("meta.n!=1", [1, 2]),
        ("meta.x=..0.9", [1]),
        ("meta.mixed=5", [0]),
        ("meta.mixed=0*", [1]),
        ("meta.ok=true", [0]),
        ("meta.ok=0", [1]),
        ("meta.é=a", [0]),
        ("meta.size=7", [0]),
        ("meta.turns.0.role=system", [1]),
        ("@same=meta.n,meta.x", [0]),
        ("@sort=meta.x", [1, 0, 2]),
        ("@grep=meta.turns.0.role:^u", [0]),
        ("@grep=note:^a%2Fb%25c$", [0, 1, 2]),
    ],
)
def test_a_path_gives_the_scalar_in_json(fs, chats, steps, wanted):
    assert selected(fs, chats, steps) == wanted


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("meta.nn!=1", "no sample has JSON"),
        ("meta.turns!=1", "no sample has JSON"),
        ("note.a=1", "note.size, note.hash"),
        ("meta.n>=1", "write a range like meta.n=..31"),
        ("note=a&meta.n=1", "put / between filters"),
        ("meta.é=1..2", "a range needs numbers"),
        ("sample.sets=1", "sample.name, sample.set, sample.shard"),
        ("@grep=note:(", "missing )"),
        (r"@grep=note:(a)\1", "RE2's syntax"),
        ("@grep=note:", "is missing"),
        ("@grep=note", "@grep=text:REGEX"),
        ("@grep=meta.n:1", "needs text"),
    ],
)
def test_a_slip_is_refused_with_its_cause(fs, chats, steps, cause):
    assert cause in fs.error("query", chats, steps, code=None)


def test_paths_have_one_type_in_tables_and_folders(fs, chats):
    with fs.mount(chats) as mount:
        table = mount / "@columns=meta.n,meta.x,meta.mixed,sample.name/tables/data.csv"
        assert table.read_text().splitlines() == [
            "sample.name,meta.n,meta.x,meta.mixed",
            "0,1,1.0,5",
            f"1,{2**60 + 1},0.5,05",
            "2,,,",
        ]
        assert os.listdir(mount / "by/meta.turns.0.role") == ["system", "user"]


def test_paths_and_grep_follow_edits_and_commits(fs):
    target = fs.pack(sample_files([{"meta": f'{{"a": {a}, "b": 9}}'} for a in (1, 2)]))
    with fs.mount(target, options="edit") as mount:
        assert os.listdir(mount / "meta.a=2/samples") == ["00000001"]
        (mount / "samples/00000000/meta.txt").write_text('{"a": 2, "b": 8}')
        assert sorted(os.listdir(mount / "meta.a=2/samples")) == ["00000000", "00000001"]
        assert os.listdir(mount / "@grep=meta:8/samples") == ["00000000"]
        assert (mount / "@columns=meta.b/tables/data.csv").read_text() == "meta.b\n8\n9\n"
    with fs.mount(target, options="ro") as mount:
        assert os.listdir(mount / "@commit=1/by/meta.a") == ["1", "2"]
        assert os.listdir(mount / "@commit=1/by/meta.b") == ["9"]


def test_a_samples_set_lasts_through_patterns_mounts_and_forks(fs):
    for name in "a-0", "a-1", "b-0", "b-1":
        put(fs, f"{name}.tar", tar_bytes({f"{name}{n}.txt": "x" for n in range(2)}))
    given = fs.dir / "b-*.tar", fs.dir / "a-{0..1}.tar"
    assert selected(fs, *given, "sample.set=1/sample.shard=a-1.tar") == [6, 7]
    with fs.mount(*given) as mount:
        assert os.listdir(mount / "by/sample.set") == ["0", "1"]
        assert selected(fs, mount.path, "sample.set=1") == [4, 5, 6, 7]
        fs.run("fork", mount.path, "f.shardfs", "--steps", "sample.name!=0,5")
    assert selected(fs, "f.shardfs", "sample.set=1") == [4, 6, 7]
    assert selected(fs, "f.shardfs", "sample.shard=b-0.tar") == [1]
    with fs.mount(given[0]) as mount:
        assert selected(fs, mount.path, "sample.set=0") == [0, 1, 2, 3]


def test_the_files_of_one_mindrecord_set_are_one_set(fs):
    rows = sample_files([{"n": n} for n in range(4)])
    first, second = fs.pack(rows, "--shards=2"), fs.pack(rows)
    fs.run("edit", second, "--drop", "0")
    files = sorted(first.parent.glob("set.*"))
    assert len(files) >= 4
    assert selected(fs, *files, second, "sample.set=1") == [5, 6, 7]
    assert selected(fs, second, "@commit=1/sample.shard=set.mindrecord") == [0, 1, 2, 3]


def test_a_table_updates_text_files_and_no_others(fs):
    members = {"a.txt": "a dog", "a.png": png(0), "b.txt": "a cat", "b.png": png(1)}
    put(fs, "set.tar", tar_bytes({**members, "c.png": png(2)}))
    fs.run("fork", "set.tar", "f.shardfs")
    assert selected(fs, "f.shardfs", "png.text=*") == []
    with fs.mount("f.shardfs", options="ro") as mount:
        sheet = (mount / "@columns=txt,png,txt.text,png.text/@names/tables/data.csv").read_text()
        fs.run(
            "edit", "f.shardfs", "--update", put(fs, "a.csv", sheet.replace("dog", "é").encode())
        )
    fs.run("edit", "f.shardfs", "--update", put(fs, "b.csv", b'sample,txt\n2,"one\ntwo"\n'))
    assert [row["txt"] for row in fs.samples("f.shardfs")] == [
        "a é".encode(),
        b"a cat",
        b"one\ntwo",
    ]
    fs.run("copy", "set.tar", "new", "--to", "webdataset", "--update", "b.csv")
    assert selected(fs, "new", "@grep=txt.text:(?m)^two") == [2]
    for heading in "png", "png.text":
        table = put(fs, "c.csv", f"sample,{heading}\n1,cat.png\n".encode())
        assert "only where it holds text" in fs.error("edit", "f.shardfs", "--update", table)


def test_pack_indexes_no_documents_unasked(fs):
    rows = [{"lang": "en", "text": f"{n} " + "word " * 60} for n in range(3)]
    table = write_lines(fs, "docs.jsonl", rows)
    fs.run("pack", table, "plain.mindrecord")
    fs.run("pack", table, "asked.mindrecord", "--index", "text")
    for target, index in [
        ("plain.mindrecord", ["lang"]),
        ("asked.mindrecord", ["text"]),
        (fs.pack(sample_files(rows)), ["lang"]),
    ]:
        with fs.mount(target, options="ro") as mount:
            assert json.loads((mount / "schema.json").read_text())["index"] == index


@pytest.mark.parametrize(
    "steps",
    [
        "@group={}",
        "@group={}/@shuffle=3",
        "@group={}/@sort=-n",
        "@blend={}",
        "@blend={}:b*=2,c*=1",
        "@rows=3..20/@shuffle=1/@even=4/@blend={}:a*=1,*=3",
    ],
)
def test_documents_are_grouped_and_blended_like_their_labels(fs, steps):
    labels = [None if n % 11 == 5 else "abc"[n * n % 7 % 3] for n in range(40)]
    rows = [{"n": n, "short": it, "long": it and it * 500} for n, it in enumerate(labels)]
    path = write_lines(fs, "rows.jsonl", rows)
    by_label = fs.json("query", path, steps.format("short"))
    assert by_label != sorted(by_label)
    assert fs.json("query", path, steps.format("long")) == by_label


def test_a_value_that_looks_like_a_slip_is_found_where_it_occurs(fs):
    notes = ["'a'", " b", "=c", "note=d", "[e]"]
    path = fs.dir / "notes.jsonl"
    path.write_text("".join(json.dumps({"note": note}) + "\n" for note in notes))
    for position, note in enumerate(notes):
        assert selected(fs, path, f"note={note}") == [position]
    assert selected(fs, path, "note='*") == [0]
    assert selected(fs, path, "note=%27z%27") == []
