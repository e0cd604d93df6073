"""Hugging Face's image Parquet as class folders."""

import io

import datasets
import pytest
import torchvision
from PIL import Image
from support.data import png

NAMES = ["zebra", "ant", "moth"]  # Not in the order in which a loader sorts them.


@pytest.mark.parametrize("field", ["label", "class_name"])
def test_torchvision_finds_each_image_in_its_class(fs, field):
    labels = [2, 0, 1, 1, 0, 2, 2]
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=NAMES))
    images = [{"bytes": png(i), "path": f"{i}.png"} for i in range(len(labels))]
    table = datasets.Dataset.from_dict({"image": images, "label": labels}, features=features)
    (fs.dir / "repo/data").mkdir(parents=True)
    table.to_parquet(fs.dir / "repo/data/train-00000-of-00001.parquet")

    folder = torchvision.datasets.ImageFolder(fs.mount("repo") / f"folders/image/{field}")
    names = NAMES if field == "label" else folder.classes
    assert {image.tobytes(): names[target] for image, target in folder} == {
        Image.open(io.BytesIO(png(i))).convert("RGB").tobytes(): NAMES[label]
        for i, label in enumerate(labels)
    }
