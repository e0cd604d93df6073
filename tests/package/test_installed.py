"""shardfs as installed under $SHARDFS_PREFIX, used away from the checkout. See run.sh."""

import os
from pathlib import Path

import pytest
from support.data import image_files, read_tree, write_tree
from support.machine import shell

PREFIX = Path(os.environ.get("SHARDFS_PREFIX", "/usr"))
pytestmark = pytest.mark.skipif("SHARDFS_PREFIX" not in os.environ, reason="run.sh runs these")


def as_user(fs, script):
    env = {"PATH": f"{PREFIX}/bin:/usr/bin:/bin", "HOME": str(fs.dir)}
    return shell(script, cwd=fs.dir, env=env)


def test_the_main_job(fs):
    write_tree(fs.dir / "photos", image_files())
    as_user(
        fs,
        """mkdir mnt
        shardfs-run pets.mindrecord mnt -o create -- cp -r photos/cat photos/dog mnt/staging/
        shardfs-run pets.mindrecord mnt -- cp -r photos/eel mnt/staging/
        shardfs check pets.mindrecord
        shardfs-run pets.mindrecord mnt -o ro -- cp -r mnt/files back""",
    )
    assert read_tree(fs.dir / "back") == image_files()


def test_the_helpers_find_the_program_without_a_path(fs, photos):
    at = fs.fresh("mnt")
    script = (
        'env -i "$1/mount.fuse.shardfs" "$2" "$3"; ls "$3"; env -i "$1/umount.fuse.shardfs" "$3"'
    )
    assert "samples" in shell(script, PREFIX / "sbin", photos, at).stdout.split()
    assert not os.path.ismount(at)


def test_the_library_example_builds_and_its_set_mounts(fs):
    example = PREFIX / "share/doc/shardfs/example"
    as_user(fs, f"cmake -S '{example}' -B example -G Ninja; cmake --build example")
    assert as_user(fs, "example/notes notes.set").stdout == "1 worth the price\n0 broke in a week\n"
    assert fs.samples(fs.dir / "notes.set") == [
        {"label": 1, "text": "worth the price"},
        {"label": 0, "text": "broke in a week"},
    ]


@pytest.mark.parametrize(("wanted", "is_found"), [("0.1", 1), ("0.99", 0), ("1.0", 0)])
def test_a_program_that_asks_for_an_earlier_release_finds_the_library(fs, wanted, is_found):
    project = f"""cmake_minimum_required(VERSION 3.22)
        project(asking LANGUAGES CXX)
        find_package(shardfs {wanted} QUIET)
        message(STATUS "found: ${{shardfs_FOUND}}")"""
    write_tree(fs.dir / "asking", {"CMakeLists.txt": project})
    assert f"found: {is_found}\n" in as_user(fs, "cmake -S asking -B built -G Ninja").stdout


def test_man_finds_the_page_and_formats_it_without_warnings(fs):
    result = as_user(fs, "MANWIDTH=120 man --warnings shardfs")
    assert "--shard-size" in result.stdout and result.stderr == ""
