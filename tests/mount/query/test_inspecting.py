"""Runs the recipes of docs/clean.md."""

import os
import re

import numpy as np
import pytest
from support.data import CHECKOUT, png, sample_files, write_tree
from support.machine import mount_table, require_fuse, shell
from support.program import PROGRAM


def picture(seed, scale):
    """The same blocks of grey for a seed, at any scale."""
    blocks = np.random.default_rng(seed).integers(0, 256, (9, 9), dtype=np.uint8)
    pixels = blocks.repeat(scale, axis=0).repeat(scale, axis=1)
    return b"P5 %d %d 255\n" % pixels.shape + pixels.tobytes()


PHOTOS = {
    "test/cat/leaked.png": png(1, 40),
    "test/dog/own.png": png(2, 40),
    "train/cat/cut.png": png(3, 40)[:900],
    "train/cat/first.png": png(4, 40),
    "train/cat/leaked.png": png(1, 40),
    "train/cat/narrow.pgm": picture(5, 8),
    "train/cat/tiny.png": png(6, 16),
    "train/dog/second.png": png(4, 40),
    "train/dog/wide.pgm": picture(5, 16),
}


@pytest.fixture
def run(fs):
    require_fuse()
    tools = fs.fresh("bin")
    (tools / "shardfs").symlink_to(PROGRAM)
    env = dict(fs.env, PATH=f"{tools}:{os.environ['PATH']}", LC_ALL="C")
    yield lambda script: shell('bash -ec "$1"', script, cwd=fs.dir, env=env).stdout
    if fs.dir / "mnt" in mount_table():
        fs.run("unmount", fs.dir / "mnt")


def test_each_recipe_drops_what_it_says(fs, run):
    page = (CHECKOUT / "docs/clean.md").read_text()
    start, tiny, overlap, exact, near, broken, arrays = re.findall(r"```sh\n(.*?)```", page, re.S)
    write_tree(fs.dir / "photos", PHOTOS)
    left = set(PHOTOS)

    def dropped_by(script):
        run(script)
        gone = left - set(fs.files(fs.dir / "photos.mindrecord"))
        left.difference_update(gone)
        return gone

    assert dropped_by(start + tiny + overlap) == {"train/cat/tiny.png", "train/cat/leaked.png"}
    assert dropped_by(exact) == {"train/dog/second.png"}
    assert (fs.dir / "copies.txt").read_text().split() == ["00000003", "00000007"]
    assert dropped_by(near) == {"train/cat/narrow.pgm"}
    assert dropped_by(broken) == {"train/cat/cut.png"}
    assert "cut off" in (fs.dir / "broken.txt").read_text()

    rows = [{"image": np.frombuffer(png(0, side), np.uint8).astype(np.int32)} for side in (8, 9)]
    fs.run("pack", write_tree(fs.fresh("rows"), sample_files(rows)), "saved.mindrecord")
    run(arrays)
    assert (fs.dir / "widths.txt").read_text().split() == ["8", "9"]
