"""The one command that gives an installed shardfs its Arrow module. See run.sh."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.data import image_files
from support.machine import shell

PREFIX = Path(os.environ.get("SHARDFS_PREFIX", "/usr"))
FOLDER = Path("/usr/local/lib/shardfs/arrow")
pytestmark = pytest.mark.skipif("SHARDFS_PREFIX" not in os.environ, reason="run.sh runs these")


@pytest.fixture
def no_module(fs):
    if FOLDER.parent.exists():
        pytest.skip(f"it would replace {FOLDER}")
    fs.env.pop("SHARDFS_ARROW_MODULE", None)
    fs.env["XDG_DATA_HOME"] = str(fs.dir / "data")
    yield
    shutil.rmtree(FOLDER.parent, ignore_errors=True)


def test_after_it_parquet_is_written_and_read(fs, photos, no_module):
    copy = ("copy", photos, "out", "--to", "parquet")
    assert "run `shardfs-add-arrow`" in fs.error(*copy)
    subprocess.run([PREFIX / "bin/shardfs-add-arrow"], env=fs.env, cwd=fs.dir, check=True)
    fs.run(*copy)
    assert fs.files(fs.dir / "out") == image_files()


def test_a_folder_without_arrow_is_named(fs, no_module):
    result = shell('"$@"', PREFIX / "bin/shardfs-add-arrow", fs.dir, env=fs.env, code=1)
    assert "has no include/parquet/" in " ".join(result.stderr.split())
    assert list(FOLDER.iterdir()) == []
