"""Passes over a tree of images. The clock starts before the mount."""

import subprocess
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from bench import data, mounts
from bench.cgroup import memory_cap
from bench.system import Figures, Stopwatch, evict_files, expect, run
from bench.workspace import Workspace

CLASS_FOLDERS = "folders/data/label"


@contextmanager
def _inside(mounting: AbstractContextManager[mounts.Mount], folder: str = "") -> Iterator[Path]:
    with mounting as mount:
        yield mount.path / folder


def _cold_tree(space: Workspace, system: str, kind: str) -> AbstractContextManager[Path]:
    """Makes the data and empties the caches now; mounts when the result is entered."""
    tree: AbstractContextManager[Path]
    if system == "plain":
        tree = nullcontext(data.plain(space, kind))
        space.go_cold()
    elif system == "squashfuse_ll":
        tree = _inside(mounts.squashfuse(space, data.squashfs(space, kind)))
        space.go_cold(system)
    elif system == "ratarmount":
        tree = _inside(mounts.ratarmount(space, data.indexed_tar(space, kind)))
        space.go_cold(system)
    else:
        tree = _inside(mounts.shardfs(space, data.packed(space, kind), system), CLASS_FOLDERS)
        space.go_cold(space.shardfs)
    return tree


def passes(
    space: Workspace, system: str, kind: str, order: str, readers: int, twice: bool
) -> Figures:
    """`system` is "plain", a peer, or "ro" or "rw" for a mount of shardfs."""
    wanted = data.digest(space, kind)
    tree = _cold_tree(space, system, kind)
    figures = {}
    watch = Stopwatch()
    with tree as root:
        for name in ("cold", "second") if twice else ("cold",):
            found, figures[f"{name}_waits"] = data.read_tree(space, root, order, readers)
            figures[name] = watch.lap()
            expect(f"the bytes of a {name} pass", found, wanted)
    return figures


def capped_pass(space: Workspace, order: str, options: str) -> Figures:
    """A pass over the large set, with the daemon and the reader held to a quarter of its size."""
    source, wanted = data.packed(space, "large"), data.digest(space, "large")
    size = sum(path.stat().st_size for path in data.plain(space, "large").glob("*/*"))
    space.go_cold(space.shardfs)
    evict_files(source)  # Under --keep-caches too: pages cached elsewhere would escape the cap.
    with memory_cap(size // 4) as capped:
        watch = Stopwatch()
        with mounts.shardfs(space, source, options, under=capped) as mount:
            found, waits = data.read_tree(space, mount.path / CLASS_FOLDERS, order, under=capped)
            seconds = watch.lap()
    expect("the bytes of a capped pass", found, wanted)
    return {"cold": seconds, "cold_waits": waits}


def _tar_samples(root: Path, archive: Path) -> None:
    run("tar", "cf", archive, "--sort=name", "-C", root, "samples")


def _tar_digest(archive: Path) -> int:
    """Of names and contents; times and modes differ between filesystems."""
    listings = (subprocess.check_output(["tar", verb, archive]) for verb in ("tf", "xOf"))
    return zlib.crc32(b"".join(listings))


def _tar_samples_from(space: Workspace, mounting: AbstractContextManager[mounts.Mount]) -> Figures:
    def make(folder: Path) -> None:
        _tar_samples(data.plain(space, "samples"), folder / "tar")

    wanted = _tar_digest(space.cached("samples-tar", make) / "tar")
    with space.scratch() as folder:
        space.go_cold(space.shardfs, "squashfuse_ll", "tar")
        watch = Stopwatch()
        with mounting as mount:
            _tar_samples(mount.path, folder / "tar")
            seconds = watch.lap()
        expect("the archive of samples/", _tar_digest(folder / "tar"), wanted)
    return {"seconds": seconds}


def tar_from_shardfs(space: Workspace) -> Figures:
    return _tar_samples_from(space, mounts.shardfs(space, data.packed(space, "fifth")))


def tar_from_squashfuse(space: Workspace) -> Figures:
    return _tar_samples_from(space, mounts.squashfuse(space, data.squashfs(space, "samples")))


def daemon_memory(space: Workspace) -> Figures:
    """After reading every file of samples/ and folders/."""
    wanted = data.digest(space, "small")
    with mounts.shardfs(space, data.packed(space, "small")) as mount:
        in_samples, _ = data.read_tree(space, mount.path / "samples", "listing")
        expect("the files in samples/", in_samples.files, 4 * wanted.files)
        expect("folders/", data.read_tree(space, mount.path / CLASS_FOLDERS)[0], wanted)
        return {"mib": mount.peak_mib()}
