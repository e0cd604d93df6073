"""The disk cache of remote sets, and how blocks are asked for."""

import fcntl
import os
import shutil
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.machine import PATIENCE, kernel_mount, wait_until
from support.servers_site import NAME, data_files, make_set, read_data, site_of

BOUND = 1 << 20
# The first look at a file, which pins it, brings this much of it along.
FIRST_LOOKS = 2 * 4096


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return make_set(tmp_path_factory.mktemp("made"), 55)


@pytest.fixture
def values(made):
    return made[0]


@pytest.fixture
def site(fs, made):
    with site_of(fs, made[1]) as proxy:
        yield proxy


@pytest.fixture
def cache(fs):
    return fs.dir / f"cache/shardfs/blocks-{os.geteuid()}"


def space_of(cache):
    """By length or by blocks, whichever is more, while no mount writes."""
    with open(cache / "used") as count:
        fcntl.flock(count, fcntl.LOCK_EX)
        found = [path.stat() for path in (cache, *cache.iterdir())]
    return sum(max(status.st_size, status.st_blocks * 512) for status in found)


def fetched_by_a_pass(fs, site, values, options=""):
    site.reset()
    with fs.mount(site.set, options=options) as mount:
        assert read_data(mount) == values
    return site.data_sent


def test_a_second_mount_fetches_no_data_and_only_the_owner_can_read_it(fs, site, values, cache):
    assert fetched_by_a_pass(fs, site, values) < 1.1 * sum(map(len, values))
    assert site.connections < len(site.requests)
    assert fetched_by_a_pass(fs, site, values) <= FIRST_LOOKS
    modes = {stat.S_IMODE(path.stat().st_mode) for path in cache.iterdir()}
    assert (stat.S_IMODE(cache.stat().st_mode), modes) == (0o700, {0o600})


def test_a_sequential_reader_has_concurrent_requests_ahead_of_it(fs, site, values):
    held = set()
    met = threading.Event()

    def hold_until_another_comes(request):
        first = int(request.headers["range"].removeprefix("bytes=").split("-")[0])
        if first > 8_000_000:
            held.add(first)
            if len(held) > 1:
                met.set()
            met.wait(PATIENCE)

    with fs.mount(site.set, options="prefetch=0") as mount:
        paths = data_files(mount)
        site.fault = hold_until_another_comes
        assert [path.read_bytes() for path in paths] == values
    assert met.is_set()


def test_a_filter_on_text_asks_for_long_ranges(fs):
    table = fs.dir / "texts.jsonl"
    table.write_text("".join(f'{{"text": "{f"{n} " * 500}"}}\n' for n in range(10_000, 14_000)))
    folder = fs.fresh("texts")
    fs.run("pack", table, folder / NAME, "--shards", 1)
    with site_of(fs, folder) as site:
        assert fs.run("query", site.set, "text=*13999*").stdout == "00003999\n"
        assert max(request.sent for request in site.requests) > 1_000_000


def test_the_bound_holds_for_concurrent_mounts_and_after_a_kill(fs, site, values, cache):
    assert sum(map(len, values)) > 10 * BOUND

    def read_and_measure(mount, count=None):
        for path, value in zip(data_files(mount)[:count], values, strict=False):
            assert path.read_bytes() == value
            assert space_of(cache) <= BOUND

    options = f"disk_cache={BOUND}"
    killed = fs.mount(site.set, options=options)
    read_and_measure(killed, 20)
    killed.kill()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(read_and_measure, [fs.mount(site.set, options=options) for _ in range(2)]))
    assert BOUND / 20 < space_of(cache) <= BOUND


def test_damaged_blocks_alone_are_fetched_again(fs, site, values, cache):
    fetched_by_a_pass(fs, site, values)
    flipped, cut, *_ = sorted(cache.iterdir(), key=lambda path: -path.stat().st_size)
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    os.truncate(cut, cut.stat().st_size - 70_000)
    (cache / "used").write_bytes(b"\xff" * 8)
    assert FIRST_LOOKS < fetched_by_a_pass(fs, site, values) <= FIRST_LOOKS + 3 * 65536
    assert fetched_by_a_pass(fs, site, values) <= FIRST_LOOKS


def test_a_new_version_is_not_served_from_the_old_ones_blocks(fs, site, values):
    fetched_by_a_pass(fs, site, values)
    shard = site.server.root / NAME
    os.utime(shard, (1, 1))
    assert fetched_by_a_pass(fs, site, values) > sum(map(len, values))


def test_the_cache_may_be_removed_unusable_or_off(fs, site, values, cache):
    with fs.mount(site.set, options="prefetch=0") as mount:
        assert data_files(mount)[0].read_bytes() == values[0]
        # The daemon may still be storing what it fetched ahead.
        removal = ["rm", "-rf", cache]
        wait_until(lambda: subprocess.call(removal) == 0, "the removal")
        assert read_data(mount) == values and space_of(cache) > BOUND
    (fs.dir / "file").touch()
    with fs.mount(site.set, options="disk_cache_dir=file") as mount:
        assert read_data(mount) == values and "Not a directory" in mount.messages + mount.log
    fetched_by_a_pass(fs, site, values, "disk_cache=0,disk_cache_dir=none")
    assert not list(fs.dir.glob("none/blocks*"))


@pytest.mark.root
@pytest.mark.parametrize("taken", [0, 2 << 20])
def test_a_full_disk_costs_only_the_caching(fs, site, values, taken):
    with kernel_mount(fs.fresh("disk"), "-t", "tmpfs", "-o", "size=2M", "tmpfs") as disk:
        (disk / "other").write_bytes(bytes(taken))
        with fs.mount(site.set, options=f"disk_cache_dir={disk}") as mount:
            assert read_data(mount) == values
            assert (mount.messages + mount.log).count("the disk is nearly full") == 1
        assert taken or 0 < shutil.disk_usage(disk).used <= 0.9 * (2 << 20)


@pytest.mark.root
def test_a_folder_of_another_users_is_not_used(fs, site, values, cache):
    fetched_by_a_pass(fs, site, values)
    os.chown(cache, 1, 1)
    assert fetched_by_a_pass(fs, site, values) > sum(map(len, values))


def test_a_file_that_changes_twice_in_a_second_leaves_nothing_stale(fs, site):
    """nginx gives both versions one ETag."""
    table = site.server.root / "rows.jsonl"
    second = 1_700_000_000
    site.clock = lambda: second
    for word in ("one", "two"):
        table.write_text(f'{{"word": "{word}"}}\n' * 20_000)
        os.utime(table, (second, second))
        names = fs.run("query", f"{site.url}/rows.jsonl", f"word={word}").stdout.split()
        assert len(names) == 20_000
