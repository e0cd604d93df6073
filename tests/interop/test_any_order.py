"""Any order costs about one pass. The tests count the bytes that the program reads."""

import contextlib
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.arrow_tables import write_ipc
from support.data import noise, npy
from support.machine import wait_until
from support.memory import bytes_read, with_memory

pytestmark = [pytest.mark.root, pytest.mark.tools("unshare")]

MEMORY = 64 << 20  # It leaves 8 MiB for decoded pages, and 4 MiB for gathered rows.
ROWS = 12_000
WRITERS = {
    "parquet": lambda table, path, rows: pq.write_table(table, path, row_group_size=rows),
    "arrow": lambda table, path, rows: write_ipc(table, path, rows=rows),
    "lz4.arrow": lambda table, path, rows: write_ipc(table, path, rows=rows, compression="lz4"),
}


@pytest.fixture(scope="module")
def documents():
    return pa.table(
        {
            "text": [None if i % 9 == 0 else noise(500 + i % 900, i).hex() for i in range(ROWS)],
            "ids": [None if i % 7 == 0 else list(range(i, i + i % 150)) for i in range(ROWS)],
            "tags": [
                [{"name": f"t{i}" * 20, "rank": n} for n in range(i % 3)] for i in range(ROWS)
            ],
        }
    )


def written(fs, kind, table, rows):
    path = fs.fresh("in") / f"set.{kind}"
    WRITERS[kind](table, path, rows)
    return path


@contextlib.contextmanager
def small_mount(fs, path, options):
    """Gives a mount that is in its daemon's own namespace, and the daemon."""
    at = fs.fresh("mnt")
    daemon = fs.start("mount", path, at, "-f", "-o", options, prefix=with_memory(MEMORY))
    inside = Path(f"/proc/{daemon.pid}/root{at}")
    try:
        wait_until((inside / "samples").exists, "the mount")
        yield inside, daemon
    finally:
        daemon.terminate()
        daemon.communicate()


def kept_pages(fs):
    return list(fs.cache.rglob("decoded-*"))


@pytest.mark.parametrize("kind", ["parquet", "lz4.arrow"])
def test_a_shuffled_copy_that_does_not_fit_in_memory_is_right(fs, documents, kind):
    path, out = written(fs, kind, documents, 2000), fs.fresh("out") / "set"
    words = ("--to", "parquet", "--steps", "@shuffle=1", "--shards", "3")
    fs.run("copy", path, out, *words, prefix=with_memory(MEMORY))
    order = [int(name) for name in fs.run("query", path, "@shuffle=1").stdout.split()]
    assert pq.read_table(out).to_pydict() == documents.take(order).to_pydict()
    assert not list(fs.cache.rglob("scratch*"))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_page_that_random_readers_want_is_decoded_once(fs, documents, kind):
    path = written(fs, kind, documents, 2000)
    rows = documents.to_pylist()

    def read_some(samples):
        with small_mount(fs, path, "ro,prefetch=0") as (mount, daemon):
            for i in samples:
                folder = mount / f"samples/{i:08}"
                if rows[i]["text"] is not None:
                    assert (folder / "text.txt").read_text() == rows[i]["text"] + "\n"
                if rows[i]["ids"] is not None:
                    assert np.load(folder / "ids.npy").tolist() == rows[i]["ids"]
                assert (folder / "tags.txt").read_text().count("rank") == i % 3
            return bytes_read(daemon)

    read_some(range(0, ROWS, 25))
    assert not kept_pages(fs)
    drawn = random.Random(1).sample(range(ROWS), 400)
    assert read_some(drawn) < 3 * path.stat().st_size
    assert bool(kept_pages(fs)) == (kind != "arrow")
    for page in kept_pages(fs):
        page.write_bytes(page.read_bytes()[:5000].ljust(page.stat().st_size, b"\0"))
    read_some(drawn[:40])


def test_a_few_scattered_samples_are_listed_and_read_for_one_pass(fs, documents):
    path = written(fs, "parquet", documents.select(["text"]), 400)
    texts = documents["text"].to_pylist()
    order = [int(name) for name in fs.run("query", path, "@shuffle=1/@head=150").stdout.split()]
    with small_mount(fs, path, "ro,disk_cache=0") as (mount, daemon):
        files = (mount / "@shuffle=1/@head=150/columns/text").iterdir()
        found = {int(file.stem): file.read_text() for file in files}
        assert bytes_read(daemon) < 2.2 * path.stat().st_size
    assert found == {i: texts[i] + "\n" for i in order if texts[i] is not None}


def test_a_mix_without_a_disk_cache_decodes_a_page_for_a_run_and_not_for_a_row(fs, documents):
    path = written(fs, "parquet", documents.select(["text"]), 400)
    texts = documents["text"].to_pylist()
    with small_mount(fs, path, "ro,prefetch=0,disk_cache=0") as (mount, daemon):
        for i in (lane + step for step in range(8) for lane in range(200, ROWS, 400)):
            if texts[i] is not None:
                assert (mount / f"samples/{i:08}/text.txt").read_text() == texts[i] + "\n"
        assert bytes_read(daemon) < 4 * path.stat().st_size


@pytest.mark.parametrize("largest", [100, 33 << 20])
def test_a_copy_to_mindrecord_takes_one_pass_unless_a_row_outgrows_the_usual_page(fs, largest):
    values = [noise(largest if i == 3 else 6000, i) for i in range(ROWS)]
    path, out = written(fs, "parquet", pa.table({"data": values}), 100), fs.fresh("out") / "set"
    # A shell's counts take in those of the children that it has waited for.
    counting = ["sh", "-c", '"$@" >/dev/null && head -1 /proc/$$/io', "sh"]
    report = fs.run(
        "copy", path, out, "--shards", "2", prefix=[*with_memory(4 * MEMORY), *counting]
    )
    assert int(report.stdout.split()[1]) < (1.6 if largest == 100 else 4) * path.stat().st_size
    assert sorted(each.name for each in out.parent.iterdir()) == [
        "set0",
        "set0.db",
        "set1",
        "set1.db",
    ]
    with fs.mount(out, options="ro") as mount:
        files = sorted((mount / "columns/data").iterdir())
        assert len(files) == ROWS
        assert [file.read_bytes() for file in files[3::100]] == values[3::100]


def photo(i):
    """As in a JPEG, little of it repeats. Some are absent or empty, and some are equal."""
    if i % 11 in (3, 7):
        return None if i % 11 == 3 else b""
    i -= i % 17 == 5
    return noise(9000 + i * 7919 % 150_000, i) + b"header" * (i % 3 * 150) + noise(i, i)


# How pyarrow is to write them, and whether a value can then be read without its page.
PHOTO_PAGES = {
    "dictionary": ({}, True),
    "plain": ({"use_dictionary": False}, True),
    "version 2": ({"use_dictionary": False, "data_page_version": "2.0"}, True),
    "uncompressed": ({"compression": "none"}, True),
    "uncompressed version 2": (
        {"compression": "none", "use_dictionary": False, "data_page_version": "2.0"},
        True,
    ),
    "several in a group": ({"write_batch_size": 20, "write_page_index": True}, True),
    "checksums": ({"write_page_checksum": True}, False),
    "zstd": ({"compression": "zstd"}, False),
}


@pytest.mark.parametrize("pages", PHOTO_PAGES)
def test_shuffled_photographs_are_read_where_they_lie_if_their_pages_allow(fs, pages):
    options, is_placed = PHOTO_PAGES[pages]
    photos = [photo(i) for i in range(400)]
    path = fs.fresh("in") / "set.parquet"
    pq.write_table(pa.table({"data": photos}), path, row_group_size=50, **options)
    size = path.stat().st_size

    def read_some(samples):
        with small_mount(fs, path, "ro,prefetch=0") as (mount, daemon):
            before = bytes_read(daemon)
            for i in samples:
                files = [each.read_bytes() for each in (mount / f"samples/{i:08}").iterdir()]
                assert files == ([] if photos[i] is None else [photos[i]])
            return bytes_read(daemon) - before

    order = random.Random(1).sample(range(len(photos)), len(photos))
    assert read_some(order) < 5 * size
    assert (sum(page.stat().st_size for page in kept_pages(fs)) < size / 50) == is_placed
    assert read_some(order[:20]) < (size / 2 if is_placed else size)
    for page in kept_pages(fs):
        page.write_bytes(page.read_bytes()[:4100].ljust(page.stat().st_size, b"\xff"))
    read_some(order[:20])


@pytest.mark.parametrize("kind", [*WRITERS, "tfrecord", "mindrecord"])
@pytest.mark.parametrize("column", ["video", "tokens"])
def test_large_values_that_are_read_side_by_side_are_not_read_for_each_piece(fs, kind, column):
    size, count = 5 << 20, 6
    if column == "video":
        values = files = [noise(size, i) for i in range(count)]
    else:
        rng = np.random.default_rng(1)
        values = [
            rng.integers(-(2**62), 2**62, size // 8 + i) >> rng.integers(0, 64, size // 8 + i)
            for i in range(count)
        ]
        files = [npy(value) for value in values]
    path = written(fs, kind if kind in WRITERS else "parquet", pa.table({column: values}), 1)
    if kind not in WRITERS:
        source, path = path, fs.fresh("out") / "set"
        fs.run("copy", source, path, "--to", kind)
    with small_mount(fs, path, "ro") as (mount, daemon):
        names = sorted((mount / "columns" / column).iterdir())
        before = bytes_read(daemon)
        for offset in random.Random(1).sample(range(128, size + 4096, 4099), 20):
            for name, content in zip(names, files, strict=True):
                with open(name, "rb", buffering=0) as file:
                    file.seek(offset)
                    assert file.read(9000) == content[offset : offset + 9000]
        assert bytes_read(daemon) - before < 4 * size * count
        assert names[0].read_bytes()[128:] == files[0][128:]
