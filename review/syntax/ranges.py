"""Operations on byte ranges of source code."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from tree_sitter import Range

type ByteRange = tuple[int, int]

_MAX_BRACKET_DEPTH = 6
_BLANK_TABLE = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def _build_bracket_pattern(depth: int) -> str:
    nested = f"|{_build_bracket_pattern(depth - 1)}" if depth > 1 else ""
    return rf"[(\[{{](?:[^()\[\]{{}}]++{nested})*+[)\]}}]"


BRACKETED = _build_bracket_pattern(_MAX_BRACKET_DEPTH)
"""A regular expression for a pair of brackets of any type and their contents. It never backtracks."""


def blank_ranges(data: bytes, ranges: Iterable[ByteRange]) -> bytes:
    """Replace `ranges` of `data` with spaces, preserving every line and column number."""
    result = bytearray(data)
    for start, end in ranges:
        result[start:end] = data[start:end].translate(_BLANK_TABLE)
    return bytes(result)


def find_group_ranges(patterns: Iterable[str], data: bytes) -> Iterator[ByteRange]:
    """Yield the range of every capture group in every match of the regular expressions `patterns` in `data`."""
    for pattern in patterns:
        for match in re.finditer(pattern.encode(), data):
            yield from (match.span(group) for group in range(1, match.re.groups + 1) if match[group])


def build_included_ranges(data: bytes, excluded_ranges: Iterable[ByteRange]) -> list[Range]:
    """Return the tree-sitter ranges that cover all of `data` except `excluded_ranges`, which may overlap."""
    line_starts = [0, *(newline.end() for newline in re.finditer(b"\n", data))]

    def to_point(offset: int) -> tuple[int, int]:
        row = bisect_right(line_starts, offset) - 1
        return row, offset - line_starts[row]

    included_ranges: list[Range] = []
    offset = 0
    for start, end in [*sorted(excluded_ranges), (len(data), len(data))]:
        if offset < start:
            included_ranges.append(Range(to_point(offset), to_point(start), offset, start))
        offset = max(offset, end)
    return included_ranges
