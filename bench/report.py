"""The results as Markdown."""

from collections.abc import Iterable

from bench.results import Result
from bench.system import Figures


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _figure(result: Result, runs: list[Figures]) -> str:
    value = result.median(runs)
    if result.figure == "mib":
        return f"{number(value)} MiB"
    if result.figure == "mb":
        return f"{number(value)} MB"
    if result.figure.endswith("share"):
        return f"{value:.3g}×"
    return f"{number(value)} s" if value >= 1 else f"{number(1000 * value)} ms"


def _target(result: Result) -> str:
    factor = result.target.factor
    if not result.target.is_speedup:
        return f"at most {factor:g}×"
    return "no slower" if factor == 1 else f"{factor:g}× as fast"


def _ratio(result: Result) -> str:
    low, high = result.spread
    spread = "one run" if low == high else f"{number(low)} to {number(high)}"
    return f"{number(result.ratio)}×{' as fast' if result.target.is_speedup else ''} ({spread})"


def _waits(result: Result) -> str:
    if f"{result.figure}_waits" not in result.ours[0]:
        return ""
    return " / ".join(f"{result.median(runs, '_waits'):.2f}" for runs in (result.ours, result.peer))


def _comparison_cells(result: Result) -> list[str]:
    figures = [_figure(result, result.ours), _figure(result, result.peer)]
    verdict = [_ratio(result), _target(result), result.verdict]
    return [result.name, result.work, result.against, *figures, _waits(result), *verdict]


def _growth_cells(result: Result) -> list[str]:
    figures = [_figure(result, runs) for runs in (result.peer, result.between, result.ours)]
    verdict = [_ratio(result), _target(result), result.verdict]
    return [result.name, result.work, result.against, *figures, *verdict]


def _table(heads: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heads, ["---"] * len(heads), *rows))


def summary(result: Result) -> str:
    if result.error:
        return f"{result.name}: failed: {result.error}"
    return f"{result.name}: {_ratio(result)}; target {_target(result)}: {result.verdict}"


def markdown(results: list[Result]) -> str:
    comparisons = [each for each in results if not each.error and not each.between]
    growth = [each for each in results if not each.error and each.between]
    verdict = ["Ratio (spread)", "Target", "Result"]
    parts = []
    if comparisons:
        heads = ["Row", "Work", "Against", "shardfs", "Peer", "Waits per file", *verdict]
        parts.append(_table(heads, map(_comparison_cells, comparisons)))
    if growth:
        heads = ["Row", "Work", "Size", "At that size", "At 10 times", "At 100 times", *verdict]
        parts.append(_table(heads, map(_growth_cells, growth)))
    parts += [summary(each) for each in results if each.error]
    parts += [f"Measured on {machine}." for machine in sorted({each.machine for each in results})]
    return "\n\n".join(parts) + "\n"
