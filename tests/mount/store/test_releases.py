"""What each release left on disk opens whole. tests/make_release_fixture.sh adds a release."""

import json

import pytest
from support.data import FIXTURES, contents, read_tree, rejections, staging_of, write_tree
from support.machine import shell
from support.mount import read_samples

OLD = {path: path.encode() for path in ("cat/1", "dog/2")}
ALL = OLD | {path: path.encode() for path in ("cat/3", "dog/4")}
LABELS = {"cat/1": 0, "cat/3": 0, "dog/2": 1, "dog/4": 1}
REVIEWED = {"cat/3": 0, "dog/2": 0, "dog/4": 1}
RELEASES = sorted(
    (FIXTURES / "releases").iterdir(), key=lambda path: [*map(int, path.name.split(".")[:3])]
)


def unpacked(fs, archive):
    folder = fs.fresh("release")
    shell('tar -xpf "$1" --no-same-owner', archive, cwd=folder)
    return folder


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(fs, request):
    return unpacked(fs, request.param)


@pytest.fixture(params=RELEASES[1:], ids=lambda path: path.name)
def later_release(fs, request):
    """One that has edits, checksums, encryption and other formats."""
    return unpacked(fs, request.param)


@pytest.fixture(params=RELEASES[2:], ids=lambda path: path.name)
def forking_release(fs, request):
    """One that has forks, and adds to folders of shards."""
    return unpacked(fs, request.param)


def labelled(fs, path):
    return labels_of(fs.samples(path))


def labels_of(samples):
    assert all(sample["data"].decode() == sample["file_name"] for sample in samples)
    return {sample["file_name"]: sample["label"] for sample in samples}


@pytest.mark.parametrize(
    ("case", "has_journal", "at_first"),
    [
        ("whole", False, ALL),
        ("creating", True, ALL),
        ("before-journal", False, OLD),
        ("switching", True, ALL),
    ],
)
def test_sets_and_interrupted_commits(fs, release, case, has_journal, at_first):
    path = release / case / "set"
    has_history = at_first is OLD or any(path.parent.glob("set.*history*"))
    assert fs.json("status", path)["commit_unfinished"] == has_journal
    assert fs.files(path) == at_first
    assert fs.json("commit", path)["already_present"] == 0
    assert fs.files(path) == ALL
    history = ["set.history.db"] if has_history else []
    assert sorted(read_tree(path.parent)) == [*history, "set0", "set0.db", "set1", "set1.db"]
    fs.verify(path)


def test_the_staging_of_a_dead_mount(fs, release):
    path = release / "dead-mount/set"
    assert fs.json("status", path)["interrupted"]
    assert list(rejections(fs.json("commit", path, code=3))) == ["cat/cut-off"]
    assert fs.files(path) == ALL
    assert list(read_tree(staging_of(path))) == ["cat/cut-off"]


def test_an_edited_set_has_its_names_and_history(fs, later_release):
    path = later_release / "edited/set"
    fs.verify(path)
    assert labelled(fs, path) == {"cat/3": 0, "dog/2": 0}
    assert fs.json("query", path, "") == ["00000001", "00000002"]
    commits = fs.json("log", path)["commits"]
    assert [(c["dropped"], c["changed"]) for c in commits] == [(0, 0), (1, 1), (1, 0)]
    assert commits[1]["message"] == "First review"
    for number, labels in [(2, REVIEWED), (1, LABELS)]:
        fs.run("revert", path, number)
        assert labelled(fs, path) == labels
    fs.verify(path)


def test_the_checksums_of_an_edited_set_find_a_changed_byte(fs, later_release):
    shard = later_release / "edited/set0"
    # Of the two, the name comes first, and then the data.
    head, found, tail = shard.read_bytes().rpartition(b"cat/3")
    assert found
    shard.write_bytes(head + b"cat/X" + tail)
    assert "checksum" in fs.json("check", later_release / "edited/set", code=1)["problems"][0]


def test_an_edit_that_was_killed_at_any_rename(fs, later_release):
    decided = []
    for folder in later_release.glob("editing-*"):
        path, journal = folder / "set", folder / "set.shardfs-journal"
        decided.append(journal.exists())
        assert not decided[-1] or json.loads(journal.read_bytes())["version"] in (2, 3)
        labels = REVIEWED if decided[-1] else LABELS
        assert labelled(fs, path) == labels
        fs.run("commit", path)
        assert labelled(fs, path) == labels
        assert not [name for name in read_tree(folder) if "shardfs-" in name]
        fs.verify(path)
        if decided[-1]:
            fs.run("revert", path)
            assert labelled(fs, path) == LABELS
    assert set(decided) == {False, True}


def test_the_pending_edits_of_a_dead_mount(fs, later_release):
    commit_what_a_dead_mount_left(fs, later_release / "dead-edit-mount/set")


def test_the_pending_edits_of_a_dead_mount_of_a_fork(fs, forking_release):
    commit_what_a_dead_mount_left(fs, forking_release / "dead-fork-mount/set")


def commit_what_a_dead_mount_left(fs, path):
    assert fs.json("status", path)["pending_edits"]["dropped"] == ["00000000"]
    assert fs.files(path) == ALL
    fs.run("commit", path)
    kept = {name: name.encode() for name in ("cat/3", "dog/4", "cat/5")}
    assert fs.files(path) == kept | {"dog/2": b"new"}
    fs.verify(path)


def test_an_append_that_was_killed_while_it_patched_the_index(fs, later_release):
    path = later_release / "patching/set"
    assert json.loads(path.with_suffix(".shardfs-journal").read_bytes())["version"] == 3
    assert fs.json("query", path, "label=2")[-1] == "00001100"
    fs.run("commit", path)
    assert len(fs.json("query", path, "")) == 1101
    assert sorted(read_tree(path.parent)) == ["set", "set.db", "set.history.db"]
    fs.verify(path)


def test_an_encrypted_set(fs, later_release):
    path, key = later_release / "encrypted/set", later_release / "encrypted.key"
    assert "key" in fs.error("info", path)
    fs.verify(path, "--key-file", key)
    with fs.mount(path, options=f"key_file={key}") as mount:
        assert contents(read_samples(mount.path)) == ALL


@pytest.mark.parametrize("kind", ["webdataset", "tfrecord", "parquet"])
def test_a_copy_in_another_format(fs, later_release, kind):
    fs.verify(later_release / kind)
    assert fs.samples(later_release / kind) == fs.samples(later_release / "whole/set")


@pytest.mark.parametrize("base", ["zip", "webdataset", "parquet", "encrypted"])
def test_a_fork_has_its_values_and_history(fs, forking_release, base):
    path, key = forking_release / f"forks/{base}.shardfs", forking_release / "encrypted.key"
    flags = ["--key-file", key] if base == "encrypted" else []
    if flags:
        assert "key" in fs.error("info", path)
    fs.verify(path, *flags)
    commits = fs.json("log", path, *flags)["commits"]
    assert [(c["added"], c["dropped"], c["changed"]) for c in commits[1:]] == [
        (0, 1, 1),
        (0, 1, 0),
        (0, 0, 2),
        (1, 0, 0),
    ]
    assert (commits[1]["message"], commits[1]["author"]) == ("First review", "tests")
    with fs.mount(path, options=f"key_file={key}" if flags else "ro") as mount:
        samples = read_samples(mount.path)
        assert labels_of(samples) == {"cat/3": 0, "dog/2": 0, "cat/5": 0}
        assert [sample.get("score") for sample in samples] == [0.5, None, None]
        assert list(samples[0]["vector"]) == [1, 2]
        assert labels_of(read_samples(mount / "@commit=2")) == REVIEWED
        assert labels_of(read_samples(mount / "@commit=1")) == LABELS
    assert fs.json("query", path, "", *flags) == ["00000001", "00000002", "00000004"]
    assert fs.json("revert", path, 1, *flags)["samples"] == 4
    fs.verify(path, *flags)


def test_a_fork_of_a_fork(fs, forking_release):
    assert labelled(fs, forking_release / "forks/fork.shardfs") == {"cat/3": 0, "cat/5": 0}


@pytest.mark.parametrize("kind", ["webdataset", "tfrecord", "parquet"])
def test_a_folder_of_shards_takes_more_files(fs, forking_release, kind):
    path = forking_release / "folders" / kind
    assert labelled(fs, path) == LABELS
    fs.run("pack", write_tree(fs.fresh("more"), {"dog/6": "dog/6"}), path, "--append")
    assert labelled(fs, path) == LABELS | {"dog/6": 1}
    fs.verify(path)


@pytest.mark.parametrize("kind", ["jsonl", "csv", "jsonl-zstd"])
def test_a_folder_of_tables(fs, forking_release, kind):
    rows = [(row["label"], row["text"]) for row in fs.samples(forking_release / "folders" / kind)]
    assert rows == [(0, "one"), (1, "two"), (0, "three")]


@pytest.mark.parametrize("stem", ["folder-starting", "folder-growing"])
def test_a_commit_of_a_folder_that_was_killed_at_any_rename(fs, forking_release, stem):
    decided = set()
    for folder in forking_release.glob(f"{stem}-*"):
        path = folder / "set"
        decided.add(fs.json("status", path)["commit_unfinished"])
        assert fs.json("commit", path)["samples"] == 4
        assert labelled(fs, path) == LABELS
        assert [entry.name for entry in folder.iterdir()] == ["set"]
    assert decided == {False, True}
