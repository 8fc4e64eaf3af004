"""A small Python project to review, the tool calls of a scripted reviewer, and accessors for the output files."""

import json

from ..fakes.scripted_model import BuiltinCall
from .repositories import RepositoryBuilder

PRICES = """
def shipping(total):
    if total >= 50:
        return 0
    return 5


def grand_total(total):
    return total + shipping(total)
"""
BUGGY_PRICES = PRICES.replace(">= 50", "> 50")
REFACTORED_PRICES = PRICES.replace("return total + shipping(total)", "return shipping(total) + total")
ALL_FORMATS = ("--format", "markdown,json,sarif,pr-comment")


def build_test_module(test_name, assert_equal_arguments):
    """Return a unittest module whose one test, `test_name`, calls `assertEqual` with `assert_equal_arguments`."""
    return (
        "import unittest\n\nfrom prices import shipping\n\n\n"
        "class Shipping(unittest.TestCase):\n"
        f"    def {test_name}(self):\n"
        f"        self.assertEqual({assert_equal_arguments})\n"
    )


def create_shop_repo(parent_directory, after, *, before=None, **policy):
    """Create a repository with `prices.py`, a passing test and a policy on `main`, and a change on top of it.

    Args:
        parent_directory: The directory in which the repository `shop` is created.
        after: The files that the change writes.
        before: Files to add to or replace in the base.
        **policy: Top-level keys to add to or replace in the policy.
    """
    commands = {"test": "python3 -m unittest discover", "generated_test": "python3 -m unittest {file}"}
    base_files = {
        ".probe.json": json.dumps({"commands": commands, **policy}),
        "prices.py": PRICES,
        "test_prices.py": build_test_module("test_small_orders_pay", "shipping(10), 5"),
    }
    return RepositoryBuilder.from_change(parent_directory / "shop", base_files | (before or {}), after)


def build_proposal(*files, symbols=(), **fields):
    """Build a plan proposal. Each of `files` is "CHANGE PATH [OLD_PATH]", and each of `symbols` "CHANGE PATH NAME"."""
    return {
        "summary": "Reorder a sum.",
        "files": [dict(zip(("change", "path", "old_path"), file.split(), strict=False)) for file in files],
        "symbols": [dict(zip(("change", "path", "name"), symbol.split(), strict=True)) for symbol in symbols],
        **fields,
    }


def build_tool_call(tool_name, **arguments):
    """Build a script step that calls `tool_name` with `arguments`."""
    return BuiltinCall(tool_name, arguments)


def build_hypothesis_call(status, *evidence_ids, **overrides):
    """Build a `record_hypothesis` call that claims `status` for the bug in `BUGGY_PRICES`, citing `evidence_ids`."""
    defaults = {
        "title": "An order of exactly 50 pays for shipping",
        "severity": "high",
        "rationale": "The comparison lost its equals sign.",
        "path": "prices.py",
        "line": 2,
    }
    return build_tool_call("record_hypothesis", status=status, evidence_ids=evidence_ids, **defaults | overrides)


def build_run_test_call(assert_equal_arguments="shipping(50), 0", **arguments):
    """Build a `run_test` call. With the default `assert_equal_arguments`, it reproduces the bug in `BUGGY_PRICES`."""
    content = build_test_module("test_edge", assert_equal_arguments)
    return build_tool_call("run_test", path="test_edge.py", content=content, test_names=["test_edge"], **arguments)


FINISH_CALL = build_tool_call("finish", summary="I read prices.py.")


def get_tool_results(model):
    """Return the tool results in the last request that the fake `model` received."""
    messages = model.get_request_bodies()[-1]["messages"]
    return [message["content"] for message in messages if message["role"] == "tool"]


def read_output(repo, name="confidence-report.json"):
    """Read the output file `name` of `repo`: Markdown as text, and anything else as JSON."""
    text = (repo.root / ".probe" / name).read_text()
    return text if name.endswith(".md") else json.loads(text)


def edit_output(repo, name, mutate_document):
    """Rewrite the JSON output file `name` of `repo`, after passing its content to `mutate_document`."""
    document = read_output(repo, name)
    mutate_document(document)
    (repo.root / ".probe" / name).write_text(json.dumps(document))
