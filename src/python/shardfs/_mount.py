from __future__ import annotations

import contextlib
import errno
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from shardfs._arguments import Sets, Setting, locations, setting_texts
from shardfs._error import Error
from shardfs._files import PROGRAM

if TYPE_CHECKING:
    from pathlib import Path


@contextlib.contextmanager
def mount(sets: Sets, /, **settings: Setting) -> Iterator[Path]:
    """Mounts a set in a new folder for the length of a `with` block. This alone needs FUSE.

    The settings are those of `shardfs mount -o`. What the block staged or edited is committed if
    it ends without an exception, and otherwise waits for `shardfs commit`.
    """
    # These take longer to import than all the rest.
    import tempfile
    from pathlib import Path

    options = [b"-o", b"hold"]
    for key, text in setting_texts(settings):
        escaped = text.replace(b"\\", b"\\\\").replace(b",", b"\\,")
        options += [b"-o", key.encode() + (b"=" + escaped if text else b"")]
    folder = tempfile.mkdtemp(prefix="shardfs-")
    owner = os.getpid()
    try:
        _run("mount", *options, "--", *locations(sets), folder)
        yield Path(folder)
        if os.getpid() == owner:
            _run("unmount", "--commit", folder)
    finally:
        if os.getpid() == owner:  # A forked child may leave the block too.
            if os.path.basename(folder) in _mounts():
                # It reports what waits, and must not hide why the block failed.
                _run("unmount", "--lazy", folder, raises=False)
            with contextlib.suppress(OSError):
                os.rmdir(folder)


def _mounts() -> str:
    with open("/proc/self/mountinfo", errors="replace") as table:
        return table.read()


def _run(*arguments: str | bytes, raises: bool = True) -> None:
    import subprocess

    ran = subprocess.run([PROGRAM, *arguments], capture_output=True, text=True, errors="replace")
    if ran.returncode == 0 or not raises:
        sys.stderr.write(ran.stderr + ran.stdout)
        return
    message = (ran.stderr + ran.stdout).strip().removeprefix("shardfs: ")
    is_misuse = ran.returncode == 2
    raise Error(*((errno.EINVAL, message, "refused") if is_misuse else (errno.EIO, message)))
