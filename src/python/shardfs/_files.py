"""The program that comes with the package, and the files that it needs from other packages."""

import os
import signal
import sys
from importlib.util import find_spec

PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "shardfs")


def tell_dependencies() -> None:
    """Tells the C++ code, here and in the program, where they are. None is imported."""
    specs = (find_spec(name) for name in ("pyarrow", "certifi"))
    folders = [os.path.dirname(spec.origin) for spec in specs if spec and spec.origin]
    os.environ["SHARDFS_PYTHON_PACKAGES"] = "\n".join(folders)


def run_program() -> None:
    """The `shardfs` command."""
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, ["shardfs", *sys.argv[1:]])
