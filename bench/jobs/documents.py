"""Seven jobs on a corpus in Parquet, beside DuckDB. Each is a first use, from the page cache."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bench import corpus, mounts
from bench.jobs.tables import checksum
from bench.model import Row, at_most, job
from bench.system import MIB, Figures, Meter, expect, run, run_measured, sync_filesystem
from bench.workspace import Sizes, Workspace

DRAWN = 1000
# The steps, the same in SQL, and the most that they may take as a multiple of DuckDB's time.
QUERIES: dict[str, tuple[str, str, float]] = {
    "filter": ("lang=en/score=0.5..", "SELECT id FROM docs WHERE lang = 'en' AND score >= 0.5", 3),
    "search": ("text=*abc*", "SELECT id FROM docs WHERE text LIKE '%abc%'", 1),
    "dedupe": ("@per=text:1", "SELECT min(id) AS id FROM docs GROUP BY text", 1),
}


def _folder(space: Workspace) -> Path:
    rows = space.sizes.documents
    folder = space.cached(f"corpus-{rows}", lambda to: corpus.write(to, rows))
    for path in folder.iterdir():
        checksum(path)
    return folder


def _by_duckdb(space: Workspace, sql: str) -> tuple[pa.Table, Figures]:
    """`docs` is the corpus, and a COPY gives an empty table. DuckDB's start is not timed."""
    import duckdb

    files = _folder(space) / "*.parquet"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.read_parquet(str(files)).create_view("docs")
        meter = Meter()
        found = database.sql(sql)
        return pa.table({}) if found is None else found.to_arrow_table(), meter.figures()


def _ids(space: Workspace, name: str) -> list[int]:
    def make(folder: Path) -> None:
        found, _ = _by_duckdb(space, QUERIES[name][1])
        (folder / "ids").write_text(json.dumps(sorted(found["id"].to_pylist())))

    folder = space.cached(f"corpus-{space.sizes.documents}-{name}", make)
    return json.loads((folder / "ids").read_text())


def query(space: Workspace, name: str) -> Figures:
    folder, wanted = _folder(space), _ids(space, name)
    names, figures = run_measured(space.shardfs, "query", folder, QUERIES[name][0], parse=str.split)
    expect("the samples are DuckDB's", list(map(int, names)) == wanted, True)
    return figures


def query_by_duckdb(space: Workspace, name: str) -> Figures:
    return _by_duckdb(space, QUERIES[name][1])[1]


def draw(space: Workspace) -> Figures:
    folder = _folder(space)
    meter = Meter()
    with mounts.shardfs(space, folder) as mount:
        texts = mount.path / f"@shuffle=1/@head={DRAWN}/columns/text"
        found = {int(name[:8]): (texts / name).read_text() for name in os.listdir(texts)}
        figures = mount.figures(meter)
    rows = pq.read_table(folder, columns=["id", "text"], filters=[("id", "in", list(found))])
    expect("documents", len(found), DRAWN)
    is_same = found == {row["id"]: row["text"] + "\n" for row in rows.to_pylist()}
    expect("the texts are pyarrow's", is_same, True)
    return figures


def draw_by_duckdb(space: Workspace) -> Figures:
    return _by_duckdb(space, f"SELECT text FROM docs USING SAMPLE {DRAWN} ROWS")[1]


def json_lines(space: Workspace) -> Figures:
    folder = _folder(space)
    meter = Meter()
    with mounts.shardfs(space, folder) as mount:
        table = mount.path / "tables/data.jsonl"
        run("dd", f"if={table}", "of=/dev/null", f"bs={MIB}")
        figures = mount.figures(meter)
        expect("lines", int(run("wc", "-l", table).split()[0]), space.sizes.documents)
    return figures


def json_lines_by_duckdb(space: Workspace) -> Figures:
    return _by_duckdb(space, "COPY docs TO '/dev/null' (FORMAT json, USE_TMP_FILE false)")[1]


def copy(space: Workspace, shuffled: bool) -> Figures:
    folder, steps = _folder(space), ("--steps", "@shuffle=1") if shuffled else ()
    with space.scratch() as out:
        words = ("copy", "--json", folder, out / "new", "--to", "parquet")
        _, figures = run_measured(space.shardfs, *words, *steps)
        ids = pq.read_table(out / "new", columns=["id"])["id"].to_pylist()
    in_order = list(range(space.sizes.documents))
    expect("all rows; in order", (sorted(ids) == in_order, ids == in_order), (True, not shuffled))
    return figures


def copy_by_duckdb(space: Workspace, shuffled: bool) -> Figures:
    rows = "(FROM docs ORDER BY random())" if shuffled else "docs"
    with space.scratch() as out:
        _, figures = _by_duckdb(space, f"COPY {rows} TO '{out}/new.parquet' (COMPRESSION zstd)")
        meter = Meter()
        sync_filesystem(out)
        return {name: value + figures[name] for name, value in meter.figures().items()}


def rows(sizes: Sizes) -> Iterator[Row]:
    jobs = [
        (name, f"`query {steps}`", most, job(query, name), job(query_by_duckdb, name))
        for name, (steps, _, most) in QUERIES.items()
    ]
    jobs += [
        ("draw", f"{DRAWN:,} shuffled documents in a mount", 1.5, job(draw), job(draw_by_duckdb)),
        ("jsonl", "All of `tables/data.jsonl`", 1, job(json_lines), job(json_lines_by_duckdb)),
        ("copy", "`copy --to parquet`", 1, job(copy, False), job(copy_by_duckdb, False)),
        ("shuffle", "`copy` under `@shuffle`", 1, job(copy, True), job(copy_by_duckdb, True)),
    ]
    for name, work, most, ours, peer in jobs:
        title = f"{work}, {sizes.documents:,} documents"
        yield Row(f"text-{name}", title, "DuckDB", at_most(most), ours, peer)
