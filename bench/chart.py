"""Timed rows as one chart: how many times as fast as its peer shardfs is."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench.markdown import number
from bench.results import Result

COLOURS = {"met": "#2a7ab0", "missed": "#d9822b"}


def _speedup(result: Result, ratio: float) -> float:
    return ratio if result.target.is_speedup else 1 / ratio


def draw(results: list[Result], path: Path) -> None:
    timed = [each for each in results if not each.error]
    if not timed:
        return
    figure = Figure(figsize=(11, 1.2 + 0.3 * len(timed)), layout="constrained")
    axes = figure.subplots()
    for line, result in enumerate(timed):
        speedup = _speedup(result, result.ratio)
        goal = _speedup(result, result.target.factor)
        low, high = sorted(_speedup(result, ratio) for ratio in result.spread)
        axes.barh(line, speedup - 1, left=1, height=0.65, color=COLOURS[result.verdict])
        (spread,) = axes.plot([low, high], [line, line], color="black", lw=1, label="spread")
        (target,) = axes.plot(goal, line, "k|", markersize=14, markeredgewidth=2, label="target")
        axes.text(max(high, goal, 1) * 1.08, line, f"{number(speedup)}×", va="center")

    labels = [f"{each.work} vs {each.against}".replace("`", "") for each in timed]
    axes.set_yticks(range(len(timed)), labels)
    axes.set_ylim(len(timed) - 0.5, -0.5)
    axes.set_xscale("log")
    axes.set_xlim(axes.get_xlim()[0] / 1.2, axes.get_xlim()[1] * 2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlabel("The peer's time over shardfs's; right of 1× is faster")
    axes.axvline(1, color="grey", lw=1)
    axes.spines[["top", "right"]].set_visible(False)
    verdicts = [Patch(color=colour, label=verdict) for verdict, colour in COLOURS.items()]
    figure.legend(handles=[*verdicts, target, spread], loc="outside upper right", ncols=4)
    # Text stays text, and equal results give an equal file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "shardfs"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
