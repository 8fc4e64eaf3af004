"""Read rows from JSON Lines files and from CSV files in the dialects that spreadsheet programs write."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from ...contract import UsageError, is_object, parse_json
from .paths import format_path, read_limited_bytes
from .text_encoding import decode_text

MAX_ROWS = 100_000
_DELIMITERS = ",;\t"
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_TOTALS_LABEL_PATTERN = re.compile(r"(?i)(?:grand )?(?:totals?|sum):?")
_NUMBER_PATTERN = re.compile(r"\W*\d[\d\W]*")
_MAX_TITLE_ROWS = 100


class Row(NamedTuple):
    """A row's line number in its file, and its cells by column name."""

    line: int
    cells: dict[str, Any]


def format_line_error(path: Path, line: int, message: str) -> str:
    """Prefix `message` with `path` and `line`, as `file:line:column`."""
    return f"{format_path(path)}:{max(line, 1)}:1: {message}"


def read_csv(path: Path, expected_columns: Collection[str]) -> list[Row]:
    """Read a CSV file.

    Args:
        path: The file.
        expected_columns: Names that identify the header, ignoring case, so that title rows above it are skipped. If no
            row has any of them, the first non-empty row is the header.

    Raises:
        UsageError: The file cannot be read or parsed.
    """
    rows = _parse_csv(path, _read_text(path), expected_columns, is_column_required=False)
    if len(rows) > 1 and _is_totals_row(rows[-1], rows[:-1]):
        raise UsageError(format_line_error(path, rows[-1].line, "this row holds totals, not data; remove it"))
    return rows


def read_rows(path: Path, column: str) -> list[Row]:
    """Read a CSV or JSON Lines file.

    Args:
        path: The file. Its content and suffix determine the format.
        column: A required CSV column. The first row that contains this name, ignoring case, is the header.

    Raises:
        UsageError: The file cannot be read or parsed.
    """
    text = _read_text(path)
    if text.lstrip().startswith("{") or (path.suffix.lower() in _JSON_SUFFIXES and text.strip()):
        return _parse_json_lines(path, text)
    return _parse_csv(path, text, [column], is_column_required=True)


def _read_text(path: Path) -> str:
    text = decode_text(read_limited_bytes(path))
    if "\0" in text:
        raise UsageError(format_line_error(path, 1, "not a text file; save it as 'CSV UTF-8'"))
    return text


def _is_totals_row(row: Row, earlier_rows: list[Row]) -> bool:
    """Return whether `row` is labelled as a total, and has no cell that could be data instead of a sum."""
    label, *other_cells = [cell for cell in row.cells.values() if cell] or [""]
    has_only_numbers = bool(other_cells) and all(_NUMBER_PATTERN.fullmatch(cell) for cell in other_cells)
    is_unique_label = all(label not in earlier_row.cells.values() for earlier_row in earlier_rows)
    return bool(_TOTALS_LABEL_PATTERN.fullmatch(label)) and has_only_numbers and is_unique_label


def _parse_json_lines(path: Path, text: str) -> list[Row]:
    rows: list[Row] = []
    for line_number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip():
            continue
        cells = parse_json(line)
        if not is_object(cells):
            raise UsageError(format_line_error(path, line_number, "not a JSON object; write one complete {…} per line"))
        rows.append(Row(line_number, cells))
    return rows


def _parse_csv(path: Path, text: str, columns: Collection[str], *, is_column_required: bool) -> list[Row]:
    lines = io.StringIO(text, newline="").readlines()
    # Excel may declare the delimiter on the first line.
    declaration = re.match(r"sep=(.)[\r\n]", text)
    header_index = _find_header_index(
        path, lines, 1 if declaration else 0, columns, is_column_required=is_column_required
    )
    delimiter = declaration[1] if declaration else max(_DELIMITERS, key=lines[header_index].count)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(lines[header_index:], delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    rows: list[Row] = []

    def build_error(message: str) -> UsageError:
        return UsageError(format_line_error(path, header_index + reader.line_num, message))

    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if not any(cells) or cells == header:
                continue
            if not header:
                header = cells
                names = [name for name in header if name]
                if len(names) != len(set(names)):
                    raise build_error("two columns have the same name; rename one")
                continue
            if message := _find_row_error(header, cells, delimiter):
                raise build_error(message)
            named_cells = {name: cell for name, cell in zip(header, cells, strict=False) if name}
            rows.append(Row(header_index + reader.line_num, named_cells))
            if len(rows) > MAX_ROWS:
                raise build_error(f"more than the limit of {MAX_ROWS:,} rows; split the file")
    except csv.Error as error:
        raise build_error(f"not valid CSV ({error}); check the quotes") from None
    if not rows:
        raise build_error("there is no row under the header; add one")
    return rows


def _find_header_index(
    path: Path, lines: list[str], start_index: int, columns: Collection[str], *, is_column_required: bool
) -> int:
    """Return the index of the first line that has the most of `columns` as cells."""
    non_empty_indexes = [index for index in range(start_index, len(lines)) if lines[index].strip(_DELIMITERS + " \r\n")]
    if not non_empty_indexes:
        raise UsageError(format_line_error(path, 1, "there is no header row; add one"))
    expected_names = {column.casefold() for column in columns}

    def count_columns(index: int) -> int:
        cells = re.split(f"[{_DELIMITERS}]", lines[index].casefold())
        return len(expected_names.intersection(cell.strip().strip('"').strip() for cell in cells))

    header_index = max(non_empty_indexes[: _MAX_TITLE_ROWS + 1], key=count_columns)
    if is_column_required and not count_columns(header_index):
        message = f"no column is named '{', '.join(columns)}'; add it to the header"
        raise UsageError(format_line_error(path, header_index + 1, message))
    return header_index


def _find_row_error(header: list[str], cells: list[str], delimiter: str) -> str | None:
    if any(header[len(cells) :]):
        return f"this row has {len(cells)} cells but the header has {len(header)}; complete it or remove it"
    # The first column may be unnamed, as in the index column that pandas writes.
    has_unnamed_cell = any(cell and not name for name, cell in zip(header[1:], cells[1:], strict=False))
    if has_unnamed_cell or any(cells[len(header) :]):
        return f"a cell has no column name; quote a value that contains '{delimiter}', and put the header first"
    return None
