"""Numbers and tables for reports."""


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown_table(heads: list[str], rows: list[list[str]]) -> str:
    """Without the columns that no row fills."""
    filled = [column for column in zip(heads, *rows, strict=True) if any(column[1:])]
    lines = zip(*((head, "---", *cells) for head, *cells in filled), strict=True)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
