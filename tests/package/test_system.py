"""What only a package in /usr gives: mount(8), fstab, systemd and the shells. See run.sh."""

import os
import re

import pytest
from support.data import staging_of
from support.machine import mount_table, shell

pytestmark = pytest.mark.skipif("SHARDFS_PREFIX" not in os.environ, reason="run.sh runs these")


@pytest.fixture
def at(fs):
    path = fs.fresh("mnt")
    yield path
    while path in mount_table():
        shell('umount -i -l "$1"', path)


def test_the_package_depends_on_what_the_program_needs():
    depends = shell("dpkg-query -W -f '${Depends}' shardfs").stdout
    for name in (
        "fuse3",
        "libcurl4",
        "libfuse3-",
        "libsqlite3-",
        "libfmt",
        "libspdlog",
        "libcsv",
        "libsimdjson",
        "libre2",
        "libutf8proc",
        "libmount",
        "libpugixml",
        "libyaml",
        "libzip",
        "libdeflate",
        "libexif",
        "libwebp",
    ):
        assert re.search(rf"(^|, ){name}", depends), depends


@pytest.mark.parametrize(
    ("mount", "umount"),
    [
        ('mount -t fuse.shardfs "$1" "$2"', 'umount "$1"'),
        ('mount -t fuse.shardfs "${1%/*}" "$2"', 'umount "$1"'),
        ('shardfs mount "$1" "$2"', 'umount "$1"'),
        ('shardfs mount "$1" "$2"', 'shardfs unmount "$1"'),
        ('shardfs mount "$1" "$2"', 'cd "$1/.."; umount "${1##*/}"'),
    ],
)
def test_umount_waits_for_the_commit_and_returns_its_exit_code(fs, photos, at, mount, umount):
    shell(mount, photos, at, env=fs.env)
    (at / "staging" / "good.txt").write_text("kept")
    (at / "staging" / os.fsdecode(b"bad\xff")).write_text("not a UTF-8 name")
    shell(umount, at, code=3, env=fs.env, errors="replace")
    assert not (staging_of(photos) / "good.txt").exists()
    assert fs.files(photos)["good.txt"] == b"kept"
    assert str(at) not in shell("cat /run/mount/utab", code=None).stdout


def test_umount_of_a_bind_mount_succeeds(fs, photos, at):
    mount = fs.mount(photos)
    shell('mount --bind "$1" "$2"; umount "$2"', mount, at, env=fs.env)
    assert at not in mount_table() and mount.is_mounted


@pytest.mark.parametrize("spelling", ["prefix", "shard", "directory"])
def test_mount_all_mounts_an_fstab_line_once(fs, at, spelling):
    packed = fs.pack({"a/1.txt": "1", "b/2.txt": "2"}, "--shards", 2)
    source = {"prefix": packed, "shard": f"{packed}1", "directory": packed.parent}[spelling]
    fstab = fs.dir / "fstab"
    fstab.write_text(f"{source} {at} fuse.shardfs ro,allow_other,nofail,x-systemd.automount 0 0\n")
    shell('mount -a --fstab "$1"; mount -a --fstab "$1"', fstab, env=fs.env)
    assert (at / "files/b/2.txt").read_text() == "2"
    shell('umount "$1"', at, env=fs.env)
    assert at not in mount_table()


def test_systemd_accepts_the_unit():
    result = shell("systemd-analyze verify --man=yes shardfs@train.service")
    assert result.stdout + result.stderr == ""


def test_the_shells_find_the_completions():
    bash = ". /usr/share/bash-completion/bash_completion; _completion_loader shardfs; complete -p"
    assert "-F _shardfs shardfs\n" in shell('bash -c "$1" || true', bash).stdout
    zsh = "autoload compinit; compinit -D; print $_comps[shardfs]"
    assert shell('zsh -c "$1"', zsh).stdout == "_shardfs\n"
