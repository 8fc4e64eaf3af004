"""Aligns table cells in plain text."""

from collections.abc import Sequence

from ...terminal import format_line


def align_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return one line for each of `rows`, with every cell padded to the width of its column."""
    cells = [[format_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]
