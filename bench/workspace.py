"""The programs, sizes and directories of one run."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.system import drop_caches, run

BUILD = Path(__file__).parent.parent / "build"


@dataclass(frozen=True)
class Sizes:
    small: int  # Fashion-MNIST images.
    large: int  # JPEG files of 40 to 180 kB.
    base: int  # Rows; growth is measured at 1, 10 and 100 times this.
    short_table: int  # Rows that CsvToMR finishes in seconds.
    coco: int  # Images of a COCO folder.

    @property
    def fifth(self) -> int:
        """The part of the small set that is used where each sample costs five entries."""
        return self.small // 5

    @property
    def documents(self) -> int:
        return 6 * self.base

    @property
    def steps(self) -> tuple[int, int, int]:
        return self.base, 10 * self.base, 100 * self.base


FULL = Sizes(small=70_000, large=10_000, base=100_000, short_table=10_000, coco=118_000)
TINY = Sizes(small=1_000, large=1_000, base=1_000, short_table=500, coco=1_180)


@dataclass(frozen=True)
class Workspace:
    root: Path
    sizes: Sizes
    shardfs: Path
    tools: Path
    keep_caches: bool

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """A directory that `make` fills once, and that later runs reuse."""
        folder = self.root / name
        if not folder.exists():
            print(f"  making {name}", file=sys.stderr)
            partial = self.root / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial)
            partial.rename(folder)
        return folder

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(prefix="scratch-", dir=self.root))
        try:
            yield folder
        finally:
            run("rm", "-rf", "--one-file-system", folder)

    def lasting_scratch(self) -> Path:
        """Stays until the report is out: removing many synced files can take minutes."""
        folder = Path(tempfile.mkdtemp(prefix="scratch-", dir=self.root))
        atexit.register(shutil.rmtree, folder)
        return folder

    def go_cold(self, *programs: str | Path) -> None:
        """Empties the caches, then loads `programs` again: only their data should be cold."""
        if self.keep_caches:
            return
        drop_caches()
        for program in (self.tools / "read_tree", "fusermount3", *programs):
            subprocess.run([program, "--version"], capture_output=True, check=False)


def open_workspace(root: Path, sizes: Sizes, tools: Path, keep_caches: bool) -> Workspace:
    root = root.resolve()
    root.mkdir(parents=True, exist_ok=True)
    os.environ["XDG_STATE_HOME"] = str(root / "logs")
    program = Path(os.environ.get("SHARDFS", BUILD / "shardfs")).resolve()
    return Workspace(root, sizes, program, tools.resolve(), keep_caches)
