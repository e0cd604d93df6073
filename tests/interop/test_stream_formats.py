"""`webdataset` and MindSpore's TFRecordDataset, on the other side of our tars and TFRecords."""

import mindspore.dataset as ds
import numpy as np
import pytest
import webdataset
from support.data import png, sample_files

ROWS = [
    {
        "image": png(i),
        "label": i % 3,
        "weight": i / 10,
        "caption": f"猫 {i}",
        "box": np.arange(4, dtype=np.float32).reshape(2, 2) + i,
    }
    for i in range(7)
]


def shards_of(fs, kind):
    fs.run("copy", fs.pack(sample_files(ROWS)), "new", f"--to={kind}")
    return sorted(map(str, (fs.dir / "new").glob("*-of-*")))


def test_what_webdataset_writes_mounts(fs):
    with webdataset.ShardWriter(f"{fs.dir}/set-%03d.tar.gz", maxcount=3, verbose=0) as writer:
        for i, row in enumerate(ROWS):
            sample = {"png": row["image"], "cls": row["label"], "json": {"text": row["caption"]}}
            writer.write({"__key__": f"n.{i}/é{i}", **sample})
    samples = fs.samples("set-{000..002}.tar.gz")
    assert [(s["file_name"], s["png"], s["label"], s["json_text"]) for s in samples] == [
        (f"n.{i}/é{i}", row["image"], row["label"], row["caption"]) for i, row in enumerate(ROWS)
    ]


def test_webdataset_decodes_what_we_write(fs):
    dataset = webdataset.WebDataset(shards_of(fs, "webdataset"), shardshuffle=False)
    samples = list(dataset.decode("l8").to_tuple("png", "cls", "json", "box.npy"))
    for (image, label, fields, box), row in zip(samples, ROWS, strict=True):
        assert (image.shape, label) == ((8, 8), row["label"])
        assert fields == {"caption": row["caption"], "weight": row["weight"]}
        assert isinstance(fields["weight"], float)
        assert box.dtype == np.float32 and np.array_equal(box, row["box"])


def test_mindspore_reads_what_we_write(fs):
    dataset = ds.TFRecordDataset(shards_of(fs, "tfrecord"), shuffle=False, num_parallel_workers=1)
    samples = dataset.create_dict_iterator(num_epochs=1, output_numpy=True)
    for sample, row in zip(samples, ROWS, strict=True):
        assert sample["image"].tobytes() == row["image"]
        assert sample["caption"].tobytes().decode() == row["caption"]
        assert sample["label"].tolist() == [row["label"]]
        assert sample["weight"].tolist() == [pytest.approx(row["weight"])]
        assert sample["box"].tolist() == row["box"].ravel().tolist()
