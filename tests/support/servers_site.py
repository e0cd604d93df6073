"""One set behind nginx, for the tests of the transport."""

import contextlib
import os
import shutil

from support.data import noise
from support.program import Shardfs
from support.servers import WebServer, reach_only_loopback
from support.servers_proxy import Proxy

NAME = "set.mindrecord"


def file_names(count):
    return [f"{2 * i // count}/{i:03}.jpg" for i in range(count)]


def make_set(directory, count, size=200_000):
    """Returns the values of the column `data`, and the folder of one shard that holds them."""
    files = {name: b"\xff\xd8\xff" + noise(size, name) for name in file_names(count)}
    with Shardfs(directory) as maker:
        path = maker.pack(files, "--compact", "--shards", 1, name=NAME)
    return list(files.values()), path.parent


@contextlib.contextmanager
def site_of(fs, folder, **options):
    """A Proxy whose `set` is the URL of a copy of the folder's set, which its `server` has."""
    reach_only_loopback(fs)
    root = shutil.copytree(folder, fs.fresh("site") / "www")
    with WebServer(root.parent, root, **options) as server, Proxy(server.url) as proxy:
        proxy.server, proxy.set = server, f"{proxy.url}/{NAME}"
        yield proxy


def data_files(mount):
    """Without listing them, which would fetch a part of each."""
    return [mount / "files" / name for name in file_names(len(os.listdir(mount / "samples")))]


def read_data(mount):
    return [path.read_bytes() for path in data_files(mount)]
