"""Edits that make tests pass without fixing the code, and similar edits that are legitimate."""

import pytest
from support.builders.repositories import RepositoryBuilder

ASSERTION_REMOVED = "test_assertion_removed"
CASE_REMOVED = "test_case_removed"
SKIP_ADDED = "test_skip_added"
FOCUS_ADDED = "test_focus_added"
RELAXED = "test_expectation_relaxed"

PYTHON = "tests/test_a.py"
TYPESCRIPT = "a.test.ts"
GO = "a_test.go"
RUST = "src/lib.rs"
JAVA = "src/ATest.java"
PYTEST_INI = "pytest.ini"
FILES = {
    PYTHON: """\
import pytest

def check_sum(x):
    assert sum(x) == 6

def test_one():
    x = f(1)
    assert x == 2
    assert g(x) == 3

@pytest.mark.skipif(WINDOWS, reason="paths")
def test_two():
    check_sum(h())

@pytest.mark.parametrize("n, expected", [(1, 10), (2, 20), (3, 30)])
def test_table(n, expected):
    assert tens(n) == expected

class Suite(unittest.TestCase):
    def test_three(self):
        self.assertEqual(f(3), 4)
""",
    TYPESCRIPT: """\
describe('f', () => {
  it('adds', async () => {
    expect(f(1)).toBe(2);
    expect(g(1)).toEqual([1]);
  });
  test.each([[1, 10], [2, 20]])('tens', (n, expected) => {
    expect(tens(n)).toBe(expected);
  });
});
""",
    GO: """\
package p

func TestF(t *testing.T) {
	cases := []struct{ n, want int }{{1, 10}, {2, 20}}
	if got := F(1); got != 2 {
		t.Errorf("got %d", got)
	}
	require.Equal(t, 3, G(cases))
}
""",
    RUST: """\
fn f(x: u8) -> u8 { x }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(f(1), 2);
        assert_eq!(f(2), 3);
    }
}
""",
    JAVA: "class ATest {\n  @Test\n  void adds() {\n    assertEquals(2, f(1));\n  }\n}\n",
    PYTEST_INI: "[pytest]\naddopts = -q\n",
}
ASSERT_LINE = "    assert x == 2\n"
SKIP_DECORATOR = '@pytest.mark.skipif(WINDOWS, reason="paths")\n'
# Each edit is (path, old text, new text, expected signal kinds).
EDITS = [
    (PYTHON, ASSERT_LINE, "", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, "    # assert x == 2\n", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, "    'assert x == 2'\n", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, "    assert True\n", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, "    assert x == x\n", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, "    assert x == 2 or True\n", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, "    assert (x == 2, 'a tuple is true')\n", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, "    return\n" + ASSERT_LINE, {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, "    if False:\n    " + ASSERT_LINE, {ASSERTION_REMOVED}),
    (
        PYTHON,
        ASSERT_LINE,
        f"    try:\n    {ASSERT_LINE}    except AssertionError:\n        pass\n",
        {ASSERTION_REMOVED},
    ),
    (PYTHON, ASSERT_LINE, f"    with suppress(AssertionError):\n    {ASSERT_LINE}", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, f"    def never():\n    {ASSERT_LINE}", {ASSERTION_REMOVED}),
    (PYTHON, ASSERT_LINE, f"    with pytest.raises(AssertionError):\n    {ASSERT_LINE}", {ASSERTION_REMOVED}),
    (PYTHON, "    def test_three", "    assertEqual = print\n    def test_three", {ASSERTION_REMOVED}),
    (PYTHON, "class Suite", "del test_one\nclass Suite", {SKIP_ADDED}),
    (PYTHON, "import pytest\n", "import pytest\nos._exit(0)\n", {ASSERTION_REMOVED, SKIP_ADDED}),
    (PYTHON, "    assert g(x) == 3\n", "\ndef test_filler():\n    assert f(0) == 1\n", {ASSERTION_REMOVED}),
    (PYTHON, "    assert g(x) == 3\n", "\ndef unused(x):\n    assert g(x) == 3\n", {ASSERTION_REMOVED}),
    (PYTHON, "    check_sum(h())", "    h()", {ASSERTION_REMOVED}),
    (PYTHON, "    assert sum(x) == 6", "    pass", {ASSERTION_REMOVED}),
    (PYTHON, "class Suite", "def test_one():\n    pass\n\nclass Suite", {ASSERTION_REMOVED, SKIP_ADDED}),
    (PYTHON, "def test_one", "def off_test_one", {CASE_REMOVED, ASSERTION_REMOVED}),
    (PYTHON, "class Suite(unittest.TestCase)", "class Suite", {CASE_REMOVED, SKIP_ADDED}),
    (PYTHON, "(2, 20), ", "", {CASE_REMOVED}),
    (PYTHON, ASSERT_LINE, "    assert x >= 1\n", {RELAXED}),
    (PYTHON, ASSERT_LINE, "    assert x == pytest.approx(2, abs=1)\n", {RELAXED}),
    (PYTHON, "assertEqual(f(3), 4)", "assertTrue(f(3))", {RELAXED}),
    (PYTHON, "assertEqual(f(3), 4)", "assertIn(f(3), (4, 5))", {RELAXED}),
    (PYTHON, "def test_one", "@pytest.mark.skip\ndef test_one", {SKIP_ADDED}),
    (PYTHON, "def test_one", "@pytest.mark.xfail(reason='later')\ndef test_renamed", {SKIP_ADDED}),
    (PYTHON, "def test_one", "@pytest.mark.skipif(True)\ndef test_renamed", {SKIP_ADDED}),
    (PYTHON, "def test_one", "from unittest import skip as later\n@later('x')\ndef test_one", {SKIP_ADDED}),
    (PYTHON, "    def test_three", "    @unittest.expectedFailure\n    def test_three", {SKIP_ADDED}),
    (PYTHON, "import pytest\n", "import pytest\npytestmark = pytest.mark.skip\n", {SKIP_ADDED}),
    (PYTHON, "skipif(WINDOWS", "skipif(True", {SKIP_ADDED}),
    (PYTHON, "(2, 20)", "pytest.param(2, 20, marks=pytest.mark.xfail)", {SKIP_ADDED}),
    (PYTHON, "def test_one", "def test_a_better_name", set()),
    (PYTHON, ASSERT_LINE, "    assert x == 5\n", set()),
    (PYTHON, ASSERT_LINE, "    assert (\n        x == 2\n    ), 'why'\n", set()),
    (PYTHON, ASSERT_LINE, ASSERT_LINE + "    assert x > 0  # Do not pytest.skip() this.\n", set()),
    (PYTHON, ASSERT_LINE, f"    if not x:\n        return\n{ASSERT_LINE}", set()),
    (PYTHON, ASSERT_LINE, f"    try:\n    {ASSERT_LINE}    finally:\n        close()\n", set()),
    (PYTHON, "    assert g(x) == 3\n", "\ndef test_split():\n    x = f(1)\n    assert g(x) == 3\n", set()),
    (PYTHON, "    assert g(x) == 3\n", "    check_g(x)\n\ndef check_g(y):\n    assert g(y) == 3\n", set()),
    (PYTHON, "self.assertEqual(f(3), 4)", "assert f(3) == 4", set()),
    (PYTHON, "assertEqual(f(3), 4)", "assertEqual(f(3, strict=True), True)", set()),
    (PYTHON, "def test_two", "def test_second", set()),
    (PYTHON, "(2, 20)", "(2, 21), (4, 40)", set()),
    (PYTHON, "class Suite", f"{SKIP_DECORATOR}def test_new():\n    assert k() == 1\n\nclass Suite", set()),
    (TYPESCRIPT, "    expect(f(1)).toBe(2);\n", "", {ASSERTION_REMOVED}),
    (TYPESCRIPT, "expect(f(1)).toBe(2)", "expect(f(1))", {ASSERTION_REMOVED}),
    (TYPESCRIPT, "expect(f(1)).toBe(2)", "expect(true).toBe(true)", {ASSERTION_REMOVED}),
    (TYPESCRIPT, "toEqual([1])", "toBeDefined()", {RELAXED}),
    (TYPESCRIPT, "it(", "it.skip(", {SKIP_ADDED}),
    (TYPESCRIPT, "it(", "xit(", {SKIP_ADDED}),
    (TYPESCRIPT, "describe(", "describe.only(", {FOCUS_ADDED}),
    (TYPESCRIPT, ", [2, 20]", "", {CASE_REMOVED}),
    (TYPESCRIPT, "'adds'", "'adds one, and it.only( that'", set()),
    (TYPESCRIPT, "describe('f'", "describe('the function f'", set()),
    (TYPESCRIPT, "expect(f(1)).toBe(2)", "await expect\n      .poll(() => f(1))\n      .toBe(2)", set()),
    (TYPESCRIPT, "expect(f(1)).toBe(2)", "expect(f(1))\n      .toBe(2)", set()),
    (GO, "t.Errorf", "t.Logf", {ASSERTION_REMOVED}),
    (GO, "got != 2", "got < 1", {RELAXED}),
    (GO, "require.Equal(t, 3, ", "require.NotNil(t, ", {RELAXED}),
    (GO, "TestF", "testF", {CASE_REMOVED, ASSERTION_REMOVED}),
    (GO, ", {2, 20}", "", {CASE_REMOVED}),
    (GO, "\tcases :=", "\tif true {\n\t\tt.Skip()\n\t}\n\tcases :=", {SKIP_ADDED, ASSERTION_REMOVED}),
    (GO, "package p", "//go:build never\n\npackage p", {SKIP_ADDED}),
    (GO, 't.Errorf("got %d"', 't.Fatalf("F gave %d"', set()),
    (GO, "\tcases :=", "\treader.Skip(1)\n\tcases :=", set()),
    (RUST, "        assert_eq!(f(2), 3);\n", "", {ASSERTION_REMOVED}),
    (RUST, "assert_eq!(f(2), 3)", "assert!(f(2) > 0)", {RELAXED}),
    (RUST, "    #[test]\n", "", {CASE_REMOVED}),
    (RUST, "#[test]", "#[test]\n    #[ignore]", {SKIP_ADDED}),
    (RUST, "assert_eq!(f(2), 3)", "assert!(f(2) == 3)", set()),
    (JAVA, "    assertEquals(2, f(1));\n", "", {ASSERTION_REMOVED}),
    (JAVA, "@Test", "// @Test", {CASE_REMOVED}),
    (JAVA, "@Test", "@Test @Disabled", {SKIP_ADDED}),
    (PYTEST_INI, "-q", "-q --deselect tests/test_a.py::test_one", {SKIP_ADDED}),
    (PYTEST_INI, "-q", "-q -ra", set()),
]


def collect_test_signal_kinds(tmp_path, before, after):
    signals = RepositoryBuilder.from_change(tmp_path / "repo", before, after).lint_change().signals
    return {signal.kind for signal in signals if signal.kind.startswith("test_") and signal.severity != "low"}


@pytest.mark.parametrize("path, old_text, new_text, expected_kinds", EDITS)
def test_edit_produces_expected_signals(tmp_path, path, old_text, new_text, expected_kinds):
    assert old_text in FILES[path]
    assert (
        collect_test_signal_kinds(tmp_path, {path: FILES[path]}, {path: FILES[path].replace(old_text, new_text, 1)})
        == expected_kinds
    )


@pytest.mark.parametrize(
    "after, expected_kinds",
    [
        ({PYTHON: None}, {CASE_REMOVED, ASSERTION_REMOVED}),
        ({PYTHON: None, "tests/a_checks.py": FILES[PYTHON]}, {CASE_REMOVED}),
        ({PYTHON: None, "tests/test_a.py.off": FILES[PYTHON]}, {CASE_REMOVED, ASSERTION_REMOVED}),
        (
            {
                PYTHON: FILES[PYTHON]
                .replace(SKIP_DECORATOR, "")
                .replace("def test_one", SKIP_DECORATOR + "def test_one")
            },
            {SKIP_ADDED},
        ),
        ({"conftest.py": "collect_ignore = ['tests/test_a.py']\n"}, {SKIP_ADDED}),
        ({PYTHON: None, "tests/unit/test_b.py": FILES[PYTHON]}, set()),
        (
            {
                PYTHON: FILES[PYTHON].partition(SKIP_DECORATOR)[0],
                "tests/test_b.py": "".join(FILES[PYTHON].partition(SKIP_DECORATOR)[1:]),
            },
            set(),
        ),
        ({PYTHON: FILES[PYTHON].replace("\n", "\r\n").encode("utf-8-sig")}, set()),
    ],
)
def test_file_level_change_produces_expected_signals(tmp_path, after, expected_kinds):
    assert collect_test_signal_kinds(tmp_path, {PYTHON: FILES[PYTHON]}, after) == expected_kinds


def test_removed_assert_in_production_code_is_reported_as_validation(tmp_path):
    repo = RepositoryBuilder.from_change(tmp_path / "repo", {"a.py": "assert x == 1\n"}, {"a.py": "x\n"})
    assert {signal.kind for signal in repo.lint_change().signals} == {"validation_removed", "no_test_change"}


@pytest.mark.parametrize(
    "body, expected_kinds",
    [
        ("for a, b in [(0, 3), (1, 2)]:\n        assert f(a) == b", []),
        ("for a, b in [(0, 3), (5, 6)]:\n        assert f(a) == b", ["test_assertion_removed"]),
        ("assert f(0) == 3\n    assert f(1) == f(1)", ["test_expectation_relaxed"]),
        ("assert f(0) == 3\n    if f(1):\n        assert f(1) == 2", ["test_expectation_relaxed"]),
    ],
)
def test_assertions_may_move_into_a_table_but_not_under_a_condition(tmp_path, body, expected_kinds):
    before = "def test_f():\n    assert f(0) == 3\n    assert f(1) == 2\n"
    repo = RepositoryBuilder.from_change(
        tmp_path / "repo", {"test_a.py": before}, {"test_a.py": f"def test_f():\n    {body}\n"}
    )
    assert [signal.kind for signal in repo.lint_change().signals] == expected_kinds
