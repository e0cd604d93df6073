"""Fixtures for the tests of the Python package."""

import os
import subprocess
import sys
import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import noise
from support.machine import PATIENCE
from support.servers import WebServer, reach_only_loopback
from support.servers_proxy import Proxy


@pytest.fixture(autouse=True)
def same_environment(fs, monkeypatch):
    """The package gets the private cache and directory that the program has."""
    reach_only_loopback(fs)
    for name in os.environ.keys() - fs.env.keys():
        monkeypatch.delenv(name)
    for name, value in fs.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(fs.dir)


@pytest.fixture
def python(fs):
    """Starts a script in a process of its own, which is killed after the test."""
    started = []

    def start(script, *args):
        path = fs.fresh("script") / "main.py"
        path.write_text(textwrap.dedent(script))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, path, *map(str, args)]
        started.append(subprocess.Popen(command, env=fs.env, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def run_python(python):
    """Runs a script that must succeed, and returns what it printed."""

    def run(script, *args):
        process = python(script, *args)
        out, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, errors
        return out

    return run


@pytest.fixture(scope="module")
def numbered(module_fs):
    """A folder with the same 2,000 samples in four shards of each format. Each knows its `id`."""
    ids = range(2000)
    table = {"id": ids, "label": [i % 7 for i in ids], "data": [noise(4000, i) for i in ids]}
    pq.write_table(pa.table(table), module_fs.dir / "source.parquet")
    folder = module_fs.fresh("numbered")
    module_fs.run("copy", "source.parquet", folder / "set.mindrecord", "--shards=4", "--compact")
    for kind in ("parquet", "webdataset", "tfrecord"):
        module_fs.run("copy", "source.parquet", folder / kind, "--to", kind, "--shards=4")
    return folder


@pytest.fixture
def served(fs, numbered):
    """A Proxy before a web server of that folder."""
    with WebServer(fs.fresh("nginx"), numbered) as server, Proxy(server.url) as proxy:
        yield proxy
