"""Measuring one job on one set, by shardfs or by its peer."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template

from bench import mounts
from bench.slow_server import SlowServer
from bench.sweep.jobs import Job, Sql
from bench.sweep.sets import FORMATS, Data, folder_of
from bench.system import BenchError, Figures, Meter, TimeIsUp, evict_files, run, time_limit
from bench.workspace import Workspace

PLACES = ("disk", "server")
# DuckDB reads these formats itself. In place of any other it gets Parquet.
SQL_READERS = {"jsonl": "read_json", "jsonl.zst": "read_json", "csv": "read_csv"}


@dataclass(frozen=True)
class Cell:
    job: str
    kind: str
    format: str
    place: str


@dataclass(frozen=True)
class Outcome:
    figures: Figures
    answer: str = ""  # A digest of what was printed.
    is_cut_off: bool = False  # Then the figures are those until the time limit.
    error: str = ""


class Bench:
    def __init__(self, space: Workspace, server: SlowServer, patience: int) -> None:
        self._space = space
        self._server = server
        self._patience = patience
        self._offsets: dict[tuple[Path, str], Path] = {}
        self._peers: dict[tuple[object, ...], Figures] = {}

    def _files(self, data: Data, name: str) -> list[Path]:
        folder, named = folder_of(self._space, data, name), FORMATS[name].named
        return sorted(folder.glob(named)) if named else [folder]

    def _shards(self, data: Data, name: str) -> list[Path]:
        return sorted(folder_of(self._space, data, name).iterdir())

    def _url(self, path: Path) -> str:
        return f"{self._server.url}/{path.relative_to(self._space.root)}"

    def _known_offsets(self, program: Path, source: list[str]) -> Path:
        """A cache with the offsets and the passed checks that opening the set has left there."""
        if (program, source[0]) not in self._offsets:
            cache = self._space.lasting_scratch()
            run("env", f"XDG_CACHE_HOME={cache}", program, "query", *source, "@head=1/@label=label")
            for folder in cache.glob("shardfs/*"):
                if folder.is_dir() and folder.name not in ("offsets", "bases"):
                    shutil.rmtree(folder)
            self._offsets[program, source[0]] = cache
        return self._offsets[program, source[0]]

    @contextmanager
    def _shell(self, program: Path, **variables: object) -> Iterator[Path]:
        """Sets the scripts' variables, and yields the folder of $NEW and of the cache."""
        with self._space.scratch() as folder:
            (folder / "shardfs").symlink_to(program)
            seek = f"{sys.executable} -IS {Path(__file__).with_name('seek.py')}"
            path = f"{folder}:{self._space.tools}:{os.environ['PATH']}"
            variables |= {"NEW": folder / "new", "SEEK": seek, "PATH": path}
            read = f"{sys.executable} {Path(__file__).with_name('read.py')}"
            variables["READ"] = f"env PYTHONPATH={program.parent / 'python'} {read}"
            variables["XDG_CACHE_HOME"] = folder / "cache"
            earlier = os.environ.copy()
            os.environ.update({name: str(value) for name, value in variables.items()})
            try:
                yield folder
            finally:
                os.environ.clear()
                os.environ.update(earlier)

    def _timed(self, job: Job, program: Path, source: list[str]) -> Outcome:
        with ExitStack() as stack:
            self._server.take_figures()
            meter, mount, printed = Meter(all_threads=False), None, None
            try:
                with time_limit(self._patience):
                    if job.mount:
                        space = replace(self._space, shardfs=program)
                        mount = stack.enter_context(mounts.shardfs(space, source, job.mount))
                        os.environ["MNT"] = str(mount.path)
                    printed = run("bash", "-o", "pipefail", "-c", job.script)
            except TimeIsUp:
                pass
            figures = mount.figures(meter) if mount else meter.figures()
            figures |= self._server.take_figures()
        if printed is None:
            return Outcome(figures, is_cut_off=True)
        return Outcome(figures, hashlib.sha256(printed.encode()).hexdigest()[:16])

    def ours(self, program: Path, job: Job, cell: Cell, size: int) -> Outcome:
        files = self._files(Data(cell.kind, size), cell.format)
        source = [self._url(path) if cell.place == "server" else str(path) for path in files]
        try:
            with self._shell(program, SET=" ".join(source)) as folder:
                if not job.is_first:
                    shutil.copytree(self._known_offsets(program, source), folder / "cache")
                if job.before:
                    run("bash", "-c", job.before)
                    source = [os.environ["NEW"]]
                if job.is_cold:
                    evict_files(folder_of(self._space, Data(cell.kind, size), cell.format))
                outcome = self._timed(job, program, source)
                is_comparable = cell.kind not in FORMATS[cell.format].widened
                return outcome if is_comparable else replace(outcome, answer="")
        except BenchError as error:
            return Outcome({}, error=str(error))

    def _by_sql(self, sql: str, data: Data, name: str) -> Figures:
        import duckdb

        reader, files = SQL_READERS.get(name, "read_parquet"), self._files(data, name)
        with (
            self._space.scratch() as folder,
            duckdb.connect(config={"autoinstall_known_extensions": False}) as database,
        ):
            meter = Meter()
            getattr(database, reader)(list(map(str, files))).create_view("t")
            if (found := database.sql(Template(sql).substitute(NEW=folder / "new"))) is not None:
                found.to_arrow_table()
            return meter.figures()

    def _by_shell(self, script: str, data: Data, name: str, is_cold: bool) -> Figures:
        shards = self._shards(data, name)
        if is_cold:
            evict_files(shards[0].parent)
        urls = " ".join(map(self._url, shards))
        with self._shell(self._space.shardfs, SHARDS=" ".join(map(str, shards)), URLS=urls):
            self._server.take_figures()
            meter = Meter(all_threads=False)
            run("env", "-C", shards[0].parent, "bash", "-c", script)
            return meter.figures() | self._server.take_figures()

    def _once(self, peer: Sql | str, data: Data, name: str, is_cold: bool = False) -> Figures:
        if isinstance(peer, Sql):
            name = name if name in SQL_READERS else "parquet"
        elif "$SHARDS" not in peer and "$URLS" not in peer:
            name = "folder"
        if (peer, data, name) not in self._peers:
            self._peers[peer, data, name] = (
                self._by_sql(peer.text, data, name)
                if isinstance(peer, Sql)
                else self._by_shell(peer, data, name, is_cold)
            )
        return self._peers[peer, data, name]

    def peer(self, job: Job, cell: Cell, size: int) -> Figures:
        """From a server, the peer first downloads the set. Empty if the job has no peer."""
        if not job.peer:
            return {}
        data = Data(cell.kind, size)
        figures = self._once(job.peer, data, cell.format, job.is_cold)
        if cell.place != "server":
            return figures
        script = "curl -sSfZ --parallel-immediate --noproxy '*' $URLS > /dev/null"
        fetching = self._once(script, data, cell.format)
        return {name: value + figures.get(name, 0) for name, value in fetching.items()}
