"""Images as MindSpore's Dataset.save writes them, and sounds as FFmpeg does."""

import csv
import io

import pytest
from mindspore.dataset import ImageFolderDataset, MindDataset
from support.data import read_tree, write_tree
from support.machine import shell
from support.pictures import encode, picture


def test_as_bytes_shows_the_images_that_dataset_save_wrote(fs):
    files = {f"{i // 2}/{i}.jpg": encode(picture(i, (50 + i, 40)), "jpg") for i in range(4)}
    folder, saved = write_tree(fs.fresh("images"), files), fs.dir / "saved.mindrecord"
    ImageFolderDataset(str(folder), shuffle=False, num_parallel_workers=1).save(str(saved))
    assert fs.json("info", saved)["schema"]["columns"]["image"]["type"] == "int32"
    with fs.mount(saved, options="as_bytes=image") as mount:
        shown = read_tree(mount / "samples")
        assert [shown[f"{i:08}/image.jpg"] for i in range(4)] == list(files.values())
        assert fs.json("query", mount, "image.width=52..") == ["00000002", "00000003"]
        assert fs.json("check", "--decode", mount)["decoded"] == 4
        fs.run("copy", mount, fs.dir / "copy")
    copy = MindDataset(str(fs.dir / "copy"), ["image"], shuffle=False, num_parallel_workers=1)
    rows = copy.create_tuple_iterator(num_epochs=1, output_numpy=True)
    assert [image.tobytes() for [image] in rows] == list(files.values())


@pytest.mark.tools("ffmpeg")
def test_the_length_of_each_kind_of_audio(fs):
    names = [f"a.{kind}" for kind in "wav flac ogg opus mp3 aiff au m4a".split()]
    folder = fs.fresh("sounds")
    shell('ffmpeg -v error -f lavfi -i sine=duration=1.5 "$@"', *names, cwd=folder)
    with fs.mount(fs.pack(read_tree(folder)), options="ro") as mount:
        text = (mount / "@columns=file_name,data.seconds/tables/data.csv").read_text()
    rows = csv.DictReader(io.StringIO(text))
    found = {row["file_name"]: float(row["data.seconds"]) for row in rows}
    assert found == pytest.approx(dict.fromkeys(names, 1.5), abs=0.05)
