"""What each release left on disk opens whole. tests/make_release_fixture.sh adds a release."""

import pytest
from support.data import FIXTURES, read_tree, rejections, staging_of
from support.machine import shell

OLD = {path: path.encode() for path in ("cat/1", "dog/2")}
ALL = OLD | {path: path.encode() for path in ("cat/3", "dog/4")}


@pytest.fixture(params=sorted((FIXTURES / "releases").iterdir()), ids=lambda path: path.name)
def release(fs, request):
    folder = fs.fresh("release")
    shell('tar -xpf "$1" --no-same-owner', request.param, cwd=folder)
    return folder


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
    assert fs.json("status", path)["commit_unfinished"] == has_journal
    assert fs.files(path) == at_first
    assert fs.json("commit", path)["already_present"] == 0
    assert fs.files(path) == ALL
    history = ["set.history.db"] if at_first is OLD else []
    assert sorted(read_tree(path.parent)) == [*history, "set0", "set0.db", "set1", "set1.db"]
    fs.verify(path)


def test_the_staging_of_a_dead_mount(fs, release):
    path = release / "dead-mount/set"
    assert fs.json("status", path)["interrupted"]
    assert list(rejections(fs.json("commit", path, code=3))) == ["cat/cut-off"]
    assert fs.files(path) == ALL
    assert list(read_tree(staging_of(path))) == ["cat/cut-off"]
