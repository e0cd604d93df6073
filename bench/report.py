"""The results as Markdown."""

from bench.markdown import markdown_table, number
from bench.model import Section
from bench.results import Result
from bench.system import Figures

UNITS = {"mib": " MiB", "mb": " MB", "percent": "%", "classes": ""}
VERDICT = ["Ratio (spread)", "Target", "Result"]


def _figure(result: Result, runs: list[Figures]) -> str:
    value = result.median(runs)
    if result.figure in UNITS:
        return number(value) + UNITS[result.figure]
    if "images" in runs[0]:
        return f"{number(runs[0]['images'] / value)} images/s"
    if result.figure.endswith("share"):
        return f"{value:.3g}×"
    return f"{number(value)} s" if value >= 1 else f"{number(1000 * value)} ms"


def _target(result: Result) -> str:
    factor = result.target.factor
    if not result.target.is_speedup:
        return f"at {'least' if result.target.is_least else 'most'} {factor:g}×"
    return "no slower" if factor == 1 else f"{factor:g}× as fast"


def _ratio(result: Result) -> str:
    low, high = result.spread
    spread = "one run" if low == high else f"{number(low)} to {number(high)}"
    return f"{number(result.ratio)}×{' as fast' if result.target.is_speedup else ''} ({spread})"


def _waits(result: Result) -> str:
    if any(f"{result.figure}_waits" not in runs[0] for runs in (result.ours, result.peer)):
        return ""
    return " / ".join(f"{result.median(runs, '_waits'):.2f}" for runs in (result.ours, result.peer))


def _comparison_cells(result: Result) -> list[str]:
    figures = [_figure(result, result.ours), _figure(result, result.peer)]
    verdict = [_ratio(result), _target(result), result.verdict]
    return [result.name, result.work, result.against, *figures, _waits(result), *verdict]


def _three_figure_cells(result: Result) -> list[str]:
    figures = [_figure(result, runs) for runs in (result.peer, result.between, result.ours)]
    verdict = [_ratio(result), _target(result), result.verdict]
    return [result.name, result.work, result.against, *figures, *verdict]


def summary(result: Result) -> str:
    if result.error:
        return f"{result.name}: failed: {result.error}"
    return f"{result.name}: {_ratio(result)}; target {_target(result)}: {result.verdict}"


def _tables(results: list[Result], heads: tuple[str, ...] = ()) -> list[str]:
    pairs = [_comparison_cells(each) for each in results if not each.error and not each.between]
    triples = [_three_figure_cells(each) for each in results if not each.error and each.between]
    parts = []
    if pairs:
        sides = ["Against", "shardfs", "Peer", "Waits per file"]
        parts.append(markdown_table(["Row", "Work", *sides, *VERDICT], pairs))
    if triples:
        parts.append(markdown_table(["Row", "Work", *heads, *VERDICT], triples))
    return parts + [summary(each) for each in results if each.error]


def markdown(sections: list[Section], known: dict[str, Result]) -> str:
    """Every row that was measured, with its target, under its section's title."""
    parts: list[str] = []
    shown: list[Result] = []
    for section in sections:
        if results := [known[row.name] for row in section.rows if row.name in known]:
            parts += [f"## {section.title}", *_tables(results, section.heads)]
            shown += results
    parts += [f"Measured on {machine}." for machine in sorted({each.machine for each in shown})]
    return "\n\n".join(parts) + "\n"
