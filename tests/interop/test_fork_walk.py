"""Runs docs/fork.md as printed, on Parquet in a bucket, and checks each step's result."""

import contextlib
import random
import re

import datasets
import numpy as np
import pyarrow.parquet as pq
from interop.test_recipes import Kitchen
from support.data import CHECKOUT, sample_names, write_tree
from support.machine import mount_table, require_fuse, shell
from support.servers import SECRET_KEY, Bucket, S3Server, use_s3
from support.servers_proxy import Proxy

PAGE = (CHECKOUT / "docs/fork.md").read_text()
TRAIN, TEST = 400, 60
MISLABELLED = 7
COPIES = {100: 20, TRAIN + 5: 30}  # Each is a copy of an earlier sample.


def make_base(kitchen):
    """Writes a set into `base` and more images into `new`. Returns their rows and features."""
    photos = list(zip(kitchen.photos.values(), kitchen.labels, strict=True))
    random.Random(0).shuffle(photos)
    bag, trouser = map(kitchen.classes.index, ("bag", "trouser"))
    trousers = [np.asarray(pixels(data), float) for data, label in photos if label == trouser]
    # The most usual trouser, of which any model is sure.
    usual = min(trousers, key=lambda each: np.abs(each - np.mean(trousers, 0)).sum())
    at = next(n for n, (data, _) in enumerate(photos) if np.array_equal(pixels(data), usual))
    photos.insert(MISLABELLED, (photos.pop(at)[0], bag))
    for copy, original in COPIES.items():
        photos[copy] = photos[original]
    rows = [
        {"image": {"bytes": data, "path": f"{n}.png"}, "label": label}
        for n, (data, label) in enumerate(photos)
    ]
    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(names=kitchen.classes)
    )
    for name, part in (
        ("train-00000-of-00002", rows[: TRAIN // 2]),
        ("train-00001-of-00002", rows[TRAIN // 2 : TRAIN]),
        ("validation-00000-of-00001", rows[TRAIN : TRAIN + TEST]),
    ):
        datasets.Dataset.from_list(part, features).to_parquet(kitchen / f"base/{name}.parquet")
    new = {}
    for row in sorted(rows[TRAIN + TEST :], key=lambda row: kitchen.classes[row["label"]]):
        path = f"train/{kitchen.classes[row['label']]}/{row['image']['path']}"
        new[path] = row | {"image": row["image"] | {"path": path}}
    write_tree(kitchen / "new", {path: row["image"]["bytes"] for path, row in new.items()})
    return rows[: TRAIN + TEST], [new[path] for path in sorted(new)], features


def pixels(data):
    return datasets.Image().decode_example({"bytes": data, "path": None})


def predictions(kitchen):
    table = pq.read_table(kitchen / "predictions.parquet").to_pylist()
    return {row.pop("file"): row for row in table}


def walk(fs, kitchen, rows, new):
    """Returns the rows that are to be left, by name."""
    blocks = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
    fork, model, attach, mend, again, undo, share, write, _ = blocks
    kitchen.run(fork)
    assert (kitchen / "clean.shardfs").stat().st_size < 64 << 10

    (kitchen / "predict.py").write_text(model)
    assert "added the column embedding, float32[" in kitchen.run(attach)
    first = predictions(kitchen)
    wrong = [n for n, row in enumerate(rows) if first[f"{n}.png"]["predicted"] != row["label"]]
    wrong.sort(key=lambda n: -first[f"{n}.png"]["confidence"])
    assert MISLABELLED in wrong[:5]

    shown = kitchen.run(mend)
    assert re.findall(r"(?m)^(\d{8}),", shown) == sample_names(wrong[:5])
    added = range(len(rows), len(rows) + len(new))
    left = {n: row for n, row in enumerate(rows + new) if n not in COPIES}
    bag, trouser = map(kitchen.classes.index, ("bag", "trouser"))
    left[MISLABELLED] = left[MISLABELLED] | {"label": trouser}
    review = fs.json("diff", "clean.shardfs")
    assert (review["added"], review["dropped"]) == (sample_names(added), sample_names(COPIES))
    assert review["changed"] == [
        {
            "sample": f"{MISLABELLED:08}",
            "columns": {
                "label": {"old": bag, "new": trouser},
                "class_name": {"old": "bag", "new": "trouser"},
            },
        }
    ]
    assert fs.json("query", "clean.shardfs", "predicted!=0..9") == sample_names(added)

    assert "First review" in kitchen.run(again)
    assert len(fs.json("query", "clean.shardfs", "")) == len(left) - 20
    shown = kitchen.run(undo)
    assert "dropped: 20 samples\n" in shown and "class_name: 'bag' -> 'trouser'" in shown
    assert fs.json("query", "clean.shardfs", "") == sample_names(left)

    listed = re.findall(r"(?m)^\d{8}$", kitchen.run(share))
    assert listed == sample_names(n for n, row in left.items() if row["label"] == trouser)
    assert SECRET_KEY.encode() not in (kitchen / "clean.shardfs").read_bytes()
    (kitchen / "clean.shardfs").unlink()
    kitchen.run(write)
    return left


def test_the_walk_of_the_manual_never_writes_to_the_bucket(fs, monkeypatch):
    require_fuse()
    monkeypatch.setattr("interop.test_recipes.COUNT", TRAIN + TEST + 6)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", fs.dir / "hf")
    with S3Server(fs.fresh("s3")) as server, Proxy(server.url) as proxy:
        use_s3(fs, proxy.url)
        kitchen = Kitchen(fs)
        rows, new, features = make_base(kitchen)
        server.request("PUT", "/datasets")
        bucket = Bucket(server, "datasets")
        bucket.put_folder(kitchen / "base", "fashion/")
        before = {key: bucket.get(key) for key in bucket.keys()}  # noqa: SIM118
        try:
            left = walk(fs, kitchen, rows, new)
        finally:
            if kitchen / "mnt" in mount_table():
                shell('fusermount3 -uz "$1"', kitchen / "mnt")
        assert {request.method for request in proxy.requests} == {"GET"}
        assert {key: bucket.get(key) for key in bucket.keys()} == before  # noqa: SIM118

    script = {}
    with contextlib.chdir(fs.dir):
        exec(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1], script)
    cleaned, last = script["cleaned"], predictions(kitchen)
    assert set(cleaned) == {"train", "validation"}
    for name, split in cleaned.items():
        assert dict(split.features) == dict(features) | {
            "predicted": datasets.Value("int64"),
            "confidence": datasets.Value("float32"),
            "embedding": datasets.List(datasets.Value("float32")),
        }
        assert split.cast_column("image", datasets.Image(decode=False)).to_list() == [
            row | last[row["image"]["path"]]
            for n, row in left.items()
            if (TRAIN <= n < TRAIN + TEST) == (name == "validation")
        ]
