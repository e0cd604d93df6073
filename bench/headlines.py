"""The rows of docs/performance.md, in a user's words: a table and a picture, without targets."""

from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench.markdown import markdown_table
from bench.results import Result

FILES = "the files on ext4"
# Each row's work and its peer. All are timed.
HEADLINES = {
    "cold-small-sorted": ("Read small images through a mount, in order", FILES),
    "zip-cold-small": ("Read small images inside a zip", FILES),
    "cold-large-random": ("Read photographs through a mount, at random", FILES),
    "capped-mix": ("Read photographs beyond memory, shuffled by `@mix`", FILES),
    "capped-random": ("Read photographs beyond memory, at random", FILES),
    "as-yolo-small": ("Read small images and their labels in `as/yolo`", FILES),
    "remote-rclone": ("Read photographs from a server", "`rclone mount`"),
    "open-small-disk-mindrecord": ("Load shuffled small images into Python", "LitData"),
    "open-large-disk-parquet": ("Load shuffled photographs from Parquet", "LitData"),
    "open-large-server-mindrecord": ("Load shuffled photographs from a server", "LitData"),
    "resize-small-first": ("Decode and crop under `@resize=256`, first epoch", FILES),
    "resize-small-later": ("Decode and crop under `@resize=256`, later epochs", FILES),
    "text-filter": ("Filter documents by language and score", "DuckDB"),
    "text-dedupe": ("Drop repeated documents", "DuckDB"),
    "text-shuffle": ("Shuffle documents into new Parquet", "DuckDB"),
    "pack-filewriter": ("Pack small images into MindRecord", "MindSpore's `FileWriter`"),
    "staging": ("Copy small images into `staging/`", "`cp -r` and `sync`"),
}


@dataclass(frozen=True)
class Headline:
    """Its ratios are the peer's time over ours."""

    work: str
    peer: str
    seconds: float
    speedup: float
    least: float
    most: float


def of(known: dict[str, Result]) -> list[Headline]:
    found = []
    for name, (work, peer) in HEADLINES.items():
        if (result := known.get(name)) is None or result.error:
            continue
        speedup, *spread = (
            ratio if result.target.is_speedup else 1 / ratio
            for ratio in (result.ratio, *result.spread)
        )
        found.append(Headline(work, peer, result.median(result.ours), speedup, *sorted(spread)))
    return found


def _ratio(value: float) -> str:
    return f"{value:.{2 if value < 1 else 1}f}"


def table(lines: list[Headline]) -> str:
    def cells(line: Headline) -> list[str]:
        ratio = f"{_ratio(line.speedup)} ({_ratio(line.least)} to {_ratio(line.most)})"
        return [line.work, f"{line.seconds:.2f} s", line.peer, ratio]

    return markdown_table(["Work", "shardfs", "Against", "Times as fast"], [*map(cells, lines)])


def draw(lines: list[Headline], path: Path) -> None:
    figure = Figure(figsize=(9.5, 0.7 + 0.3 * len(lines)), layout="constrained")
    axes = figure.subplots()
    for place, line in enumerate(lines):
        colour = "#2a7ab0" if line.speedup >= 1 else "#d9822b"
        axes.barh(place, line.speedup - 1, left=1, height=0.65, color=colour)
        axes.plot([line.least, line.most], [place, place], color="black", lw=1)
        text = f"{_ratio(line.speedup)}× {line.peer}".replace("`", "")
        axes.text(max(line.most, 1) * 1.06, place, text, va="center")
    axes.set_yticks(range(len(lines)), [line.work.replace("`", "") for line in lines])
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.set_xscale("log", base=2)
    axes.set_xlim(axes.get_xlim()[0] / 1.2, axes.get_xlim()[1] * 8)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Times as fast as the peer")
    axes.axvline(1, color="grey", lw=1)
    axes.spines[["top", "right"]].set_visible(False)
    # Text stays text, and equal results give an equal file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "shardfs"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
