"""`--overwrite` replaces a set only by a whole one, and a copy onto itself loses nothing."""

import os

import pytest
from support.data import image_files, read_tree, sample_names, write_tree

FILES = image_files()


@pytest.fixture(params=["mindrecord", "webdataset"])
def to(request):
    return request.param


@pytest.fixture
def old(fs, photos, to):
    """A set to overwrite, alone in its directory."""
    path = fs.fresh("old") / "old"
    fs.run("copy", photos, path, "--to", to, "--shards", 2)
    return path


def refusal(fs, target, *words):
    """The line with which the command and its dry run fail. Neither may change the target."""
    before = read_tree(target.parent)
    lines = {fs.error(*words, "--overwrite", *dry) for dry in ([], ["--dry-run"])}
    assert read_tree(target.parent) == before
    (line,) = lines
    return line


def test_an_empty_copy_replaces_nothing(fs, photos, old, to):
    for source in photos, old:
        words = ["copy", source, old, "--to", to, "--steps", "label=9"]
        assert "no samples" in refusal(fs, old, *words)


def test_a_copy_that_leaves_samples_out_replaces_nothing(fs, photos, old, to):
    listed = write_tree(fs.dir, {"names": "cat\neel\n"}) / "names"
    line = refusal(fs, old, "copy", photos, old, "--to", to, "--classes", listed)
    assert "00000004 and 3 more" in line


def test_a_pack_that_is_empty_or_partial_replaces_nothing(fs, photos):
    table = write_tree(fs.dir, {"empty.csv": "a,b\n"}) / "empty.csv"
    assert "not overwritten" in refusal(fs, photos, "pack", table, photos, "--header", "yes")
    source = write_tree(fs.fresh("source"), {"a/small.bin": b"x", "a/large.bin": bytes(50_000)})
    assert "a/large.bin" in refusal(fs, photos, "pack", source, photos, "--page-size", "32K")


@pytest.mark.tools("strace")
def test_a_file_that_fails_while_it_is_packed_keeps_the_old_set(fs, photos):
    source = write_tree(fs.fresh("source"), {"a/1.bin": bytes(300_000), "a/2.bin": bytes(300_000)})
    env = {**fs.env, "ASAN_OPTIONS": fs.env["ASAN_OPTIONS"] + ":detect_leaks=0"}
    tracing = ["strace", "-f", "-o", os.devnull, "-P", source / "a/2.bin"]
    tracing += ["-e", "inject=read,pread64,preadv:error=EIO"]
    assert "a/2.bin" in fs.error("pack", source, photos, "--overwrite", prefix=tracing, env=env)
    assert fs.files(photos) == FILES


def test_a_subset_onto_itself_keeps_names_and_is_reverted(fs, photos):
    table = write_tree(fs.dir, {"fix.csv": "sample,label\n5,0\n"}) / "fix.csv"
    words = ["copy", photos, photos, "--overwrite", "--drop", "1"]
    assert fs.json(*words, "--steps", "label=0,1", "--update", table)["commit"] == 2
    assert fs.json("query", photos, "class_name=cat") == sample_names([0, 2, 3, 5])
    assert "has been dropped" in fs.error(*words)
    fs.run("copy", photos, photos, "--overwrite", "--steps", "@columns=data,file_name")
    assert list(fs.samples(photos)[0]) == ["data", "file_name"]
    fs.run("revert", photos, 1)
    assert fs.files(photos) == FILES


@pytest.mark.parametrize(
    "flags",
    [
        ["--steps", "@shuffle=1"],
        ["--drop", "0", "--shards", 3],
        ["--steps", "@columns=data", "--shards", 3],
    ],
    ids=["order", "drop", "columns"],
)
def test_a_rewrite_onto_itself_must_keep_samples_and_names(fs, old, to, flags):
    assert "another name" in refusal(fs, old, "copy", old, old, "--to", to, *flags)


def test_a_set_is_not_replaced_by_one_of_its_shards_or_put_behind_another(fs, photos):
    tars = fs.fresh("tars") / "tars"
    fs.run("copy", photos, tars, "--to", "webdataset", "--shards", 2)
    words = ["copy", min(tars.iterdir()), tars, "--to", "webdataset"]
    assert "lose samples" in refusal(fs, tars, *words)
    more = fs.pack({"cat/new.png": FILES["cat/000.png"]})
    assert "other names" in refusal(fs, photos, "copy", more, photos, photos)
    fs.run("copy", photos, more, photos, "--overwrite")
    assert list(fs.files(photos)) == [*FILES, "cat/new.png"]


def test_resharding_in_place_needs_a_set_without_history_or_gaps(fs, photos):
    words = ["copy", photos, photos, "--shards", 3]
    assert fs.json(*words, "--overwrite")["shards"] == 3
    fs.run("edit", photos, "--drop", "11")
    assert "history" in refusal(fs, photos, *words)
    assert "history" in refusal(fs, photos, "copy", photos, photos, "--steps", "@commit=1")
    fs.run("prune", photos)
    assert "history" in refusal(fs, photos, *words)


@pytest.mark.parametrize("target", ["mindrecord", "tfrecord"])
def test_what_is_made_with_a_key_is_plain_only_on_request(fs, target):
    key = write_tree(fs.dir, {"key": "0123456789abcdef"}) / "key"
    sealed = fs.pack(FILES, "--new-key-file", key)
    mount = fs.mount(sealed, options=f"key_file={key}")
    for source in [sealed, "--key-file", key], [mount]:
        assert "--plain" in fs.error("copy", source[0], "new", "--to", target, *source[1:])
    assert not (fs.dir / "new").exists()
    assert "--plain" in refusal(fs, sealed, "copy", sealed, sealed, "--key-file", key)
    source = write_tree(fs.fresh("source"), FILES)
    assert "--plain" in refusal(fs, sealed, "pack", source, sealed, "--key-file", key)
    fs.run("copy", mount, "new", "--to", target, "--plain")
    assert fs.files(fs.dir / "new") == FILES


@pytest.mark.parametrize(
    ("command", "inside", "flags"),
    [
        ("pack", "files", []),
        ("copy", "as/webdataset/train-00000.tar", []),
        ("copy", "as/webdataset/train-00000.tar", ["--to", "files"]),
    ],
)
def test_the_files_of_a_mount_with_a_key_are_plain_only_on_request(fs, command, inside, flags):
    key = write_tree(fs.dir, {"key": "0123456789abcdef"}) / "key"
    sealed = fs.mount(fs.pack(FILES, "--new-key-file", key), options=f"key_file={key}")
    assert "--plain" in fs.error(command, sealed.path / inside, "new", *flags)
    assert not (fs.dir / "new").exists()
    fs.run(command, sealed.path / inside, "new", *flags, "--plain")
    fs.run(command, fs.mount(fs.pack(FILES), options="ro").path / inside, "other", *flags)


def test_a_copy_that_is_named_like_another_format_needs_to(fs, photos):
    assert "--to parquet" in fs.error("copy", photos, "new.parquet", code=2)
    fs.run("copy", photos, "new.parquet", "--to", "mindrecord")
    assert fs.files(fs.dir / "new.parquet") == FILES
