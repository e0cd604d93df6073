"""as/ and `copy --to LAYOUT`: what each layout holds, refuses and counts."""

import errno
import io
import json
import os
import random
import re
import stat
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from support.data import image_files, noise, npy, png, read_tree, sample_files, write_tree
from support.machine import fails_with, wait_until
from support.page_cache import needs_the_daemon
from support.pictures import wav
from support.servers import WebServer, reach_only_loopback
from support.stores import fork_of
from support.streams import tar_bytes

SPLITS = {
    f"{split}/{path}": png(split + path) for split in ("train", "val") for path in image_files()
}
CAPTIONS = {f"{n}.png": png(n) for n in "abc"} | {f"{n}.txt": f"a {n}".encode() for n in "abc"}


def samples_in(folder):
    return {path: data for path, data in read_tree(folder).items() if "README" not in path}


def readme(folder):
    return (folder / "README.txt").read_text()


def members(*tars):
    found = []
    for path in tars:
        with tarfile.open(path) as tar:
            found += [(each.name, tar.extractfile(each).read()) for each in tar if each.isfile()]
    return found


def rows_set(fs, rows):
    return fs.pack(sample_files(rows), "--classes=none")


def test_as_lists_what_the_columns_allow_and_logs_what_another_lacks(fs):
    mount = fs.mount(fs.pack(SPLITS))
    assert sorted(os.listdir(mount / "as")) == ["imagefolder", "webdataset"]
    assert os.listdir(mount / "label=1/@columns=data/as") == ["webdataset"]
    assert sorted(os.listdir(mount / "@columns=label/as")) == ["jsonl", "webdataset"]
    for path, lack in {
        "as/pairs": "`caption`",
        "as/speech": "a column of recordings",
        "as/jsonl": "`data`",
        "@columns=data/as/imagefolder": "`label`",
        "@columns=label/as/imagefolder": "a column of images",
    }.items():
        assert not (mount / path).exists()
        assert lack in next(line for line in mount.log.splitlines() if f" {path}: " in line)


def test_a_walk_of_the_mount_never_enters_a_layout(fs):
    mount = fs.mount(fs.pack(image_files()))
    assert not [folder for folder, _, _ in os.walk(mount) if "as" in folder.split("/")]
    assert "as/" in readme(mount)


@pytest.mark.parametrize("to", ["mindrecord", "webdataset", "tfrecord", "folder", "fork"])
def test_class_folders_come_out_as_they_went_in(fs, to):
    source = write_tree(fs.fresh("source"), SPLITS)
    if to == "fork":
        source = fork_of(fs, source)
    elif to != "folder":
        fs.run("pack", source, source := fs.dir / "new", "--to", to)
    mount = fs.mount(source, options="ro")
    assert samples_in(mount / "as/imagefolder") == SPLITS
    fs.run("copy", source, "out", "--to", "imagefolder")
    assert samples_in(fs.dir / "out") == SPLITS and readme(fs.dir / "out") == readme(
        mount / "as/imagefolder"
    )
    assert fs.files(fs.dir / "out") == SPLITS


def test_a_layouts_file_is_the_same_file_as_in_every_view(fs):
    mount = fs.mount(fs.pack(image_files()))
    own = os.stat(mount / "@shuffle=1/as/imagefolder/train/cat/001.png")
    assert own.st_ino == os.stat(mount / "columns/data/00000001.png").st_ino
    assert not (mount / "as/imagefolder/train/cat/001.jpg").exists()
    assert not (mount / "@head=1/as/imagefolder/train/cat/001.png").exists()


def test_every_view_has_all_the_classes_and_keeps_its_splits(fs):
    mount = fs.mount(fs.pack(SPLITS | {"test/x.png": png("x")}))
    top = mount / "split=val/label=2/@columns=data,label/as/imagefolder"
    assert sorted(os.listdir(top)) == ["README.md", "README.txt", "val"]
    assert sorted(os.listdir(top / "val")) == ["cat", "dog", "eel"]
    assert "2 class folders without a sample" in readme(top)
    assert os.listdir(mount / "as/imagefolder/test") == ["x.png"]
    assert "1 sample without a class" in readme(mount / "as/imagefolder")


@pytest.mark.parametrize(
    ("classes", "folders"),
    [
        ({0: "dog", 1: "cat"}, ["0_dog", "1_cat"]),
        ({n: str(n) for n in range(11)}, [f"{n:02}" for n in range(11)]),
        ({1: "a", 5: "b"}, ["a", "b"]),
        ({0: "crane", 1: "crane"}, ["0_crane", "1_crane"]),
        ({0: "../up", 1: "a\nb", 2: "crème "}, ["%2E.%2Fup", "a%0Ab", "crème%20"]),
    ],
)
def test_class_folders_sort_in_the_order_of_the_labels(fs, classes, folders):
    rows = [{"data": png(n), "label": n, "class_name": name} for n, name in classes.items()]
    schema = {"data": "bytes", "label": "int32", "class_name": "string"}
    files = sample_files(rows, {"columns": {key: {"type": to} for key, to in schema.items()}})
    top = fs.mount(fs.pack(files, "--classes=none")) / "as/imagefolder"
    assert sorted(os.listdir(top / "train")) == folders
    assert [list(read_tree(top / "train" / name).values()) for name in folders] == [
        [png(label)] for label in classes
    ]
    assert ("labels are not 0, 1, 2" in readme(top)) == (0 not in classes)


@pytest.mark.parametrize(("paths", "folders"), [("ba", ["0_b", "1_a"]), ("xx", ["0", "1"])])
def test_files_folders_name_the_classes_if_they_tell_them_apart(fs, paths, folders):
    rows = [{"data": png(n), "label": n, "file_name": f"{to}/1.png"} for n, to in enumerate(paths)]
    assert sorted(os.listdir(fs.mount(rows_set(fs, rows)) / "as/imagefolder/train")) == folders


def test_renamed_columns_fit_a_layout(fs):
    mount = fs.mount(rows_set(fs, [{"image": png(0), "said": "a cat"}]), options="edit")
    assert not (mount / "as/pairs").exists()
    (mount / "samples/00000000/said.txt").write_text("a dog\n")
    wanted = {"00000000.png": png(0), "00000000.txt": b"a dog\n"}
    assert samples_in(mount / "@rename=said:text/as/pairs") == wanted


def test_layouts_hold_resized_images(fs):
    files = {f"cat/{n}.png": png(n, side=32) for n in range(3)}
    view = fs.mount(fs.pack(files)) / "@resize=8"
    pictures = [data for _, data in members(view / "as/webdataset/train-00000.tar")[::3]]
    small = read_tree(view / "files")
    assert samples_in(view / "as/imagefolder/train") == small != files
    assert pictures == [small[name] for name in files]


def test_another_column_gives_the_classes(fs):
    rows = [{"data": png(n), "label": 0, "kind": kind} for n, kind in enumerate("ba")]
    top = fs.mount(rows_set(fs, rows)) / "@label=kind/as/imagefolder"
    assert samples_in(top) == {"train/a/00000001.png": png(1), "train/b/00000000.png": png(0)}
    assert "no place for 1 column: label" in readme(top)


def test_file_names_are_safe_distinct_and_have_an_extension(fs):
    names = {
        "a/x.png": "x.png",
        "b/x.png": "x~00000001.png",
        "C:\\y\\x.JPEG": "x~00000002.JPEG",
        "v1.2": "v1.2.png",
        ".hidden.png": "%2Ehidden.png",
        "two\nlines\u2028.png": "two%0Alines%E2%80%A8.png",
        "../..": "%2E..png",
        "dir/": "00000007.png",
    }
    rows = [{"data": png(name), "file_name": name, "label": 0} for name in [*names, "é" * 300]]
    mount = fs.mount(rows_set(fs, rows))
    found = read_tree(mount / "@shuffle=3/@head=9/as/imagefolder/train/0")
    assert {name: found.pop(name) for name in names.values()} == {
        shown: png(stored) for stored, shown in names.items()
    }
    assert [name[:2] + name[-4:] for name in found] == ["éé.png"]
    assert len(os.listdir(mount / "@even=20/as/imagefolder/train/0")) == 20


def test_pending_edits_show_at_once(fs):
    mount = fs.mount(fork_of(fs, fs.pack(image_files(each=2))), options="edit")
    top = mount / "as/imagefolder/train"
    assert len(read_tree(top)) == 6 and len(members(mount / "as/webdataset/train-00000.tar")) == 18
    os.remove(mount / "files/cat/000.png")
    os.rename(mount / "by/class_name/dog/00000002", mount / "by/class_name/eel/00000002")
    (mount / "samples/00000001/data.png").write_bytes(png("new"))
    for _ in range(2):
        found = read_tree(top)
        assert found["cat/001.png"] == png("new") and png("dog/000.png") in found.values()
        assert [len(os.listdir(top / name)) for name in ("cat", "dog", "eel")] == [1, 1, 3]
        pictures = members(mount / "as/webdataset/train-00000.tar")[::3]
        assert sorted(data for _, data in pictures) == sorted(found.values())
        mount.commit()
    with fails_with(errno.EROFS):
        os.remove(top / "cat/001.png")


def test_a_live_commit_shows_in_a_layout(fs):
    mount = fs.mount(fs.pack(image_files(("cat", "eel"), 1)))
    assert len(samples_in(mount / "as/imagefolder")) == 2
    write_tree(mount / "staging", {"dog/000.png": png(0), "cat/001.png": png(1)})
    mount.commit()
    assert sorted(samples_in(mount / "as/imagefolder/train")) == [
        "0_cat/000.png",
        "0_cat/001.png",
        "1_eel/000.png",
        "2_dog/000.png",
    ]


def test_pairs_come_out_with_nothing_lost(fs):
    files = CAPTIONS | {f"{n}.json": b"{}" for n in "abc"} | {f"{n}.lab": b"x" for n in "abc"}
    found = samples_in(fs.mount(fs.pack(files, "--pair=ext")) / "as/pairs")
    rebuilt = {}
    for n in range(3):
        rest = json.loads(found.pop(f"{n:08}.columns.json"))
        for kind in ("png", "txt", "json", "lab"):
            rebuilt[rest[f"{kind}_file_name"]] = found.pop(f"{n:08}.{kind}")
    assert rebuilt == files and not found


def test_a_pair_has_its_caption_its_mask_and_its_arrays(fs):
    vector = np.arange(3, dtype=np.float32)
    row = {"a_mask": png(0), "image": png(1), "caption": 'a "cat"', "vector": vector, "id": 7}
    found = samples_in(fs.mount(rows_set(fs, [row])) / "as/pairs")
    assert np.array_equal(np.load(io.BytesIO(found.pop("00000000.vector.npy"))), vector)
    assert found == {
        "00000000.png": png(1),
        "00000000.txt": b'a "cat"\n',
        "00000000.a_mask.png": png(0),
        "00000000.json": b'{"id":7}\n',
    }


def kaldi_table(path):
    lines = path.read_text().splitlines()
    assert lines == sorted(lines, key=str.encode)
    return dict(line.split(maxsplit=1) for line in lines)


def test_names_and_transcripts_stay_text_in_kaldis_files(fs):
    said = {
        "b|.wav": ("one\nu2 touch x |", "z y"),
        "rm -rf x |": ("two\u2028lines", "z"),
        "a\n.wav": ("tab\tbed", "a\u00a0|"),
        "blank.wav": (" \u3000", "z"),
    }
    rows = [
        {"data": wav(80 * (n + 1)), "file_name": name, "text": text, "speaker": speaker}
        for n, (name, (text, speaker)) in enumerate(said.items())
    ]
    rows.append({"data": b"RIFF0000WAVE", "file_name": "cut.wav", "text": "x", "speaker": "z"})
    top = fs.mount(rows_set(fs, rows), at=fs.fresh("a b")) / "as/speech"
    paths, texts, speakers = (kaldi_table(top / name) for name in ("wav.scp", "text", "utt2spk"))
    assert {texts[key]: open(path, "rb").read() for key, path in paths.items()} == {
        "one u2 touch x |": wav(80),
        "two lines": wav(160),
        "tab bed": wav(240),
    }
    assert all(path.endswith(".wav") for path in paths.values())
    assert all(key.startswith(f"{name}-") for key, name in speakers.items())
    assert kaldi_table(top / "spk2utt") == {name: key for key, name in speakers.items()}
    assert sorted(kaldi_table(top / "reco2dur").values()) == ["0.01", "0.02", "0.03"]
    manifest = [json.loads(line) for line in open(top / "manifest.jsonl")]
    assert {row["file_name"]: (row["text"], row["speaker"]) for row in manifest} == said
    for count in (
        "1 sample without a recording",
        "1 sample without a transcript",
        "3 samples with",
    ):
        assert count in readme(top)


@pytest.mark.parametrize("name", ["wav.scp", "manifest.jsonl"])
def test_the_recordings_that_a_list_names_are_fetched_ahead(fs, name):
    rows = [{"data": wav(80), "text": "hello"}] * 100
    mount = fs.mount(rows_set(fs, rows), options="ro")
    paths = re.findall(r"/.*?\.wav", (mount / "as/speech" / name).read_text())
    for path in paths[:10]:
        assert Path(path).read_bytes() == wav(80)
    wait_until(lambda: not needs_the_daemon(paths[40]), "the prefetcher")


def test_a_copy_lists_its_own_paths(fs):
    source = rows_set(fs, [{"data": wav(80), "text": "hello"}])
    fs.run("copy", source, "out", "--to", "speech")
    assert kaldi_table(fs.dir / "out/wav.scp") == {"00000000": f"{fs.dir}/out/audio/00000000.wav"}
    assert "not one line" in fs.error("copy", source, "a\nb", "--to", "speech")


def test_a_virtual_tar_has_the_members_of_a_written_one_and_is_seekable(fs):
    rows = [
        {
            "data": noise(size, size),
            "file_name": name,
            "label": size,
            "array": np.arange(size + 1, dtype=np.int64),
        }
        for size, name in zip(
            (0, 511, 512, 300_000, 7),
            ("a.bin", "é.bin", "d/" * 70 + "x.bin", "a.bin", "x.y.bin"),
            strict=True,
        )
    ]
    source = rows_set(fs, rows)
    fs.run("copy", source, "out", "--to", "webdataset", "--steps", "@shuffle=1")
    tar = fs.mount(source) / "@shuffle=1/as/webdataset/train-00000.tar"
    pieces = {}
    with open(tar, "rb", buffering=0) as file:
        rng = random.Random(0)
        for offset in (rng.randrange(tar.stat().st_size) for _ in range(30)):
            pieces[offset] = os.pread(file.fileno(), 5000, offset)
    whole = tar.read_bytes()
    assert pieces == {offset: whole[offset : offset + 5000] for offset in pieces}
    assert members(tar) == members(*(fs.dir / "out").glob("*.tar"))
    listing = subprocess.run(["tar", "tf", tar], capture_output=True, check=True)
    assert not listing.stderr and listing.stdout.count(b"\n") == len(members(tar))
    (fs.dir / "saved.tar").write_bytes(whole)
    assert [row["data"] for row in fs.samples("saved.tar")] == [
        row["data"] for row in fs.samples("out")
    ]


def test_real_tars_have_the_members_of_their_copies(fs, shared_data):
    tars = sorted((shared_data / "webdataset").glob("*.tar"))
    taken = [tar for tar in tars if fs.run("info", tar, code=None).returncode == 0]
    assert taken
    for tar in taken:
        out = fs.fresh("out") / "tars"
        fs.run("copy", tar, out, "--to", "webdataset")
        with fs.mount(tar) as mount:
            shown = members(*sorted((mount / "as/webdataset").glob("*.tar")))
        assert shown == members(*sorted(out.glob("*.tar"))), tar


def test_a_tar_comes_out_with_its_members(fs):
    files = {
        f"{key}.{kind}": data
        for key in "ba"
        for kind, data in {
            "cls": b"3",
            "json": b'{"w": 1}',
            "npy": npy([1]),
            "png": png(key),
        }.items()
    }
    (fs.dir / "a.tar").write_bytes(tar_bytes(files))
    assert dict(members(fs.mount("a.tar") / "as/webdataset/train-00000.tar")) == files


def test_shards_keep_the_views_order_within_each_split(fs):
    rows = [{"id": n, "split": ("dev-clean", "train", "train", "")[n % 4]} for n in range(20_004)]
    table = "".join(json.dumps(row) + "\n" for row in rows)
    view = fs.mount(write_tree(fs.fresh("t"), {"a.jsonl": table}) / "a.jsonl") / "@sort=-id"
    assert sorted(name for name in os.listdir(view / "as/webdataset") if ".tar" in name) == [
        "dev-clean-00000.tar",
        "train-00000.tar",
        "train-00001.tar",
        "unsplit-00000.tar",
    ]
    wanted = [row for row in reversed(rows) if row["split"] == "train"]
    tars = sorted((view / "as/webdataset").glob("train-*"))
    assert [json.loads(data) for _, data in members(*tars)] == wanted
    assert list(map(json.loads, open(view / "as/jsonl/train-00000.jsonl"))) == wanted


def test_an_empty_view_has_empty_layouts(fs):
    view = fs.mount(fs.pack(CAPTIONS, "--pair=ext")) / "@head=0"
    assert samples_in(view / "as/pairs") == samples_in(view / "as/imagefolder") == {}
    assert members(view / "as/webdataset/train-00000.tar") == []


@pytest.mark.tools("nginx")
def test_a_remote_set_gives_the_same_layouts(fs):
    source = fs.pack(CAPTIONS, "--pair=ext")
    reach_only_loopback(fs)
    with WebServer(fs.fresh("web"), root=source.parent) as server:
        url = f"{server.url}/{source.name}"
        with fs.mount(url) as remote, fs.mount(source) as local:
            assert read_tree(remote / "as/pairs") == read_tree(local / "as/pairs")
            tar = "as/webdataset/train-00000.tar"
            assert members(remote / tar) == members(local / tar)
            fs.run("copy", url, "out", "--to", "pairs")
            assert read_tree(fs.dir / "out") == read_tree(local / "as/pairs")


def test_copy_to_files_writes_a_views_files_as_private_as_the_set(fs):
    source = fs.pack(SPLITS)
    source.chmod(0o600)
    args = (source, "out", "--to", "files", "--steps", "split=val")
    planned = fs.json("copy", *args, "--dry-run")
    assert not (fs.dir / "out").exists()
    assert fs.json("copy", *args) == planned | {"dry_run": False}
    wanted = {path: data for path, data in SPLITS.items() if path.startswith("val/")}
    assert read_tree(fs.dir / "out") == wanted
    assert (planned["files"], planned["bytes"]) == (12, sum(map(len, wanted.values())))
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (fs.dir / "out").rglob("*")}
    assert modes == {0o600, 0o700}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--overwrite"], "replaces nothing"),
        (["--update", "a.csv"], "`shardfs fork`"),
        (["--shards", "2"], "takes no `shards`"),
        (["--new-key-file", "key"], "plain files"),
    ],
)
def test_copy_refuses_what_only_a_set_can_take(fs, flags, cause):
    assert cause in fs.run("copy", "set", "out", "--to", "pairs", *flags, code=2).stderr


def test_a_copy_never_puts_two_classes_in_one_folder(fs):
    sets = [fs.pack(image_files([name])) for name in ("cat", "dog")]
    args = ("copy", *sets, "out", "--to", "imagefolder")
    assert "--classes merge" in fs.error(*args)
    assert "copy to a new set" in fs.error(*args, "--classes", "merge")
    assert not (fs.dir / "out").exists()


def test_a_copy_is_all_or_nothing(fs):
    source = fs.pack({f"a/{n}.png": png(n) + noise(2000, n) for n in range(20)})
    work = fs.fresh("work")
    write_tree(work, {"taken/mine": b"x"})
    assert "exists" in fs.error("copy", source, work / "taken", "--to", "files")
    assert "`caption`" in fs.error("copy", source, work / "out", "--to", "pairs")
    stored = source.read_bytes()
    source.write_bytes(stored.replace(noise(2000, 15), noise(2000, "other")))
    assert "checksum" in fs.error("copy", source, work / "out", "--to", "imagefolder")
    assert os.listdir(work) == ["taken"] and read_tree(work) == {"taken/mine": b"x"}


def test_a_full_disk_leaves_nothing(fs):
    source, work = fs.pack(image_files()), fs.fresh("work")
    fs.error("copy", source, work / "out", "--to", "files", prefix=["prlimit", "--fsize=10"])
    assert os.listdir(work) == []


@pytest.mark.tools("strace")
def test_what_a_killed_copy_left_is_not_in_the_next(fs):
    source, work = fs.pack(image_files()), fs.fresh("work")
    args = ("copy", source, work / "out", "--to")
    killer = ["strace", "-fqo/dev/null", "--trace=syncfs", "--inject=syncfs:signal=KILL"]
    fs.run(*args, "files", prefix=killer, code=None)
    assert len(read_tree(work)) == 12 and not (work / "out").exists()
    fs.run(*args, "imagefolder")
    assert os.listdir(work) == ["out"]
    assert sorted(os.listdir(work / "out")) == ["README.md", "README.txt", "train"]


def test_a_copy_of_an_encrypted_set_needs_plain(fs):
    key = write_tree(fs.dir, {"key": "0123456789abcdef"}) / "key"
    key.chmod(0o600)
    args = ("copy", fs.pack(image_files(), "--new-key-file", key), "out", "--to", "files")
    assert "--plain" in fs.error(*args, "--key-file", key)
    fs.run(*args, "--key-file", key, "--plain")
    assert read_tree(fs.dir / "out") == image_files()
