"""Fixtures for every pytest suite. $SHARDFS names the program; the default is build/shardfs."""

import fcntl
import os
import shutil
import signal
import sys
import zlib

import pytest
from support.data import SHARED_DATA, image_files
from support.hub import reach_no_hub
from support.machine import unavailable
from support.program import PROGRAM, Shardfs


def pytest_configure():
    reach_no_hub(os.environ)
    # The Python package of the same build, for the tests and for the scripts that they start.
    package = str(PROGRAM.parent / "python")
    sys.path.insert(0, package)
    os.environ["PYTHONPATH"] = ":".join(filter(None, [package, os.environ.get("PYTHONPATH")]))
    # Under nohup or `&` these are ignored, which programs inherit. A handler is not inherited.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_addoption(parser):
    parser.addoption("--one-case", action="store_true", help="of each test that has parameters")


def pytest_collection_modifyitems(config, items):
    """The case goes by the test's name, so that different tests meet different formats."""
    if not config.getoption("--one-case"):
        return
    cases = {}
    for item in items:
        cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
    items[:] = [each[zlib.crc32(name.encode()) % len(each)] for name, each in cases.items()]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Runs a test that is marked `alone` while no other worker runs one."""
    # Any two files serve as locks. The first keeps new tests from overtaking one that waits.
    with open(item.config.inipath) as queue, open(__file__) as running:
        fcntl.flock(queue, fcntl.LOCK_EX)
        fcntl.flock(running, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(queue, fcntl.LOCK_UN)
        yield
        fcntl.flock(running, fcntl.LOCK_UN)  # A forked child may still have the file open.


def pytest_runtest_setup(item):
    # Root of a user namespace has no other user to act as.
    is_root = os.geteuid() == 0 and not os.environ.get("SHARDFS_USER_NAMESPACE")
    if item.get_closest_marker("root") and not is_root:
        pytest.skip(f"{item.name} needs root")
    for marker in item.iter_markers("tools"):
        for tool in marker.args:
            if not shutil.which(tool):
                unavailable(f"{tool} is not installed")


@pytest.fixture
def fs(tmp_path):
    """The program, working in tmp_path. What it mounted is unmounted after the test."""
    with Shardfs(tmp_path) as program:
        yield program


@pytest.fixture(scope="module")
def module_fs(tmp_path_factory):
    """The same for a whole module, whose tests can then share a read-only mount."""
    with Shardfs(tmp_path_factory.mktemp("module"), patience=3600) as program:
        yield program


@pytest.fixture
def photos(fs):
    """The path of a one-shard set that holds image_files(), and takes files of any kind."""
    return fs.pack(image_files(), "--only=*", name="photos.mindrecord")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is not beside this checkout")
    return SHARED_DATA
