"""Only `backend/storage` runs SQL on the local store."""

import ast
import re

import pytest
from support.requirements import REPOSITORY

SOURCE_PACKAGES = ("backend", "contract", "judge", "report", "review", "runner", "tools")
STORAGE_DIRECTORY = REPOSITORY / "backend/storage"
RAW_SQL_METHODS = {"fetch_rows", "begin_transaction"}
TABLE_STATEMENT = re.compile(
    r"\b(FROM|INTO|UPDATE|JOIN|TABLE)\s+(runs|joined_shards|scenarios|traces|results|labels|deliveries)\b"
)


def find_sql_lines(source, *, allow_sqlite_import=False):
    """Return the line numbers in `source` that contain SQL on the store's tables or a means of running it."""
    line_numbers = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Constant(value=str(text)):
                is_sql = TABLE_STATEMENT.search(text)
            case ast.Attribute(attr=name):
                is_sql = name in RAW_SQL_METHODS
            case ast.alias(name="sqlite3") | ast.ImportFrom(module="sqlite3"):
                is_sql = not allow_sqlite_import
            case _:
                is_sql = False
        if is_sql:
            line_numbers.append(node.lineno)
    return line_numbers


@pytest.mark.parametrize("package", SOURCE_PACKAGES)
def test_package_has_no_sql_outside_storage(package):
    paths = [path for path in (REPOSITORY / package).rglob("*.py") if not path.is_relative_to(STORAGE_DIRECTORY)]
    # The review package caches its code index in a separate SQLite file.
    violations = [
        f"{path.relative_to(REPOSITORY)}:{line_number}"
        for path in paths
        for line_number in find_sql_lines(path.read_text(), allow_sqlite_import=package == "review")
    ]
    assert paths
    assert violations == []


@pytest.mark.parametrize(
    "source",
    [
        "import sqlite3",
        "from sqlite3 import connect",
        "store.fetch_rows(sql)",
        "store.begin_transaction()",
        'sql = f"SELECT id FROM runs WHERE {condition}"',
    ],
)
def test_each_form_of_sql_access_is_detected(source):
    assert find_sql_lines(source) == [1]
