"""One set behind nginx, for the tests of the transport."""

import contextlib
import os
import shutil

from support.data import noise
from support.program import Shardfs
from support.servers import WebServer, reach_only_loopback
from support.servers_proxy import Proxy

NAME = "set.mindrecord"


def make_set(directory, count, size=200_000):
    """Returns the values of the column `data`, and the folder of one shard that holds them."""
    values = [b"\xff\xd8\xff" + noise(size, i) for i in range(count)]
    files = {f"{i % 2}/{i:03}.jpg": value for i, value in enumerate(values)}
    with Shardfs(directory) as maker:
        path = maker.pack(files, "--compact", "--shards", 1, name=NAME)
    return [files[name] for name in sorted(files)], path.parent


@contextlib.contextmanager
def site_of(fs, folder, **options):
    """A Proxy whose `set` is the URL of a copy of the folder's set, which its `server` has."""
    reach_only_loopback(fs)
    root = shutil.copytree(folder, fs.fresh("site") / "www")
    with WebServer(root.parent, root, **options) as server, Proxy(server.url) as proxy:
        proxy.server, proxy.set = server, f"{proxy.url}/{NAME}"
        yield proxy


def data_files(mount):
    folder = mount / "columns/data"
    return [folder / name for name in sorted(os.listdir(folder))]


def read_data(mount):
    return [path.read_bytes() for path in data_files(mount)]
