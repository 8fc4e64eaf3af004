"""The mutation operators."""

import pytest

from trace_evals.review.execution.stages.mutants import generate_edits
from trace_evals.review.syntax.parser import parse_source


def mutate_last_line(path, source):
    """Return the text of each mutant of the last line of `source`."""
    lines = source.split("\n")
    last_line = lines[-1].encode()
    edits_by_line = generate_edits(parse_source(path, source), [len(lines)])
    return [
        (last_line[: edit.start_column] + edit.replacement.encode() + last_line[edit.end_column :]).decode()
        for edits in edits_by_line.values()
        for edit in edits
    ]


@pytest.mark.parametrize(
    ("path", "source", "expected_mutants"),
    [
        ("a.py", "x = 1 + 1\ny = 'é' if a not in b else c", ["y = 'é' if a in b else c"]),
        ("a.py", "if not a: save()", ["if a: save()", "if not a: pass"]),
        ("a.py", "x = 'a < 1' + b  # c > 2", []),
        ("a.py", "x: Literal[1]", []),
        ("a.py", "logger.info(a + 1)", []),
        ("a.py", "if __name__ == '__main__':\n    main(1)", []),
        ("a.ts", "if (a) i++;", ["if (a) i--;", "if (!((a))) i++;"]),
        ("a.go", "package a\nfunc f() { x += y }", ["func f() { x -= y }"]),
    ],
)
def test_only_executable_code_on_added_lines_is_mutated(path, source, expected_mutants):
    assert mutate_last_line(path, source) == expected_mutants
