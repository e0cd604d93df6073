"""Every row of the table, with its target. Rows that need the same warm files are neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from bench.jobs import (
    documents,
    editing,
    forks,
    formats,
    from_python,
    hub,
    layouts,
    ranks,
    reading,
    remote,
    resizing,
    samples,
    scaling,
    seeing,
    tables,
    tool_layouts,
    training,
    widths,
    writing,
    zips,
)
from bench.model import Job, Row, Section, at_most, faster, job
from bench.system import MIB, Figures
from bench.workspace import Sizes, Workspace

PLAIN = "plain files"
MOST_SHARDS = 1000
SIDES = ("ro", "plain")


def _passes(system: str, kind: str = "small", order: str = "sorted", readers: int = 1) -> Job:
    twice = order == "sorted" and system != "ratarmount"
    return job(reading.passes, system, kind, order, readers, twice)


def _against_plain_files(
    kind: str, in_order: float, at_random: float, by_four: float
) -> Iterator[Row]:
    for name, how, order, readers, factor in (
        ("listing", "listing order", "listing", 1, in_order),
        ("sorted", "sorted order", "sorted", 1, in_order),
        ("random", "random order", "random", 1, at_random),
        ("random4", "random order, 4 readers", "random", 4, by_four),
    ):
        ours, peer = (_passes(system, kind, order, readers) for system in SIDES)
        work = f"Cold pass, {kind}, {how}"
        yield Row(f"cold-{kind}-{name}", work, PLAIN, faster(factor), ours, peer, "cold")
    ours, peer = _passes("ro", kind), _passes("plain", kind)
    yield Row(f"second-{kind}", f"Second pass, {kind}", PLAIN, at_most(1.1), ours, peer, "second")


def _beyond_memory() -> Iterator[Row]:
    work = "Large, memory a quarter of the set"
    ours, peer = (job(reading.pass_by_list, each, "large", "@mix=1", True) for each in SIDES)
    yield Row(
        "capped-mix", f"{work}, by the list of `@mix`", PLAIN, faster(1.5), ours, peer, "cold"
    )
    for name, how, order, readers, target in (
        ("sorted", "sorted order", "sorted", 1, faster(1.5)),
        ("random", "random order", "random", 1, at_most(1.25)),
        ("random4", "random order, 4 readers", "random", 4, at_most(1.25)),
    ):
        ours, peer = (job(reading.capped_pass, each, order, readers) for each in SIDES)
        yield Row(f"capped-{name}", f"{work}, {how}", PLAIN, target, ours, peer, "cold")


def _reading(sizes: Sizes) -> Iterator[Row]:
    yield from _against_plain_files("small", in_order=5, at_random=2, by_four=2.5)
    yield from _against_plain_files("large", in_order=1.8, at_random=1.5, by_four=1)
    yield from _beyond_memory()

    ours, peer = (job(reading.pass_by_list, each, "small", "@shuffle=1", False) for each in SIDES)
    work = "Cold pass, small, by the list of `@shuffle`"
    yield Row("cold-small-list", work, PLAIN, faster(2), ours, peer, "cold")

    ours, squash = _passes("ro"), _passes("squashfuse_ll")
    work = "Cold pass, small, sorted order"
    yield Row("cold-squashfuse", work, "squashfuse_ll", faster(3), ours, squash, "cold")
    peer = _passes("ratarmount").once()
    yield Row("cold-ratarmount", work, "ratarmount", faster(8), ours, peer, "cold")

    ours, work = _passes("rw"), "Writable mount, small, cold pass"
    yield Row("writable-cold", work, PLAIN, faster(1.5), ours, _passes("plain"), "cold")
    work = "Writable mount, small, second pass"
    yield Row("writable-second", work, "squashfuse_ll", faster(1), ours, squash, "second")

    ours, peer = job(from_python.read_mount), job(from_python.mind_dataset)
    yield Row("python", "Every image and label from Python", "MindDataset", faster(2), ours, peer)

    ours, peer = job(reading.tar_from_shardfs), job(reading.tar_from_squashfuse)
    work = f"`tar c` of `samples/`, {sizes.fifth:,} small"
    yield Row("tar-samples", work, "squashfuse_ll", faster(1.5), ours, peer)


def _writing() -> Iterator[Row]:
    ours, peer = job(writing.stage_and_unmount, "small"), job(writing.copy_and_sync, "small")
    work = "`cp -r` into staging and unmount, small"
    yield Row("staging", work, "`cp -r` and `sync`", at_most(3), ours, peer)

    ours, peer = job(writing.pack, "small"), job(from_python.file_writer)
    yield Row("pack-filewriter", "`pack`, small", "FileWriter", faster(3), ours, peer)
    for kind in ("small", "large"):
        ours, peer = job(writing.pack, kind), job(writing.tar_and_sync, kind)
        work = f"`pack`, {kind}"
        yield Row(f"pack-tar-{kind}", work, "`tar c` and `sync`", at_most(1.5), ours, peer)


def _tables(sizes: Sizes) -> Iterator[Row]:
    rows = sizes.short_table
    ours, peer = job(tables.pack_csv, rows), job(from_python.csv_to_mr, rows).once()
    yield Row("csv-csvtomr", f"`pack`, CSV of {rows:,} rows", "CsvToMR", faster(10), ours, peer)

    rows = sizes.steps[1]
    ours, peer = (job(tables.lightgbm_load, rows, mounted) for mounted in (True, False))
    work = f"LightGBM loads `data.tsv`, {rows:,} rows"
    yield Row("lightgbm", work, "a plain file", at_most(1.5), ours, peer)

    ours, peer = (job(tables.lightgbm_from_parquet, rows, mounted) for mounted in (True, False))
    work = f"CPU of LightGBM loading `features.npy` of Parquet, {rows:,} rows"
    yield Row("lightgbm-parquet", work, "pandas", at_most(1.5), ours, peer)

    rows = sizes.documents
    ours, peer = job(tables.first_mount_of_json_lines, rows), job(tables.duckdb_count, rows)
    work = f"First mount of JSON Lines in zstd, {rows:,} rows"
    yield Row("jsonl-duckdb", work, "DuckDB's count of them", at_most(1), ours, peer)


def _layouts(sizes: Sizes) -> Iterator[Row]:
    ours, peer = (job(layouts.pack_coco, with_layout).once() for with_layout in (True, False))
    work = f"`pack --layout coco`, {sizes.coco:,} images"
    yield Row("coco-pack", work, "`pack` of the images", at_most(2), ours, peer)
    yield Row("coco-memory", f"Memory of {work}", "1024 MiB", at_most(1), ours, 1024, "mib")
    ours, peer = (job(layouts.coco_json, mounted).once() for mounted in (True, False))
    work = f"Mount, and read `as/coco`'s JSON of {sizes.coco:,} images"
    yield Row("coco-json", work, "pycocotools loading it", at_most(1), ours, peer)
    ours, peer = (job(layouts.open_folder, packs) for packs in (False, True))
    yield Row(
        "folder-open", "`info` of a folder, small", "`pack --dry-run`", at_most(2), ours, peer
    )


def _commit(rows: int, shards: int = 0) -> Job:
    return job(scaling.one_file_commit, rows, shards)


def _many_rows(sizes: Sizes) -> Iterator[Row]:
    rows = sizes.steps[-1]
    ours, peer = job(scaling.first_sample, rows), job(scaling.first_sample, 1000)
    work = f"Mount and read one sample, {rows:,} rows"
    yield Row("first-sample", work, "1,000 rows", at_most(3), ours, peer)

    ours, peer = job(scaling.label_queries, rows), job(scaling.sqlite_grouping, rows).once()
    yield Row("by-first", f"First `ls by/label`, {rows:,} rows", "sqlite3", faster(10), ours, peer)
    work = "`ls by/label` on a later mount"
    yield Row("by-remount", work, "sqlite3", faster(100), ours, peer, "remount")
    yield Row("by-later", "Later queries on that field", "sqlite3", faster(20), ours, peer, "later")

    peer, against = _commit(sizes.base), f"{sizes.base:,} rows"
    work = f"One-file commit, {rows:,} rows"
    yield Row("commit-rows", work, against, at_most(3), _commit(rows), peer)
    work = f"One-file commit, {MOST_SHARDS:,} shards"
    yield Row(
        "commit-shards", work, against, at_most(3), _commit(sizes.steps[1], MOST_SHARDS), peer
    )

    ours = job(scaling.mixed_block, sizes.steps[1])
    total = scaling.PARQUET_FILES * sizes.steps[1]
    work = f"Mount and read 1,000 samples of `{scaling.MIXED_BLOCK}`, {total:,} rows"
    yield Row("billion-time", work, "5 s", at_most(1), ours, 5)
    yield Row("billion-memory", f"{work}: memory", "256 MiB", at_most(1), ours, 256, "mib")
    ours = job(scaling.dealt_blend, sizes.steps[1])
    work = f"The same of `@fold`, `@mix`, `@blend` of two sets and `@deal`, {total:,} rows"
    yield Row("billion-deal-time", work, "5 s", at_most(1), ours, 5)
    yield Row("billion-deal-memory", f"{work}: memory", "256 MiB", at_most(1), ours, 256, "mib")


def _memory(sizes: Sizes) -> Iterator[Row]:
    def row(name: str, work: str, ours: Job, base: int, each: int = 0, count: int = 0) -> Row:
        against = f"{base} MiB + {each} bytes each" if each else f"{base} MiB"
        limit = base + each * count / MIB
        return Row(f"memory-{name}", work, against, at_most(1), ours.once(), limit, "mib")

    rows = sizes.steps[-1]
    work = "Daemon's memory, all of `samples/` and `folders/` read, small"
    yield row("read", work, job(reading.daemon_memory), 100, 64, sizes.small)
    work = f"Daemon's memory, both listed, {rows:,} rows"
    yield row("list", work, job(scaling.list_all, rows), 100, 64, rows)
    for kind, files in (("small", sizes.small), ("large", sizes.large)):
        work = f"Memory of a commit, {kind}"
        yield row(f"commit-{kind}", work, job(writing.commit_memory, kind), 256, 200, files)
    work = f"Memory of `pack`, CSV of {rows:,} rows ({rows // 10_000:,} MB)"
    yield row("csv", work, job(tables.pack_csv, rows), 300)


def _growth(sizes: Sizes) -> Iterator[Row]:
    """A hundred times the size may cost a hundred times as much, unless the job stays the same."""

    def rows(
        name: str,
        work: str,
        factor: float,
        at: Callable[[int], Job],
        least: int = sizes.base,
        unit: str = "rows",
    ) -> Iterator[Row]:
        base, between, top = map(at, (least, 10 * least, 100 * least))
        against = f"{least:,} {unit}"
        for label, figure in (("time", "seconds"), ("memory", "mib")):
            title, target = f"{work}: {label}", at_most(factor)
            yield Row(f"grow-{name}-{label}", title, against, target, top, base, figure, between)

    def slow(function: Callable[[int], Job]) -> Callable[[int], Job]:
        return lambda count: function(count).once(count > sizes.base)

    yield from rows("mount", "Mount and read one sample", 3, lambda n: job(scaling.first_sample, n))
    yield from rows("by", "First `ls by/label`", 100, lambda n: job(scaling.label_queries, n))
    work = "List `samples/` and `folders/`"
    yield from rows("list", work, 100, slow(lambda n: job(scaling.list_all, n)))
    yield from rows("csv", "`pack` a CSV file", 100, slow(lambda n: job(tables.pack_csv, n)))
    yield from rows("commit", "One-file commit", 3, _commit)
    work = "`pack` files with metadata"
    yield from rows(
        "metadata", work, 100, lambda n: job(widths.pack_with_metadata, n), 20, "columns"
    )
    work = "Read `data.csv` of array columns"
    yield from rows("arrays", work, 100, lambda n: job(widths.read_array_columns, n), 20, "columns")
    work = "Mount and list a class"
    yield from rows("shards", work, 100, lambda n: job(widths.query_shards, n), 10, "shards")


def _with_program(space: Workspace, program: Path, own: Job) -> Figures:
    return own.function(replace(space, shardfs=program), *own.arguments)


def against_build(row: Row, program: Path) -> Row:
    """The row's own job, held against the same job under another build of shardfs."""
    peer = Job(_with_program, (program, row.ours), row.ours.slow)
    return replace(row, against="another build", target=at_most(1.05), peer=peer, between=None)


def all_sections(sizes: Sizes) -> list[Section]:
    mixing = ("Against", "`@shuffle`", "Stored order", "`@mix`")
    dealing = ("Against", "`@shuffle`", "A `@block` each", "`@mix` and `@deal`")
    growth = ("Size", "At that size", "At 10 times", "At 100 times")
    return [
        Section("Reading", [*_reading(sizes), *training.loader_rows()]),
        Section("Smaller pictures", [*resizing.rows()]),
        Section("Samples into Python", [*samples.rows()]),
        Section("Mixing", [*training.mixing_rows()], mixing),
        Section("Dealing", [*ranks.accuracy_rows()], dealing),
        Section("Writing", [*_writing(), *_tables(sizes), *_layouts(sizes)]),
        Section("Text", [*documents.rows(sizes)]),
        Section("Many rows", [*_many_rows(sizes)]),
        Section("Computed fields and the gallery", [*seeing.rows(sizes)]),
        Section("Memory", [*_memory(sizes)]),
        Section("Editing", [*editing.rows(sizes)]),
        Section("Forks", [*forks.rows(sizes)]),
        Section("Other formats", [*zips.rows(), *formats.rows()]),
        Section("Layouts", [*tool_layouts.rows()]),
        Section("Remote sets", [*remote.rows(), *ranks.remote_rows(), *hub.rows()]),
        Section("Growth", [*_growth(sizes)], growth),
    ]
