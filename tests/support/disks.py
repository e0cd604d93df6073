"""Real filesystems that users keep datasets on. Each mounts at a new folder in `home`."""

import contextlib
import os
import pwd
import socket
import subprocess
from pathlib import Path

from support.machine import (
    PATIENCE,
    kernel_mount,
    may_mount,
    mount_table,
    require_fuse,
    shell,
    unavailable,
    wait_until,
)


def _folders(home, *names):
    for name in names:
        (home / name).mkdir()
    return [home / name for name in names]


@contextlib.contextmanager
def _server(command, is_ready, log):
    with (
        open(log, "wb") as output,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        ) as process,
    ):
        try:
            wait_until(lambda: is_ready() or process.poll() is not None, command[0])
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.terminate()
            process.wait(PATIENCE)


@contextlib.contextmanager
def _fuse_server(at, *command):
    """`command` stays in the foreground."""
    require_fuse()
    with _server(command, lambda: at in mount_table(), at.with_suffix(".log")) as process:
        try:
            yield process
        finally:
            subprocess.run(["fusermount3", "-uzq", at], check=False)


@contextlib.contextmanager
def _fuse_mount(at, *command):
    with _fuse_server(at, *command):
        yield at


@contextlib.contextmanager
def _rclone_mount(at, cache, *command):
    """Ends only once rclone has heard of every close, as it then notes what is to be uploaded."""

    def is_idle():
        with contextlib.suppress(FileNotFoundError):
            descriptors = Path(f"/proc/{process.pid}/fd").iterdir()
            return not any(each.readlink().is_relative_to(cache) for each in descriptors)

    with _fuse_server(at, *command) as process:
        yield at
        wait_until(is_idle, "rclone to close its files")
        shell('fusermount3 -uz "$1"', at)
        process.wait(PATIENCE)


@contextlib.contextmanager
def exfat(home, size=16 << 20):
    """exfat-fuse over an image. Needs root."""
    (at,) = _folders(home, "exfat")
    image = home / "exfat.img"
    if not may_mount():
        unavailable("root lacks CAP_SYS_ADMIN here")
    shell('truncate -s "$2" "$1"; mkfs.exfat "$1"', image, size)
    attached = shell('losetup --find --show "$1"', image, code=None)
    if attached.returncode != 0:
        unavailable(attached.stderr)
    device = attached.stdout.strip()
    try:
        with _fuse_mount(at, "mount.exfat-fuse", "-d", device, at):
            yield at
    finally:
        shell('losetup --detach "$1"', device)


def bindfs(home, *options):
    backing, at = _folders(home, "backing", "bindfs")
    return _fuse_mount(at, "bindfs", "-f", "--no-allow-other", *options, backing, at)


@contextlib.contextmanager
def overlayfs(home, fill_lower=lambda lower: None):
    """Its layers are on two filesystems, so their inode numbers may clash. Needs root."""
    lower, top, at = _folders(home, "lower", "top", "overlay")
    fill_lower(lower)
    with kernel_mount(top, "-t", "tmpfs", "tmpfs"):
        upper, work = _folders(top, "upper", "work")
        layers = f"lowerdir={lower},upperdir={upper},workdir={work},xino=off"
        with kernel_mount(at, "-t", "overlay", "overlay", "-o", layers):
            yield at


@contextlib.contextmanager
def smb(home):
    """Samba serves home/share on the loopback interface. Needs root.

    This gives a function from a cache mode to rclone's mount of the share.
    """
    share, state, at = _folders(home, "share", "samba", "smb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folders = ["private dir", "ncalrpc dir"]
    folders += [f"{kind} directory" for kind in ("lock", "state", "cache", "pid")]
    lines = [
        "[global]",
        f"smb ports = {port}",
        "interfaces = 127.0.0.1",
        "bind interfaces only = yes",
        "disable netbios = yes",
        "load printers = no",
        "multicast dns register = no",
        f"log file = {state}/log",
        *(f"{key} = {state}" for key in folders),
        "[share]",
        f"path = {share}",
        "read only = no",
    ]
    config = state / "smb.conf"
    config.write_text("\n".join(lines))
    user, password = pwd.getpwuid(os.geteuid()).pw_name, os.urandom(8).hex()
    shell('smbpasswd -c "$1" -s -a "$2"', config, user, input=f"{password}\n" * 2)
    obscured = shell('rclone obscure "$1"', password).stdout.strip()

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    remote = f":smb,host=127.0.0.1,port={port},user={user},pass={obscured}:share"
    cache = state / "rclone"
    flags = ["--config=", f"--cache-dir={cache}", "--vfs-case-insensitive"]

    @contextlib.contextmanager
    def client(cache_mode):
        command = ["rclone", "mount", *flags, f"--vfs-cache-mode={cache_mode}", remote, at]
        # rclone leaves a file on the server if it is renamed or removed during its upload. So the
        # first mount only fills the cache, and the second uploads all of that as it starts.
        with _rclone_mount(at, cache, *command, "--vfs-write-back=1h"):
            yield at
        with _rclone_mount(at, cache, *command, "--vfs-write-back=0"):
            pass

    server = ["smbd", "--foreground", "--no-process-group", "--configfile", config]
    with _server(server, is_listening, home / "smbd.log"):
        yield client
