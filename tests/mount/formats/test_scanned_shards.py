"""What tars and TFRecord files share: compression, and the cache of their offsets."""

import bz2
import concurrent.futures
import gzip
import lzma
import os
import random
import re
import shutil
import stat
import subprocess
import zlib

import pytest
from support.data import noise, png, read_tree
from support.memory import bytes_read
from support.mount import read_samples
from support.servers import WebServer, reach_only_loopback
from support.servers_proxy import Proxy, Reply
from support.streams import put, record_bytes, tar_bytes

FILES = {f"{i:03}.bin": noise(900, i) for i in range(20)}
RECORDS = [{"n": i, "data": b"\xff" + noise(300, i)} for i in range(20)]


def zstd(content):
    return subprocess.run(["zstd"], input=content, capture_output=True, check=True).stdout


def joined_gzip(content):
    parts = [content[:700], b"", content[700:5000], content[5000:]]
    return b"".join(map(gzip.compress, parts)) + bytes(20)


def offsets_files(fs):
    return sorted(fs.cache.glob("shardfs/offsets/*"))


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        joined_gzip,
        zlib.compress,
        lzma.compress,
        bz2.compress,
        pytest.param(zstd, marks=pytest.mark.tools("zstd")),
    ],
    ids=["gzip", "joined", "zlib", "xz", "bzip2", "zstd"],
)
def test_content_tells_the_compression(fs, compress):
    assert read_tree(fs.mount(put(fs, "a.tar", compress(tar_bytes(FILES)))) / "files") == FILES
    shards = put(fs, "empty", compress(b"")), put(fs, "b", compress(record_bytes(RECORDS)))
    assert fs.samples(*shards) == RECORDS


def test_a_plain_file_may_start_as_a_compressed_one_does(fs):
    assert fs.samples(put(fs, "a.tar", tar_bytes({"x^.a": "1"})))[0]["a"] == b"1"
    content = record_bytes([{"d": b"\xff" * (0x178 - 18)}])
    assert content[:2] == zlib.compress(b"", 1)[:2]
    assert len(fs.samples(put(fs, "b", content))) == 1


def test_damage_to_compressed_data_is_named(fs):
    whole = gzip.compress(tar_bytes(FILES))
    wrong_sum = whole[:-8] + bytes(4) + whole[-4:]
    assert "a.tgz: its gzip data does not match" in fs.error("info", put(fs, "a.tgz", wrong_sum))
    for cut in (whole[:-3], whole[: len(whole) // 2]):
        assert "b.tgz: cut short" in fs.error("info", put(fs, "b.tgz", cut))
    saved = read_tree(fs.mount("b.tgz", options="salvage") / "files")
    assert len(saved) >= 8 and saved == dict(list(FILES.items())[: len(saved)])
    cut = put(fs, "c.xz", lzma.compress(tar_bytes(FILES | {"z.bin": bytes(200_000)}))[:-30])
    assert "c.xz: its xz data is cut short" in fs.error("info", cut)


def test_random_reads_of_more_than_is_kept_decompressed(fs):
    files = {f"{i:03}.bin": noise(5000, i) * 100 for i in range(130)}
    fs.run("info", put(fs, "set.tgz", gzip.compress(tar_bytes(files), 1)))
    mount = fs.mount("set.tgz")
    names = ["129.bin", *random.Random(1).sample(sorted(files), 60)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        read = pool.map(lambda name: (mount / "files" / name).read_bytes() == files[name], names)
        assert all(read)


def test_many_compressed_shards_are_read_side_by_side(fs):
    shards = [{f"{n}-{i}.bin": noise(2000, n * 9 + i) * 350 for i in range(5)} for n in range(20)]
    for n, files in enumerate(shards):
        put(fs, f"set/{n:02}.tar", zlib.compress(tar_bytes(files), 1))
    mount = fs.mount("set")
    for row in zip(*(files.items() for files in shards), strict=True):
        assert all((mount / "files" / name).read_bytes() == content for name, content in row)


def test_a_bomb_meets_the_limit(fs):
    zeros = gzip.compress(bytes(8 << 20))
    bomb = put(fs, "bomb.tgz", gzip.compress(tar_bytes(FILES)) + zeros * 1200)
    assert "bomb.tgz: it expands past the limit of 500 times" in fs.error("info", bomb)
    assert offsets_files(fs) == []


def test_offsets_are_private_and_spare_the_next_scan(fs):
    path = put(fs, "data/set.tar", tar_bytes(FILES))
    fs.run("info", path)
    (kept,) = offsets_files(fs)
    first = kept.stat()
    assert stat.S_IMODE(first.st_mode) == 0o600
    assert stat.S_IMODE(kept.parent.stat().st_mode) == 0o700
    assert read_tree(fs.mount(path) / "files") == FILES
    assert (kept.stat().st_ino, kept.stat().st_mtime_ns) == (first.st_ino, first.st_mtime_ns)
    assert os.listdir(path.parent) == ["set.tar"]


def test_a_shard_that_changed_is_scanned_again_whatever_its_size_and_time(fs):
    path = put(fs, "set.tar", tar_bytes({"a.x": "1", "b.x": "22"}))
    before = path.stat()
    fs.run("info", path)
    path.write_bytes(tar_bytes({"c.x": "333", "d.y": "4"}))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_tree(fs.mount(path) / "files") == {"c.x": b"333", "d.y": b"4"}
    assert len(offsets_files(fs)) == 1


def test_damaged_or_lost_offsets_change_nothing(fs):
    path = put(fs, "set", record_bytes(RECORDS))
    fs.run("info", path)
    (kept,) = offsets_files(fs)
    sound = kept.read_bytes()
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at:][1:] for at in (30, -30, -12)]
    for content in [b"", sound[:-1], *flipped]:
        kept.write_bytes(content)
        assert fs.samples(path) == RECORDS
        assert kept.read_bytes() == sound
    mount = fs.mount(path)
    shutil.rmtree(kept.parent)
    assert read_samples(mount) == RECORDS


def test_no_cache_is_needed(fs):
    path = put(fs, "set.tar", tar_bytes({f"{i}.cls": str(i) for i in range(1500)}))
    labels = [str(i) for i in range(1500)]
    full = fs.mount(path, prefix=["prlimit", "--fsize=20000"])
    assert sorted(os.listdir(full / "by/label"), key=int) == labels
    assert offsets_files(fs) == []
    fs.env["XDG_CACHE_HOME"] = str(path)
    assert sorted(os.listdir(fs.mount(path) / "by/label"), key=int) == labels


def test_old_offsets_are_swept(fs):
    fs.run("info", put(fs, "a.tar", tar_bytes(FILES)))
    (old,) = offsets_files(fs)
    os.utime(old, (0, 0))
    fs.run("info", put(fs, "b.tar", tar_bytes(FILES)))
    assert len(offsets_files(fs)) == 1 and not old.exists()


def test_more_shards_than_descriptors(fs):
    for i in range(150):
        content = record_bytes([{"n": i, "data": b"\xff%d" % i}])
        put(fs, f"set/part-{i:03}.tfrecord", gzip.compress(content) if i % 2 else content)
    samples = read_samples(fs.mount("set", prefix=["prlimit", "--nofile=64:64"]))
    assert samples == [{"n": i, "data": b"\xff%d" % i} for i in range(150)]


def test_a_huge_member_is_read_in_pieces_and_not_at_once(fs):
    with open(fs.dir / "film.mp4", "wb") as film:
        film.truncate(1 << 40)
    subprocess.run(["tar", "cSf", "set.tar", "film.mp4"], cwd=fs.dir, check=True)
    with open(fs.mount("set.tar") / "files/film.mp4", "rb") as film:
        assert os.pread(film.fileno(), 9, (1 << 40) - 5) == bytes(5)
    assert re.search("sparse member.*holes", fs.error("copy", "set.tar", "new", "--to=tfrecord"))


def test_remote_offsets_spare_the_shard_and_hold_no_secret_and_no_outage(fs):
    reach_only_loopback(fs)
    files = {f"{i:03}.bin": noise(100_000, i) for i in range(30)}
    with WebServer(fs.dir / "server") as server, Proxy(server.url) as proxy:
        (server.root / "set.tar").write_bytes(tar_bytes(files))
        url = f"{proxy.url}/set.tar?signature=hush"
        proxy.fault = lambda request: Reply(403) if len(proxy.requests) > 2 else None
        assert "403" in fs.mount_error(url, options="salvage")
        assert offsets_files(fs) == []

        proxy.fault = lambda request: None
        fs.run("info", url)
        (kept,) = offsets_files(fs)
        assert b"hush" not in kept.read_bytes() and b"set.tar" not in kept.read_bytes()
        proxy.reset()
        mount = fs.mount(url, options=f"disk_cache_dir={fs.fresh('blocks')}")
        assert (mount / "files/017.bin").read_bytes() == files["017.bin"]
        assert proxy.data_sent < 1_000_000


def test_naming_a_compressed_shards_files_decompresses_only_its_start(fs):
    files = {f"{i:03}.png": png(i) + noise(60_000, i) for i in range(300)}
    shard = put(fs, "a.tgz", gzip.compress(tar_bytes(files), 1))
    fs.run("info", shard)
    with fs.mount(shard, options="prefetch=0") as mount:
        column = mount / "columns/png"
        assert {each.suffix for each in column.iterdir()} == {".png"}
        assert bytes_read(mount) < shard.stat().st_size / 2
