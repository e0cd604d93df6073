"""Passes over a tree of images. The clock starts before the mount."""

import subprocess
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from bench import data, mounts
from bench.cgroup import joining, memory_cap
from bench.system import MIB, Command, Figures, Stopwatch, evict_files, expect, run
from bench.workspace import Workspace

CLASS_FOLDERS = "folders/data/label"
LEAST_CAP = 64 * MIB  # For --tiny, where a quarter would not hold the programs.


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


@contextmanager
def _quarter_cap(space: Workspace, source: Path) -> Iterator[Command]:
    """A quarter of the large set's size, for all that runs under it and all that it caches."""
    evict_files(source)  # Under --keep-caches too: pages cached elsewhere would escape the cap.
    with memory_cap(max(data.plain_bytes(space, "large") // 4, LEAST_CAP)) as group:
        yield joining(group)


def _source(space: Workspace, system: str, kind: str) -> Path:
    return data.plain(space, kind) if system == "plain" else data.packed(space, kind)


def _opened(
    space: Workspace, system: str, source: Path, under: Command
) -> AbstractContextManager[Path]:
    if system == "plain":
        return nullcontext(source)
    return _inside(mounts.shardfs(space, source, system, under))


def capped_pass(space: Workspace, system: str, order: str, readers: int) -> Figures:
    """A pass over the large set, with the reader and any daemon in one cap."""
    source, wanted = _source(space, system, "large"), data.digest(space, "large")
    with _quarter_cap(space, source) as capped:
        space.go_cold(space.shardfs)
        watch = Stopwatch()
        with _opened(space, system, source, capped) as root:
            tree = root if system == "plain" else root / CLASS_FOLDERS
            found, waits = data.read_tree(space, tree, order, readers, capped)
            seconds = watch.lap()
    expect("the bytes of a capped pass", found, wanted)
    return {"cold": seconds, "cold_waits": waits}


def _check_list_order(paths: Path, order: list[int]) -> None:
    listed = [int(Path(line).stem) for line in paths.read_text().splitlines()]
    expect(f"{paths} is in the view's order", listed == order, True)


def pass_by_list(space: Workspace, system: str, kind: str, steps: str, capped: bool) -> Figures:
    """Reads a view's list and then its paths. The plain files have a list in the same order."""
    source, wanted = _source(space, system, kind), data.digest(space, kind)
    order = data.view_order(space, data.packed(space, kind), steps)
    with (
        space.scratch() as folder,
        _quarter_cap(space, source) if capped else nullcontext(()) as cap,
    ):
        paths = folder / "data.list"
        if system == "plain":
            files = data.plain_files(space, kind)
            paths.write_text("".join(f"{files[sample]}\n" for sample in order))
        space.go_cold(space.shardfs)
        watch = Stopwatch()
        with _opened(space, system, source, cap) as root:
            if system != "plain":
                paths = root / steps / "lists/data.list"
            found, waits = data.read_tree(space, paths, "given", under=cap)
            seconds = watch.lap()
            if system != "plain":
                _check_list_order(paths, order)
    expect("the bytes of a pass by a list", found, wanted)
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
