"""Tests of how command lines are rewritten before Typer parses them."""

import pytest

from trace_evals.contract import UsageError
from trace_evals.tools.cli.arguments import extract_debug_flag, normalize_arguments, split_baseline_argument


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("", "--help"),
        ("--root dir --json run a.yaml", "run --root dir --json a.yaml"),
        ("--json change lint", "change lint --json"),
        ("run --baseline=pin.json", "run --baseline pin.json"),
    ],
)
def test_normalize_arguments_puts_command_first(command_line, expected):
    assert normalize_arguments(command_line.split()) == expected.split()


def test_extract_debug_flag_ignores_positional_arguments():
    assert extract_debug_flag(["change", "--debug", "lint"]) == (["change", "lint"], True)
    assert extract_debug_flag(["run", "--", "--debug"]) == (["run", "--", "--debug"], False)


def test_split_baseline_argument_accepts_at_most_one_json_file():
    assert split_baseline_argument(["a.yaml", "pin.json"]) == (["a.yaml"], "pin.json")
    assert split_baseline_argument(["a.yaml"]) == (["a.yaml"], None)
    with pytest.raises(UsageError, match="takes one file"):
        split_baseline_argument(["a.json", "b.json"])
