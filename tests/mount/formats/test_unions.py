"""Self-contained files that mount as one set, as MindSpore's ImageNet converter writes them."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from support.data import sample_files, sample_names
from support.shard import edit_header, index_of, sql

SMALL = ("--header-size", "16K", "--page-size", "32K")
FEW_DESCRIPTORS = ("prlimit", "--nofile=1024:1024")


def write_parts(fs, numbers):
    """Files named part<number>, each with one sample, whose label is the number modulo 3."""
    templates = [fs.pack({f"{n}/f.txt": f"class {n}"}, *SMALL) for n in range(3)]
    for template in templates:
        # Patching the bytes of each copy is far quicker than an SQL update.
        sql(template, "UPDATE SHARD_NAME SET NAME = 'partNNNN'")
    indexes = [index_of(template).read_bytes() for template in templates]
    folder = fs.fresh("parts")
    for number in numbers:
        part = folder / f"part{number:04}"
        shutil.copyfile(templates[number % 3], part)
        edit_header(part, shard_addresses=[part.name])
        index_of(part).write_bytes(indexes[number % 3].replace(b"partNNNN", part.name.encode()))
    return folder


def labels(mount):
    return [int(path.read_text()) for path in (mount / "columns/label").iterdir()]


def test_files_are_ordered_by_number_however_they_are_given(fs):
    folder = fs.fresh("parts")
    for n in (10, 2, 9):
        for path in fs.pack(sample_files([{"label": n}]), name=f"part{n}").parent.iterdir():
            path.rename(folder / path.name)
    parts = [folder / f"part{n}" for n in (10, 2, 9)]
    assert labels(fs.mount(*parts)) == labels(fs.mount(*reversed(parts))) == [2, 9, 10]


def test_a_shell_pattern_may_bring_the_indexes_along(fs):
    mount = fs.mount(*write_parts(fs, range(4)).iterdir())
    assert labels(mount) == [0, 1, 2, 0]
    assert "union" in mount.messages
    assert not mount.staging.exists()


def test_a_file_with_other_columns_is_named(fs):
    odd = fs.pack(sample_files([{"x": 1}]), name="part7")
    folder = write_parts(fs, range(2))
    assert fs.samples(folder, odd)[-1] == {"x": 1}
    odd.rename(folder / "part0002")
    assert "part0002" in fs.mount_error(folder)


def test_4096_files_under_1024_descriptors(fs):
    folder = write_parts(fs, range(4096))
    mount = fs.mount(folder, options="ro", prefix=FEW_DESCRIPTORS)
    assert os.listdir(mount / "by/label/1") == sample_names(range(1, 4096, 3))
    names = (mount / "@shuffle=1/lists/samples.list").read_text().split()
    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda name: (mount / "columns/data" / name).read_text(), names))
    assert texts == [f"class {int(name) % 3}" for name in names]
    assert "repair" not in mount.messages + mount.log
    merged = fs.fresh("merged") / "all"
    assert fs.json("copy", folder, merged, prefix=FEW_DESCRIPTORS)["samples"] == 4096
    mount.close()
    shutil.rmtree(folder)
