"""What the tests of `-o edit` share."""

import errno
import os
import subprocess

from support.machine import PATIENCE


def shell(command, cwd, code=0):
    """Returns the output of a line of bash, whose exit code must be `code`."""
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == code, f"{command}: {done.returncode}\n{done.stderr}"
    assert code != 0 or not done.stderr, f"{command}: {done.stderr}"
    return done.stdout


def errno_of(action, *args):
    """The name of the error with which the action fails."""
    try:
        action(*args)
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


def numbers(directory):
    """The samples that a directory lists, in its order."""
    return [int(name[:8]) for name in os.listdir(directory)]


def classes_of(view):
    """{sample: (label, class_name, file_name)}."""
    return {
        int(sample.name): (
            int((sample / "label.txt").read_text()),
            (sample / "class_name.txt").read_text()[:-1],
            (sample / "file_name.txt").read_text()[:-1],
        )
        for sample in (view / "samples").iterdir()
    }


def counts(report):
    return report["added"], report.get("dropped", 0), report.get("changed", 0)
