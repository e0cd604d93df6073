"""huggingface_hub and `datasets` load from the mock Hub, and a mount of it gives the same."""

import io
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import png, read_tree
from support.hub import TOKEN, Hub
from support.machine import PATIENCE
from support.mount import read_samples
from support.servers import use_hub

CLASSES = ["pie", "cake", "soup"]
SPLITS = {"train": range(6), "test": range(6, 9)}
# The libraries read HF_ENDPOINT when they are imported, so they get a process of their own.
PEERS = """
import json, os, sys

def only_loopback(event, arguments):
    assert event != "socket.getaddrinfo" or arguments[0] == "127.0.0.1", arguments

sys.addaudithook(only_loopback)
import datasets, huggingface_hub as hub

datasets.config.USE_PARQUET_EXPORT = False  # That is another host's service.
found = {"files": hub.list_repo_files("me/food", repo_type="dataset"), "errors": []}
for name, revision in ("me/none", None), ("me/food", "none"), ("me/food", None):
    try:
        hub.hf_hub_download(name, "README.md", repo_type="dataset", revision=revision, token=False)
    except hub.errors.HfHubHTTPError as error:
        found["errors"].append(type(error).__name__)
for how, streams in ("loaded", False), ("streamed", True):
    splits = datasets.load_dataset("me/food", streaming=streams)
    found[how] = sorted(
        [split, row["label"], row["image"]["bytes"].hex()]
        for split in splits
        for row in splits[split].cast_column("image", datasets.Image(decode=False))
    )
print(json.dumps(found), flush=True)
os._exit(0)  # After streaming, the libraries' threads can abort an orderly exit.
"""


def parquet_of(numbers):
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": CLASSES}}
    rows = [{"image": {"bytes": png(n), "path": f"{n}.png"}, "label": n % 3} for n in numbers]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), out)
    return out.getvalue()


FOOD = {
    "README.md": b"---\nlicense: mit\n---\n# Food\n",
    "data/test-00000-of-00001.parquet": parquet_of(SPLITS["test"]),
    "data/train-00000-of-00002.parquet": parquet_of(SPLITS["train"][:3]),
    "data/train-00001-of-00002.parquet": parquet_of(SPLITS["train"][3:]),
}


@pytest.fixture
def hub(fs):
    with Hub(page_size=2) as mock:
        use_hub(fs, mock)
        fs.env["HF_TOKEN"] = TOKEN
        mock.commit("me/food", FOOD, access="gated")
        yield mock


def classes_in(folder):
    """The contents of each class folder."""
    return {path.name: set(read_tree(path).values()) for path in folder.iterdir()}


def test_a_mount_has_the_rows_that_datasets_loads(fs, hub):
    fs.env |= {"USE_TORCH": "0", "USE_TF": "0", "USE_JAX": "0"}  # They are slow to import.
    peers = subprocess.run(
        [sys.executable, "-c", PEERS], env=fs.env, capture_output=True, timeout=5 * PATIENCE
    )
    assert peers.returncode == 0, peers.stderr.decode()
    found = json.loads(peers.stdout)
    assert sorted(found["files"]) == sorted(FOOD)
    assert found["errors"] == ["RepositoryNotFoundError", "RevisionNotFoundError", "GatedRepoError"]
    samples = read_samples(fs.mount("hf://datasets/me/food").path)
    ours = sorted([sample["split"], sample["label"], sample["image"].hex()] for sample in samples)
    assert len(ours) == 9 and ours == found["loaded"] == found["streamed"]


def test_one_mount_gives_class_folders_and_a_gallery(fs, hub):
    mount = fs.mount("hf://datasets/me/food")
    assert classes_in(mount / "split=train/folders/image/class_name") == {
        name: {png(label), png(label + 3)} for label, name in enumerate(CLASSES)
    }
    assert b"<html" in (mount / "gallery/index.html").read_bytes()
