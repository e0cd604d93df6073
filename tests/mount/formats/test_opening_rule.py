"""Every file under what was named is read, or holds no samples, or gets the set refused."""

import json
import os

import pytest
from support.data import image_files, png, read_tree, write_tree
from support.hub import Hub
from support.mount import read_samples
from support.servers import use_hub
from support.streams import record_bytes, tar_bytes

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


def shard(name):
    """A tar of one sample, which says what file it is from."""
    return tar_bytes([("a.txt", name.encode())])


def folder_of(fs, *shards, others=None):
    return write_tree(fs.fresh("set"), {name: shard(name) for name in shards} | (others or {}))


def card(text):
    return {"README.md": f"---\nlicense: mit\nconfigs:\n{text}\n---\n# A set\n"}


def splits(fs, folder, *flags):
    info = fs.json("info", folder, *flags)
    return {
        os.path.relpath(f"{each.get('directory', folder.parent)}/{each['name']}", folder): each.get(
            "split"
        )
        for each in info["shards"]
    }


@pytest.mark.parametrize(
    "expected",
    [
        {"data/CC-2/0.tar": None, "data/CC-10/0.tar": None},
        {"train/0.tar": "train", "val2017/0.tar": "val", "extra/0.tar": "extra"},
        {"partial-train/0.tar": "partial-train", "test.clean/0.tar": "test.clean"},
        {"a_train-0.tar": "train", "test-0.tar": "test", "spare-0.tar": "spare"},
        {"eval_set-train.tar": "train", "eval_set-test.tar": "test"},
        {"train/deep/er/0.tar": "train", "test-0.tar": "test"},
        {"train_test/x_train.tar": "train", "train_test/x_test.tar": "test"},
        {f"data/{name}-00000-of-00001.tar": name for name in ("train_sft", "test", "other")},
    ],
)
def test_shards_at_any_depth_are_read_and_splits_keep_their_names(fs, expected):
    assert splits(fs, folder_of(fs, *expected)) == expected


def test_info_shows_what_was_taken_and_what_was_left(fs):
    strays = ["LICENSE", "a.py", "train/.0.tar.crc", "train/0.json", "cache-1f.arrow", "_SUCCESS"]
    others = dict.fromkeys(strays, "x") | {"assets/plot.png": png(1), "blank": ""}
    folder = folder_of(fs, "train/0.tar", "test/0.tar", others=others)
    left = [path for group in fs.json("info", folder)["left"] for path in group["files"]]
    assert sorted(left) == sorted(f"{folder}/{name}" for name in others)
    lines = fs.run("info", folder).stdout.splitlines()
    assert "  train: 1 sample in train/0.tar" in lines and "  figure: assets/plot.png" in lines


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test/0.h5", "x"),
        ("1.tar.incomplete", "x"),
        ("test.txt", "x"),
        ("test/cat/0.png", png(1)),
        ("more.json", '{"a": 1}\n{"a": 2}\n'),
        ("words.txt", "x" * 2**21),
        ("deep/0.tfrecord", record_bytes([{"a": [1]}])),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_file_that_may_hold_samples_is_named_with_a_way_on(fs, name, content):
    folder = folder_of(fs, "0.tar", others={name: content})
    line = fs.error("info", folder)
    assert f"{folder}/{name}" in line and "--only '*.tar'" in line
    assert splits(fs, folder, "--only", "*.tar") == {"0.tar": None}


def test_one_shard_among_very_many_pictures_is_noticed(fs):
    folder = folder_of(fs, "z.tar", others={f"a/{n}.png": png(1) for n in range(1100)})
    assert "z.tar" in fs.error("info", folder)
    assert fs.json("info", folder, "--only", "image")["samples"] == 1100


def test_a_mindrecord_set_further_down_is_named(fs):
    folder = folder_of(fs, "0.tar", others={"old/README": ""})
    fs.run("pack", write_tree(fs.fresh("source"), image_files()), folder / "old/set")
    assert f"{folder}/old/set" in fs.error("info", folder)


def test_links_and_mounts_inside_double_nothing(fs):
    folder = folder_of(fs, "v2/0.tar")
    for name, target in (("latest", "v2"), ("v2/loop", "."), ("up", "..")):
        (folder / name).symlink_to(target)
    (folder / "mnt").mkdir()
    with fs.mount(folder, at=folder / "mnt"):
        assert splits(fs, folder) == {"v2/0.tar": None}


@pytest.mark.parametrize("other", ["00000-of-00002", f"00000-of-00001-{'a' * 16}"])
def test_two_uploads_are_refused(fs, other):
    folder = folder_of(fs, "train-00000-of-00001.tar", f"train-{other}.tar")
    assert "two uploads" in fs.error("info", folder)


@pytest.mark.parametrize("name", ["data/train.parquet", "cat/0.png", "train.csv"])
def test_git_lfs_pointers_are_named(fs, name):
    folder = folder_of(fs, others={name: POINTER, "README.md": "x"})
    for spelling in (folder, folder / name):
        assert f"{folder}/{name}: only a Git LFS pointer" in fs.error("info", spelling)


@pytest.mark.parametrize(
    ("log", "inner", "kind"),
    [
        ("_delta_log/0.json", "k=1", "Delta"),
        ("metadata/v1.metadata.json", "data", "Iceberg"),
        (".hoodie/hoodie.properties", "k=1", "Hudi"),
    ],
)
def test_tables_with_a_log_are_refused_in_whole_and_in_part(fs, log, inner, kind):
    folder = folder_of(fs, f"{inner}/0.parquet", others={log: "{}"})
    for spelling in (folder, folder / inner, folder.parent):
        assert f"{kind} table" in fs.error("info", spelling)


def test_real_delta_tables_are_refused(fs, shared_data):
    tables = list((shared_data / "delta").iterdir())
    assert tables and all("a Delta table" in fs.error("info", table) for table in tables)


def test_tfds_names_its_splits_and_its_versions_stay_apart(fs):
    names = {
        f"1.0.0/my_test_set-{split}.tfrecord-00000-of-00001": split
        for split in ("train", "test-dev", "unlabelled")
    }
    files = dict.fromkeys(names, record_bytes([{"a": [1]}]))
    files |= {f"1.0.0/{name}": "{}" for name in ("dataset_info.json", "features.json")}
    folder = folder_of(fs, others=files | {"1.0.0/label.labels.txt": "x"})
    assert splits(fs, folder) == names
    write_tree(folder, {name.replace("1.0.0", "2.0.0"): data for name, data in files.items()})
    assert "name one of 1.0.0, 2.0.0" in fs.error("info", folder)


def test_tables_that_describe_tars_are_no_shards(fs):
    others = {"00000.parquet": "PAR1", "00000_stats.json": "{}"}
    assert splits(fs, folder_of(fs, "00000.tar", others=others)) == {"00000.tar": None}


def test_the_download_cache_gives_its_current_snapshot(fs):
    files = {f"snapshots/{commit}/0.tar": shard(commit) for commit in ("a1", "b2")}
    folder = write_tree(
        fs.dir / "datasets--o--n", files | {"refs/main": "b2", "blobs/9": shard("")}
    )
    assert splits(fs, folder) == {"snapshots/b2/0.tar": None}


CONFIGS = """
- config_name: en
  data_files: &files
  - {split: train, path: en/a-*}
  - {split: held_out, path: [./en/b-0.tar]}
- {config_name: fr, data_dir: fr}
- {config_name: same, data_files: *files}
"""


def test_a_config_is_chosen_and_a_mount_remembers_it(fs):
    names = ["en/a-0.tar", "en/b-0.tar", "fr/train.tar", "fr/test.tar"]
    folder = folder_of(fs, *names, others=card(CONFIGS))
    assert fs.error("info", folder).endswith("from en, fr, same")
    assert "en, fr, same" in fs.error("info", folder, "--config", "de")
    assert "no config 'de'" in fs.error("info", folder / "en", "--config", "de")
    assert splits(fs, folder, "--config", "fr") == {"fr/train.tar": "train", "fr/test.tar": "test"}
    mount = fs.mount(folder, options="config=same")
    rows = {row["txt"].decode(): row["split"] for row in read_samples(mount)}
    assert rows == {"en/a-0.tar": "train", "en/b-0.tar": "held_out"}
    assert fs.json("query", mount / "split=held_out") == ["00000001"]


def test_files_that_no_config_names_are_not_lost_in_silence(fs):
    others = card("- {config_name: default, data_files: data/a-*}") | {"raw/all.h5": "x"}
    folder = folder_of(fs, "data/a-0.tar", others=others)
    assert "raw/all.h5" in fs.run("info", folder).stderr
    write_tree(folder, {"data/b-0.tar": shard("b")})
    assert f"{folder}/data/b-0.tar" in fs.error("info", folder)
    assert splits(fs, folder, "--config", "default") == {"data/a-0.tar": None}


@pytest.mark.parametrize(
    ("configs", "words"),
    [
        ("- {config_name: a, data_files: [0.tar, 1.tar]}", "1.tar: README.md names this file"),
        ("- {config_name: a, data_files: ../*/0.tar}", "there are none"),
        ("- {config_name: a, data_files: [{split: x}]}", "data_files is a list"),
        ("- {config_name: a, data_files: []}", "names no file"),
        ("- {config_name: a, data_files: [], field: rows}", "names no file"),
        ("- {config_name: a, field: rows}", "`field`"),
        ("- {data_files: 0.tar}", "config_name"),
        ("- [", "README.md: line"),
    ],
)
def test_a_card_that_cannot_be_followed_is_refused(fs, configs, words):
    assert words in fs.error("info", folder_of(fs, "0.tar", others=card(configs)))


def test_a_config_of_loose_files_is_their_folder(fs):
    files = {f"{top}/{name}": data for top in "ab" for name, data in image_files().items()}
    configs = "- {config_name: a, data_dir: a}\n- {config_name: odd, data_files: '*/cat/*'}"
    folder = folder_of(fs, others=files | card(configs))
    assert read_tree(fs.mount(folder, options="config=a") / "files") == image_files()
    assert "not in the config odd" in fs.error("info", folder, "--config", "odd")


def test_a_table_beside_images_is_no_shard(fs):
    folder = folder_of(fs, others={"a.png": png(1), "train.csv": "id,label\na,4\n"})
    assert fs.json("info", folder)["format"] == "folder"


def test_the_rule_holds_on_the_hub(fs):
    files = {name: shard(name) for name in ("en/a-0.tar", "en/b-0.tar", "fr/train.tar")}
    with Hub() as hub:
        use_hub(fs, hub)
        hub.commit("o/n", files | {"README.md": card(CONFIGS)["README.md"].encode()})
        info = fs.json("info", "hf://datasets/o/n", "--config", "en")
        assert [each["split"] for each in info["shards"]] == ["train", "held_out"]
        hub.commit("o/n", files | {"de/x.h5": b"x"})
        assert "de/x.h5" in fs.run("info", "hf://datasets/o/n", code=1).stderr


def test_a_saved_dictionary_keeps_its_splits_and_their_order(fs):
    others = {"dataset_dict.json": json.dumps({"splits": ["zeta", "train"]})}
    folder = folder_of(fs, "zeta/0.tar", "train/0.tar", others=others)
    assert list(splits(fs, folder).values()) == ["zeta", "train"]
    (folder / "zeta/0.tar").unlink()
    assert f"{folder}/zeta: this split" in fs.error("info", folder)


def test_a_mindrecord_shard_that_is_named_like_a_table_opens_as_what_it_is(fs):
    files = {"cat/a.txt": b"one"}
    shard = fs.pack(files, "--compact", name="train.json")
    folder = write_tree(fs.fresh("set"), {"train.json": shard.read_bytes()})
    assert fs.files(folder) == files


def test_a_folder_opens_beside_the_shards_that_were_packed_from_it(fs):
    files = {"cat/a.txt": b"one", "dog/b.txt": b"two"}
    folder = write_tree(fs.dir / "pets", files)
    fs.run("pack", folder, "pets.mindrecord", "--shards", 2, "--compact")
    assert fs.json("info", "pets")["format"] == "folder"


@pytest.mark.parametrize("ending", [" \n", "\t\r\n", "\r"])
def test_a_card_gives_its_splits_however_its_lines_end(fs, ending):
    files = "  - {split: mine, path: a.tar}\n  - {split: yours, path: b.tar}"
    text = card(f"- config_name: default\n  data_files:\n{files}")["README.md"]
    folder = folder_of(fs, "a.tar", "b.tar", others={"README.md": text.replace("\n", ending)})
    assert splits(fs, folder) == {"a.tar": "mine", "b.tar": "yours"}


def test_a_star_in_a_folder_s_name_gets_the_way_on(fs):
    folder = folder_of(fs, "en/a.tar")
    assert "only='*.tar'" in fs.error("info", folder / "**/*.tar")
    assert len(fs.samples(folder_of(fs, "a*/b.tar") / "a*/*.tar")) == 1
