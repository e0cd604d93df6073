"""What this machine offers, and waiting for it without fixed delays."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

# Only a hang takes this long, however loaded the machine is.
PATIENCE = 120


def unavailable(reason):
    """Skips the running test by name. CI must run everything, so there it fails."""
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rsplit(" ", 1)[0]
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"{test} cannot run: {reason}", pytrace=False)
    pytest.skip(f"{test} cannot run: {reason}")


@functools.cache
def fuse_problem():
    try:
        os.close(os.open("/dev/fuse", os.O_RDWR))
    except OSError as error:
        return f"/dev/fuse: {error.strerror}"
    if not shutil.which("fusermount3"):
        return "fusermount3 is not installed"
    if os.geteuid() == 0 and not may_mount():
        return "root lacks CAP_SYS_ADMIN here"
    return None


def may_mount():
    cap_sys_admin = 21
    capabilities = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    return bool(int(capabilities, 16) >> cap_sys_admin & 1)


def require_fuse():
    if fuse_problem():
        unavailable(f"FUSE is unavailable ({fuse_problem()})")


def mount_table():
    """{mount point: (source, type, options)}"""

    def unescape(field):
        return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), field))

    lines = Path("/proc/self/mounts").read_bytes().splitlines()
    rows = [[unescape(field) for field in line.split(b" ")] for line in lines]
    return {Path(row[1]): (row[0], row[2], row[3].split(",")) for row in rows}


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def shell(script, *args, code=0, **popen):
    """Runs a line of sh, with `args` as $1, $2, ..."""
    command = ["sh", "-ec", script, "sh", *map(str, args)]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE, check=False, **popen
    )
    assert code in (None, result.returncode), f"{script}: {result.returncode}\n{result.stderr}"
    return result


@contextlib.contextmanager
def fails_with(*numbers):
    with pytest.raises(OSError) as caught:
        yield
    assert caught.value.errno in numbers, caught.value


@contextlib.contextmanager
def kernel_mount(at, *args):
    """Runs mount(8), as for a tmpfs or a bind mount."""
    if not may_mount():
        unavailable("root lacks CAP_SYS_ADMIN here")
    shell('mount "$@"', *args, at)
    try:
        yield at
    finally:
        if at in mount_table():
            shell('umount -i -l "$1"', at)
