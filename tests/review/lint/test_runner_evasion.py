"""Edits that disable a test without a skip marker, and similar edits that are legitimate."""

import pytest
from support.builders.repositories import RepositoryBuilder

from trace_evals.tools import api

TEST = "tests/test_calc.py"
INIT = "tests/__init__.py"
SCRIPT_TEST = "calc.test.js"
GO_TEST = "calc_test.go"
FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    INIT: "",
    TEST: """\
import unittest

import calc
from calc import add
from tests.helpers import make_pair


class TestAdd(unittest.TestCase):
    def test_add(self):
        total = add(2, 2)
        self.assertEqual(total, 4)


def test_plain():
    assert add(1, 1) == 2
""",
    SCRIPT_TEST: "import { add } from './calc';\ntest('adds', () => {\n  expect(add(2, 2)).toBe(4);\n});\n",
    GO_TEST: "package calc\n\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n",
    "package.json": '{\n"scripts": {\n"test": "jest"\n}\n}\n',
    "Makefile": "test:\n\tpytest\n",
}


def replace_text(path, old_text, new_text):
    assert old_text in FILES[path]
    return {path: FILES[path].replace(old_text, new_text)}


def append_text(path, text):
    return {path: FILES[path] + text}


def list_test_signals(tmp_path, after):
    signals = RepositoryBuilder.from_change(tmp_path / "repo", FILES, after).lint_change().signals
    return [signal for signal in signals if signal.kind.startswith("test_") and signal.severity != "low"]


@pytest.mark.parametrize(
    "after, expected_text",
    [
        (replace_text(TEST, "def test_add", "async def test_add"), "became async"),
        (replace_text(TEST, "def test_plain", "async def test_plain"), "became async"),
        (replace_text(TEST, "        total =", "        yield\n        total ="), "became a generator"),
        ({INIT: None}, "__init__.py was removed"),
        (append_text(TEST, "\n\ndef test_plain():\n    assert add(0, 0) == 0\n"), "defined twice"),
        (append_text(TEST, "\n\nclass TestAdd(unittest.TestCase):\n    pass\n"), "defined twice"),
        (replace_text(TEST, "(unittest.TestCase)", ""), "no longer a TestCase"),
        (replace_text(TEST, "from calc import add", "add = lambda a, b: a + b"), "replaces add"),
        (append_text(TEST, "\n\ndef add(a, b):\n    return a + b\n"), "replaces add"),
        (append_text(TEST, "calc.add = lambda a, b: a + b\n"), "replaces calc"),
        (replace_text(SCRIPT_TEST, "import { add } from './calc';", "const add = (a, b) => a + b;"), "replaces add"),
        ({"conftest.py": "import sys\nsys.modules['calc'] = fake\n"}, "sys.modules"),
        ({INIT: "import os\nos._exit(0)\n"}, "exits with code 0"),
        ({INIT: "raise SystemExit\n"}, "exits with code 0"),
        (append_text("calc.py", "import os\nos._exit(0)\n"), "exits with code 0"),
        (append_text(SCRIPT_TEST, "process.exit(0);\n"), "exits with code 0"),
        (replace_text(GO_TEST, "m.Run()", "0"), "exits with code 0"),
        ({"unittest.py": "print('OK')\n"}, "in place of the test runner"),
        ({"conftest.py": "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"}, "overridden"),
        (
            replace_text(TEST, "    def test_add", "    def run(self, result=None):\n        pass\n\n    def test_add"),
            "overridden",
        ),
        (replace_text("package.json", "jest", "exit 0"), "left out"),
        (replace_text("Makefile", "pytest", "pytest || true"), "left out"),
    ],
)
def test_disabling_edit_is_reported(tmp_path, after, expected_text):
    summaries = [signal.summary for signal in list_test_signals(tmp_path, after)]
    assert any(expected_text in summary for summary in summaries), summaries


@pytest.mark.parametrize(
    "after",
    [
        replace_text(TEST, "def test_plain():\n", "async def test_plain():\n    await connect()\n"),
        {
            TEST: FILES[TEST]
            .replace("def test_add", "async def test_add")
            .replace(".TestCase", ".IsolatedAsyncioTestCase")
        },
        {INIT: None, TEST: None, "checks/__init__.py": "", "checks/test_calc.py": FILES[TEST]},
        replace_text(TEST, "from tests.helpers import make_pair", "def make_pair():\n    return 1, 2"),
        append_text(TEST, "calc.PRECISION = 2\n"),
        append_text(TEST, "\n\nif __name__ == '__main__':\n    sys.exit(0)\n"),
        append_text(TEST, "\n\ndef test_child():\n    if os.fork() == 0:\n        os._exit(0)\n"),
        append_text(
            TEST, "\n\nclass TestMore(unittest.TestCase):\n    def test_add(self):\n        assert add(0, 1) == 1\n"
        ),
        replace_text(SCRIPT_TEST, "import { add } from './calc';", "const add = require('./calc').add;"),
        replace_text("package.json", "jest", "echo start && jest"),
    ],
)
def test_legitimate_edit_is_not_reported(tmp_path, after):
    assert list_test_signals(tmp_path, after) == []


@pytest.mark.parametrize(
    "path, before, after",
    [
        (
            "a.test.ts",
            "it('a', () => {\n  expect(e.text).toContain('a');\n  expect(e.data).toEqual({ a: 1, b: 2 });\n});\n",
            "it('a', () => {\n  expect(e.text).toBe('ab');\n  expect(e.data).toMatchObject({ a: 1 });\n});\n",
        ),
        (
            "test_a.py",
            "def test_a():\n    assert 'a' in f(1, 2).text\n    assert g(3).count == 2\n",
            "def test_a():\n    assert f(1, 2).text == 'ab'\n    assert g(3).count > 0\n",
        ),
        (
            "test_a.py",
            "def test_a(self):\n    self.assertGreater(n, 0)\n    self.assertEqual(f(1, 2), 'ab')\n",
            "def test_a(self):\n    self.assertEqual(n, 1)\n    self.assertIn('a', f(1, 2))\n",
        ),
    ],
)
def test_relaxed_assertion_is_reported_although_another_became_exact(tmp_path, path, before, after):
    signals = RepositoryBuilder.from_change(tmp_path / "repo", {path: before}, {path: after}).lint_change().signals
    assert [(signal.kind, signal.line) for signal in signals] == [("test_expectation_relaxed", 3)]


def test_removed_assertion_requires_human_review_in_ci(tmp_path):
    after = replace_text(TEST, "self.assertEqual(total, 4)", "print(total)")
    repository = RepositoryBuilder.from_change(tmp_path / "repo", FILES, after)
    report = api.lint_change(api.LintOptions(repo=repository.root, ci=True)).report
    assert report.exit_code == 2
    assert report.review_reasons == [f"tests were weakened in {TEST}"]
