"""Turning a folder of images into a set. The folder is in the page cache; the result is durable."""

import json
import os
from pathlib import Path

from bench import data, mounts
from bench.jobs.reading import CLASS_FOLDERS
from bench.system import Figures, Stopwatch, expect, run, run_measured, sync_filesystem
from bench.workspace import Workspace


def warm_source(space: Workspace, kind: str) -> Path:
    """A cold source would time the same seeks for both sides, and hide the difference."""
    source = data.plain(space, kind)
    data.read_tree(space, source, "listing", readers=8)
    os.sync()
    return source


def _check_set(space: Workspace, folder: Path, kind: str) -> None:
    with mounts.shardfs(space, folder / data.SET_NAME) as mount:
        found, _ = data.read_tree(space, mount.path / CLASS_FOLDERS)
    expect("the new set", found, data.digest(space, kind))


def stage_and_unmount(space: Workspace, kind: str) -> Figures:
    source = warm_source(space, kind)
    with space.scratch() as folder:
        watch = Stopwatch()
        with mounts.shardfs(space, folder / data.SET_NAME, "create") as mount:
            run("cp", "-r", f"{source}/.", mount.path / "staging")
            copying = watch.lap()
            run(space.shardfs, "unmount", mount.path)
            committing = watch.lap()
        _check_set(space, folder, kind)
    return {"seconds": copying + committing, "copying": copying, "committing": committing}


def commit_memory(space: Workspace, kind: str) -> Figures:
    """The peak of a daemon that has staged and committed the files."""
    source = data.plain(space, kind)
    with space.scratch() as folder:
        with mounts.shardfs(space, folder / data.SET_NAME, "create") as mount:
            run("cp", "-r", f"{source}/.", mount.path / "staging")
            report = json.loads(run(space.shardfs, "commit", "--json", mount.path))
            peak = mount.peak_mib()
        expect("samples added", report["added"], data.digest(space, kind).files)
    return {"mib": peak}


def pack(space: Workspace, kind: str) -> Figures:
    source = warm_source(space, kind)
    with space.scratch() as folder:
        _, figures = run_measured(space.shardfs, "pack", "--json", source, folder / data.SET_NAME)
        _check_set(space, folder, kind)
    return figures


def copy_and_sync(space: Workspace, kind: str) -> Figures:
    source, folder = warm_source(space, kind), space.lasting_scratch()
    watch = Stopwatch()
    run("cp", "-r", f"{source}/.", folder)
    sync_filesystem(folder)
    return {"seconds": watch.lap()}


def tar_and_sync(space: Workspace, kind: str) -> Figures:
    source = warm_source(space, kind)
    with space.scratch() as folder:
        watch = Stopwatch()
        run("tar", "cf", folder / "files.tar", "--blocking-factor=2048", "-C", source, ".")
        sync_filesystem(folder)
        return {"seconds": watch.lap()}
