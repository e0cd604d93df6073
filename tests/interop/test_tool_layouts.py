"""Runs each section of docs/layouts.md as printed, and checks what the tool then has."""

import io
import json
import os
import re
from pathlib import Path

import datasets
import lhotse
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from PIL import Image
from support.data import image_files, png, read_tree, write_tree
from support.tool_page import SECTIONS, following, mount_as
from torchvision.datasets import ImageFolder

# Left to guess, `datasets` would take the last class for a split.
CLASSES = ("cat", "crème 🐈", "train")
PHOTOS = {
    f"{split}/{path}": png(split + path)
    for split in ("test", "train")
    for path in image_files(CLASSES, 3)
}


@pytest.fixture(autouse=True)
def _own_caches(fs, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", fs.dir / "hf")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


def mount_photos(fs):
    fs.run("pack", write_tree(fs.fresh("source"), PHOTOS), "photos.mindrecord")
    return mount_as(fs, "photos", "photos.mindrecord")


def pixels(image):
    return np.asarray(
        (Image.open(io.BytesIO(image)) if isinstance(image, bytes) else image).convert("L")
    ).tobytes()


def labelled(split):
    return sorted(
        (pixels(data), CLASSES.index(path.split("/")[1]))
        for path, data in PHOTOS.items()
        if path.startswith(split)
    )


def test_image_folder(fs):
    mount = mount_photos(fs)
    with following(fs, "torchvision, timm and Keras") as data:
        assert data.classes == list(CLASSES)
        assert sorted((pixels(image), label) for image, label in data) == labelled("train")
    assert ImageFolder(mount / "label=2/as/imagefolder/test", allow_empty=True).targets == [2] * 3


def test_loaders_arrive_at_the_labels_of_a_class_list_that_is_not_sorted(fs):
    names, labels = ["tench", "goldfish", "unseen", "ant"], [3, 0, 1]
    features = datasets.Features(image=datasets.Image(), kind=datasets.ClassLabel(names=names))
    rows = {"image": [{"bytes": png(n), "path": None} for n in labels], "kind": labels}
    datasets.Dataset.from_dict(rows, features).to_parquet(fs.dir / "a.parquet")
    top = fs.mount("a.parquet") / "as/imagefolder"
    wanted = [(pixels(png(n)), n) for n in sorted(labels)]
    assert [(pixels(x), y) for x, y in ImageFolder(top / "train", allow_empty=True)] == wanted
    loaded = datasets.load_dataset(str(top))["train"]
    assert [(pixels(row["image"]), row["label"]) for row in loaded] == wanted


def test_datasets(fs):
    mount = mount_photos(fs)
    rows = [
        {"text": f'line\n"{n}" é', "score": n / 8, "chat": [{"role": "user", "ok": n > 5}]}
        for n in range(8)
    ]
    folder = fs.fresh("shards")
    for split, part in {"train": rows, "validation": rows[:6]}.items():
        pq.write_table(pa.Table.from_pylist(part), folder / f"{split}-00000-of-00001.parquet")
    mount_as(fs, "texts", folder)
    with following(fs, "Hugging Face `datasets`") as (photos, texts):
        assert {name: split.to_list() for name, split in texts.items()} == {
            "train": rows[4:],
            "validation": rows[4:6],
        }
        for name in ("train", "test"):
            assert photos[name].features["label"].names == list(CLASSES)
            found = sorted((pixels(row["image"]), row["label"]) for row in photos[name])
            assert found == labelled(name)
    one_class = datasets.load_dataset(str(mount / "label=1/as/imagefolder"))
    assert list(one_class["test"]["label"]) == [1] * 3
    tars = datasets.load_dataset(str(mount / "as/webdataset"))
    assert sorted((pixels(row["png"]), row["cls"]) for row in tars["test"]) == labelled("test")


def test_datasets_loaders_by_name(fs):
    files = {f"{split}/{path}": png(path) for split in ("train", "val") for path in image_files()}
    mount = fs.mount(fs.pack(files))
    photos = datasets.load_dataset("imagefolder", data_dir=mount / "as/imagefolder")
    assert list(photos["validation"]["label"]) == [0] * 4 + [1] * 4 + [2] * 4
    rows = datasets.load_dataset("json", data_dir=mount / "@columns=file_name/as/jsonl")
    assert [*rows["train"]["file_name"], *rows["validation"]["file_name"]] == list(files)


def test_pairs(fs):
    mount = mount_as(fs, "captions", fs.pack({"a.png": png(0), "a.txt": "a cat"}, "--pair=ext"))
    with following(fs, "Diffusion trainers and aligners"):
        printed = re.findall(r"\d{8}\.\w+", SECTIONS["Diffusion trainers and aligners"][1])
        assert sorted(os.listdir(mount / "as/pairs")) == [*sorted(printed), "README.txt"]


def flac(samples):
    file = io.BytesIO()
    soundfile.write(file, samples, 16000, format="FLAC")
    return file.getvalue()


def test_lhotse_gets_librispeech_with_nothing_lost(fs):
    rng, files, wanted = np.random.default_rng(0), {}, {}
    for split, speaker in (("dev-clean", 19), ("dev-clean", 198), ("dev-clean", 2), ("test", 5)):
        stem, lines = f"{split}/{speaker}/7/{speaker}-7", ""
        for n in range(2):
            key = f"{speaker}-7-{n:04}"
            sound = rng.integers(-999, 999, rng.integers(800, 4000), np.int16)
            files[f"{stem}-{n:04}.flac"] = flac(sound)
            lines += f"{key} IT'S {key} |\n"
            if split == "dev-clean":
                wanted[key] = (f"IT'S {key} |", str(speaker), sound.tolist())
        files[f"{stem}.trans.txt"] = lines
    mount = mount_as(fs, "talks", fs.pack(files))
    with following(fs, "lhotse, Kaldi and NeMo"):
        sounds = lhotse.load_manifest("manifests/recordings.jsonl.gz").to_eager()
        said = lhotse.load_manifest("manifests/supervisions.jsonl.gz").to_eager()
    lhotse.validate_recordings_and_supervisions(sounds, said, read_data=True)
    assert wanted == {
        each.id: (each.text, each.speaker, (sounds[each.id].load_audio()[0] * 32768).tolist())
        for each in said
    }
    rows = list(map(json.loads, (mount / "as/speech/manifest.jsonl").read_text().splitlines()))
    assert {row["file_name"]: Path(row["audio_filepath"]).read_bytes() for row in rows} == {
        path: data for path, data in files.items() if path.endswith(".flac")
    }
    assert [(row["split"], row["speaker"], row["chapter"]) for row in rows[-1:]] == [("test", 5, 7)]


def test_webdataset(fs):
    mount = mount_photos(fs)
    order = (mount / "@shuffle=1/split=train/lists/data.list").read_text().splitlines()
    with following(fs, "`webdataset`") as data:
        found = [(pixels(image), label) for image, label in data]
    assert [image for image, _ in found] == [pixels(Path(path).read_bytes()) for path in order]
    assert sorted(found) == labelled("train")


def test_without_a_mount(fs):
    mount = mount_photos(fs)
    with following(fs, "Without a mount"):
        small = read_tree(fs.dir / "small/test")
        assert small == read_tree(mount / "@per=label:2/as/imagefolder/test") and len(small) == 6
        assert read_tree(fs.dir / "unpacked") == PHOTOS
