"""The sections of docs/layouts.md, to be run as they are printed."""

import contextlib
import os
import sys
from pathlib import Path

from support.machine import shell
from support.manual import examples
from support.program import PROGRAM

SECTIONS = examples("layouts.md")


def mount_as(fs, name, source):
    (fs.dir / name).mkdir()
    return fs.mount(source, options="ro", at=fs.dir / name)


@contextlib.contextmanager
def following(fs, title):
    """Runs the section in the test's directory, and gives a Python one's `data`."""
    language, code = SECTIONS[title]
    with contextlib.chdir(fs.dir):
        names = {}
        if language == "python":
            exec(code, names)
        else:
            tools = fs.fresh("bin")
            (tools / "shardfs").symlink_to(PROGRAM)
            path = f"{tools}:{Path(sys.executable).parent}:{os.environ['PATH']}"
            shell(code, env=fs.env | {"PATH": path})
        yield names.get("data")
