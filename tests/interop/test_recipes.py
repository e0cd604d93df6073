"""Runs the scripts of docs/train.md and tools.md as printed, and checks what they leave."""

import contextlib
import os
import re
import runpy
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.data import CHECKOUT, image_files, read_tree, write_tree
from support.layouts import coco
from support.machine import PATIENCE, mount_table, require_fuse, shell, unavailable
from support.manual import examples
from support.program import PROGRAM
from support.servers import S3Server, use_s3
from support.servers_proxy import Proxy

FASHION = Path("/usr/share/datasets/fashion-mnist")
COUNT = 3001  # No number of ranks in the recipes divides it.

RECIPES = examples("train.md") | examples("tools.md")


def write_fashion(folder):
    if not FASHION.is_dir():
        unavailable("dataset-fashion-mnist is not installed")
    exporter = CHECKOUT / "mount-scripts" / "export_fashion_mnist.py"
    subprocess.run([sys.executable, exporter, folder, "--count", str(COUNT)], check=True)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Kitchen:
    """The directory in which the recipes run."""

    def __init__(self, fs):
        self.dir = fs.dir
        write_fashion(self.dir / "photos")
        self.photos = dict(sorted(read_tree(self.dir / "photos").items()))
        self.classes = sorted(os.listdir(self.dir / "photos"))
        self.labels = [self.classes.index(path.split("/")[0]) for path in self.photos]
        tools = fs.fresh("bin")
        (tools / "shardfs").symlink_to(PROGRAM)
        self.env = fs.env | {
            "PATH": f"{tools}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HF_HOME": str(self.dir / "hf"),
            "HF_HUB_OFFLINE": "1",
            "RCLONE_CONFIG": str(self.dir / "rclone.conf"),
            "OMP_NUM_THREADS": "1",
        }

    def __truediv__(self, name):
        return self.dir / name

    def cook(self, title):
        return self.run(RECIPES[title][1])

    def run(self, script):
        """Returns the script's output and error output."""
        with tempfile.TemporaryFile("w+") as output:
            process = subprocess.Popen(
                ["bash", "-euo", "pipefail", "-c", script],
                cwd=self.dir,
                env=self.env | {"PORT": str(free_port())},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                code = process.wait(5 * PATIENCE)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
            output.seek(0)
            text = output.read()
        assert code == 0, text
        return text

    def with_label(self, *wanted):
        pairs = zip(self.photos.items(), self.labels, strict=True)
        return dict(item for item, label in pairs if label in wanted)


@pytest.fixture(scope="module")
def kitchen(module_fs):
    require_fuse()
    made = Kitchen(module_fs)
    try:
        made.cook("Pack and mount")
        made.cook("A PyTorch dataset from a view's list")
        yield made
    finally:
        for path in reversed(mount_table()):
            if path.is_relative_to(made.dir):
                shell('fusermount3 -uz "$1"', path)


def pixels_of(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L"))


def test_every_recipe_is_run():
    assert set(re.findall(r'\.cook\("(.+?)"\)', Path(__file__).read_text())) == set(RECIPES)


def test_pytorch_trains_by_the_lists(kitchen):
    output = kitchen.cook("Train with PyTorch")
    assert float(re.search(r"accuracy (\S+)", output)[1]) > 0.65


def test_torchvision_gets_the_stored_labels(kitchen):
    from torchvision.datasets import ImageFolder

    output = kitchen.cook("Class folders for torchvision")
    assert f"{len(kitchen.with_label(2, 7))} [2, 7]\n" in output
    found = ImageFolder(kitchen / "mnt/folders/data/label").samples
    assert {int(Path(path).stem): label for path, label in found} == dict(enumerate(kitchen.labels))


def test_torchvision_keeps_two_digit_labels_in_a_view_that_lacks_classes(fs):
    from torchvision.datasets import ImageFolder

    mount = fs.mount(fs.pack(image_files(classes=map(str, range(12)), each=1)), options="ro")
    found = ImageFolder(mount / "label=2,10/folders/data/label", allow_empty=True).samples
    stored = [int((mount / "columns/label" / Path(path).stem).read_text()) for path, _ in found]
    assert [label for _, label in found] == stored == [2, 10]


def test_a_detection_model_takes_the_batches_of_a_coco_folder(kitchen):
    import torch
    from torchvision.models.detection import ssdlite320_mobilenet_v3_large

    for name in ("train2017/a.jpg", "train2017/b.jpg", "test2017/c.jpg"):
        (kitchen / "coco" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (64, 48), "red").save(kitchen / "coco" / name)
    text = coco({"a.jpg": [(7, [4, 8, 20, 30]), (1, [1, 2, 3, 4])], "b.jpg": []})
    write_tree(kitchen / "coco", {"annotations/instances_train2017.json": text})
    kitchen.cook("A COCO folder in a torchvision detection loader")
    with contextlib.chdir(kitchen.dir):
        [(images, targets)] = runpy.run_path("boxes.py")["loader"]
    assert [image.shape for image in images] == [(3, 48, 64)] * 2
    found = sorted((target["boxes"].tolist(), target["labels"].tolist()) for target in targets)
    assert found == [([], []), ([[4, 8, 24, 38], [1, 2, 4, 6]], [7, 1])]
    model = ssdlite320_mobilenet_v3_large(num_classes=8, weights_backbone=None)
    with torch.no_grad():
        assert torch.isfinite(sum(model(images, targets).values()))


def test_hugging_face_gets_the_stored_labels(kitchen):
    from datasets import load_from_disk

    kitchen.cook("Load with Hugging Face datasets")
    rows = load_from_disk(str(kitchen / "saved"))
    assert list(rows["label"]) == kitchen.labels
    last = kitchen / "photos" / list(kitchen.photos)[-1]
    assert np.array_equal(rows[-1]["image"], pixels_of(last))


def test_two_sets_are_mixed_in_their_shares(kitchen):
    kitchen.cook("Mix two sets")
    drawn = (kitchen / "drawn.csv").read_text().split()[1:]
    assert (drawn.count("0"), drawn.count("1")) == (70, 30)


def weights_after(kitchen, orders):
    """Of the recipe's model, when one process takes the whole batches of these lists of names."""
    import torch

    images = np.stack([pixels_of(kitchen / "photos" / path).ravel() for path in kitchen.photos])
    x, y = torch.tensor(images) / 255, torch.tensor(kitchen.labels)
    torch.manual_seed(0)
    model = torch.nn.Linear(28 * 28, 10)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    samples = [int(name.partition("+")[0]) for order in orders for name in order]
    for batch in torch.tensor(samples).split(768):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimizer.step()
    return model.weight.detach()


def test_three_ranks_finish_what_four_began_and_each_fetches_its_share(kitchen, monkeypatch):
    import torch

    views = [kitchen / f"mnt/@fold=1..9of10/@mix={epoch}/@even=768" for epoch in range(2)]
    orders = [(view / "lists/samples.list").read_text().split() for view in views]
    unstopped = weights_after(kitchen, orders)
    # One sample that comes a batch late has to show.
    orders[0][767], orders[0][768] = orders[0][768], orders[0][767]
    tolerance = (weights_after(kitchen, orders) - unstopped).abs().max() / 10

    # A 256th of the set has to be several of the blocks that are fetched.
    padded = {f"photos/{name}": image + b"." * 48_000 for name, image in kitchen.photos.items()}
    write_tree(kitchen / "padded", padded)
    monkeypatch.setattr(kitchen, "dir", kitchen / "padded")
    kitchen.run("mkdir sets && shardfs pack photos sets/train.mindrecord")
    kitchen.cook("A PyTorch dataset from a view's list")
    runs = [[], []]
    with S3Server(kitchen / "s3") as server, Proxy(server.url) as proxy:
        proxy.fault = lambda request: runs[(kitchen / "state.pt").exists()].append(request)
        monkeypatch.setattr(kitchen, "env", kitchen.env | {"BUCKET": server.bucket().name})
        use_s3(kitchen, proxy.url)
        kitchen.cook("Several ranks that stop and resume")
    weights, epoch, done = torch.load(kitchen / "state.pt")
    assert (epoch, done) == (1, len(orders[1]))
    assert (weights["weight"] - unstopped).abs().max() < tolerance

    stored = sum(map(len, padded.values()))
    assert stored < sum(request.sent for request in runs[1]) < 1.25 * stored
    for rank, ranks in ((r, n) for n in (4, 3) for r in range(n)):
        files = (kitchen / f"rank{rank}of{ranks}.cache").rglob("*")
        cached = sum(path.stat().st_blocks * 512 for path in files)
        assert 0.25 < cached / (stored / ranks) < 1.25, (rank, ranks)


def test_dask_gives_a_fork_a_column(kitchen, fs):
    kitchen.cook("Compute a column with Dask")
    mount = fs.mount(kitchen / "scored.shardfs", options="ro")
    found = np.loadtxt(mount / "@columns=brightness/tables/data.csv", np.float32, skiprows=1)
    wanted = [pixels_of(kitchen / "photos" / path).mean() for path in kitchen.photos]
    assert np.array_equal(found, np.float32(wanted))


def test_parts_are_mindspores_shards(kitchen):
    output = kitchen.cook("The rows that MindSpore gives a rank")
    assert re.findall(r"^rank .*", output, re.MULTILINE) == [f"rank {r} 429 True" for r in range(7)]


@pytest.mark.tools("rclone")
def test_a_set_on_a_network_filesystem(kitchen):
    kitchen.cook("Mount from a network filesystem")
    assert read_tree(kitchen / "fetched") == kitchen.photos


@pytest.mark.tools("mksquashfs", "squashfuse")
def test_a_set_on_a_read_only_filesystem(kitchen):
    assert "read-only" in kitchen.cook("Mount from a read-only filesystem").lower()
    assert read_tree(kitchen / "unsquashed") == kitchen.photos


def test_numpy_loads_and_maps_arrays(kitchen):
    assert "float32 (500, 64) 32000.0 memmap 2.0\n" in kitchen.cook("Arrays with NumPy")


def test_a_range_in_the_path_is_no_partition_for_any_reader(kitchen):
    line = f"[1, 2, 3] {len(kitchen.with_label(1, 2, 3))}\n"
    assert 3 * line in kitchen.cook("SQL and data frames")


@pytest.mark.tools("montage")
def test_montage_shows_a_row_for_each_class(kitchen):
    kitchen.cook("A contact sheet with ImageMagick")
    tiles = pixels_of(kitchen / "sheet.png").reshape(10, 28, 3, 28).swapaxes(1, 2)
    class_of = {
        pixels_of(kitchen / "photos" / path).tobytes(): path.split("/")[0]
        for path in kitchen.photos
    }
    rows = [[class_of[tile.tobytes()] for tile in row] for row in tiles]
    assert sorted(rows) == [[name] * 3 for name in kitchen.classes]


@pytest.mark.tools("ffmpeg")
def test_ffmpeg_makes_a_frame_of_each_image(kitchen):
    kitchen.cook("A video with ffmpeg")
    kitchen.run("ffmpeg -i class3.mkv -f rawvideo -pix_fmt gray frames")
    expected = [pixels_of(kitchen / "photos" / path) for path in list(kitchen.with_label(3))[:50]]
    assert (kitchen / "frames").read_bytes() == np.stack(expected).tobytes()


@pytest.mark.tools("rsync")
def test_everyday_tools(kitchen):
    assert kitchen.cook("Shell tools") == ""
    with tarfile.open(kitchen / "sample.tar") as archive:
        files = {item.name: archive.extractfile(item).read() for item in archive if item.isfile()}
    assert len(files) == 100
    assert all(kitchen.photos[name.removeprefix("files/")] == data for name, data in files.items())
    assert read_tree(kitchen / "two-classes") == kitchen.with_label(0, 1)
    assert int((kitchen / "found.txt").read_text()) == len(kitchen.with_label(3))
    size = int((kitchen / "size.txt").read_text().split()[0])
    assert 0 <= size - sum(map(len, kitchen.photos.values())) <= 4096  # The directory itself.
    sandals = [int(Path(line).stem) for line in (kitchen / "sandals.txt").read_text().splitlines()]
    assert sandals == [i for i, path in enumerate(kitchen.photos) if path.startswith("sandal/")]


def test_subset_and_relabel(kitchen, fs):
    kitchen.run(examples("copy.md")["Subset and relabel"][1])
    labels = [sample["label"] for sample in fs.samples(kitchen / "small.mindrecord")]
    assert labels == [9] + [0] * 17 + [label for label in range(1, 10) for _ in range(20)]
