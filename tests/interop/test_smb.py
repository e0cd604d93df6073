"""A set and its staging directory on a Samba server, through rclone's FUSE client."""

import contextlib
import errno
import os

import pytest
from support import disks
from support.data import image_files, png, read_tree, rejections, write_tree
from support.machine import fails_with

pytestmark = [pytest.mark.root, pytest.mark.tools("smbd", "smbpasswd", "rclone")]

FILES = image_files(each=2)
CREATE = "create,header_size=64K,page_size=64K"


def test_commits_reach_the_server_and_a_cut_off_file_does_not(fs):
    home = fs.fresh("disk")
    later = {"cat/later.png": png("later")}
    with disks.smb(home) as client:
        with client("writes") as share, fs.mount(share / "set", options=CREATE) as mount:
            write_tree(mount.staging, FILES)
            with fails_with(errno.EEXIST):
                write_tree(mount.staging, {"cat/000.PNG": b"would overwrite"})
            descriptor = os.open(mount.staging / "cat/cut", os.O_WRONLY | os.O_CREAT)
            os.write(descriptor, b"first half")
            mount.crash(unfinished=1)
            with contextlib.suppress(OSError):
                os.close(descriptor)

        with client("writes") as share:
            report = fs.json("commit", share / "set", code=None)
            assert list(rejections(report)) == ["cat/cut"]
            committed = read_tree(share)
        assert read_tree(home / "share") == committed
        assert fs.files(home / "share/set") == FILES

        with client("writes") as share:
            source = write_tree(fs.fresh("source"), later)
            report = fs.json("pack", source, share / "set", "--append")
            assert report["samples"] == len(FILES) + 1
            # A late close of a replaced file can make the next rclone forget to upload the new one.
            appended = write_tree(fs.fresh("copy"), read_tree(share))
    fs.verify(appended / "set")
    assert fs.files(appended / "set") == {**FILES, **later}


def test_a_client_that_cannot_seek_holds_staged_files_but_no_set(fs):
    home = fs.fresh("disk")
    with disks.smb(home) as client, client("off") as share:
        with fs.create(f"staging={share}/staging") as mount:
            write_tree(mount.staging, FILES)
            mount.await_closes()
            assert read_tree(home / "share/staging") == FILES
            mount.unmount()
        assert fs.files(mount.set) == FILES

        write_tree(share / "set.staging", FILES)
        assert str(share / "set") in fs.error("commit", share / "set")
    assert not (home / "share/set").exists()
    assert read_tree(home / "share/set.staging") == FILES
