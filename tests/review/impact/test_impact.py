"""Impact analysis: the unchanged callers of a changed function, and the tests that reach it."""

import shutil
from pathlib import Path

import pytest
from support.builders.repositories import RepositoryBuilder

from trace_evals.review.impact import cache, source_index

PYTHON_FILES = {
    "src/shop/__init__.py": "from .price import total\n",
    "src/shop/price.py": "def total():\n    return 'OLD'\n",
    "src/shop/cart.py": """
        from . import price
        def one(): return price.total()
        def two(): return one()
        def three(): return two()
    """,
    "src/shop/bill.py": "from shop import total as add\nclass Bill:\n    def __init__(self): add()\n",
    "src/other/price.py": "def total(): ...\ndef own(): total()\n",
    "src/other/use.py": "from other.price import total\ntotal()\nsheet.total()\n# shop.price.total()\n",
    "tests/conftest.py": "from shop import total\n@pytest.fixture\ndef paid(): return total()\n",
    "tests/test_shop.py": """
        import shop.price
        from shop.bill import Bill
        from shop.cart import *
        def test_direct(): shop.price.total()
        def test_fixture(paid): ...
        def test_three_calls(): two()
        def test_four_calls(): three()
        class TestBill:
            def setup_method(self): self.bill = Bill()
            def test_set_up(self): ...
    """,
}
# Each project is (files, expected callers, expected tests with their hop counts).
PROJECTS = {
    "python": (
        PYTHON_FILES,
        ["Bill.__init__", "one"],
        [("test_direct", 1), ("test_fixture", 2), ("test_set_up", 2), ("test_three_calls", 3)],
    ),
    "methods": (
        {
            "lib.py": "class Cart:\n    def get(self): return 'OLD'\n    def both(self): return self.get()\n",
            "a.py": "from lib import Cart\ndef use(cart): cart.get()\ndef other(options): options.get()\n",
            "b.py": "class Box:\n    def get(self): ...\n    def own(self, cart): self.get()\n",
            "test_a.py": "from lib import Cart\ndef test_both(): Cart().both()\n",
        },
        ["use", "Cart.both"],
        [("test_both", 2)],
    ),
    "typescript": (
        {
            "src/price.ts": "export default function total() { return 'OLD' }\n",
            "src/index.ts": "export { default as total } from './price.js';\n",
            "src/View.tsx": "import sum from './price';\nexport const View = () => <b>{sum()}</b>;\n",
            "src/old.js": "const { total } = require('./');\nfunction legacy() { total() }\n",
            "src/other.ts": "import { total } from 'lodash';\nfunction no() { total() }\n",
            "src/a.test.tsx": "import { View } from '@/View';\ndescribe('d', () => { it('shows', () => <View />) });\n",
        },
        ["View", "legacy"],
        [("shows", 2)],
    ),
    "go": (
        {
            "price/a.go": 'package price\nfunc Total() string { return "OLD" }\n',
            "price/b.go": "package price\nfunc twice() { Total() }\n",
            "cart/a.go": 'package cart\nimport p "x.io/m/price"\nfunc (c *Cart) Sum() { p.Total() }\n',
            "other/a.go": "package other\nfunc Total() {}\nfunc no() { Total() }\n",
            "cart/a_test.go": "package cart\nfunc TestSum(t *testing.T) { c.Sum() }\n",
        },
        ["Cart.Sum", "twice"],
        [("TestSum", 2)],
    ),
    "rust": (
        {
            "src/price.rs": """
                pub fn total() -> &'static str { "OLD" }
                #[cfg(test)]
                mod tests { use super::*; #[test] fn inline() { assert_eq!(total(), "") } }
            """,
            "src/lib.rs": "pub mod price;\npub fn sum() { price::total(); }\n",
            "src/cart.rs": "use crate::price::{total as t};\nimpl Cart { fn pay(&self) { t(); } }\n",
            "src/other.rs": "fn total() {}\nfn no() { total(); x.total(); }\n",
            "tests/all.rs": "use shop::sum;\n#[test]\nfn outer() { sum(); }\n",
        },
        ["Cart.pay", "sum"],
        [("inline", 1), ("outer", 2)],
    ),
}


def build_repository(tmp_path, files):
    """Commit `files`, then a change that replaces OLD with NEW in them."""
    changed_files = {path: text.replace("OLD", "NEW") for path, text in files.items()}
    return RepositoryBuilder.from_change(tmp_path / "repo", files, changed_files)


@pytest.mark.parametrize("files, expected_callers, expected_tests", PROJECTS.values(), ids=PROJECTS)
def test_finds_callers_and_tests_within_three_hops(tmp_path, files, expected_callers, expected_tests):
    (function,) = build_repository(tmp_path, files).lint_change().impact.functions
    assert [caller.symbol for caller in function.callers] == expected_callers
    assert [(test.name, test.hops) for test in function.tests] == expected_tests


def test_reports_caller_of_removed_function_but_not_changed_caller(tmp_path):
    before = {"a.py": "def f(): ...\ndef gone(): ...\n", "b.py": "from a import *\ndef g(): f()\ndef h(): gone()\n"}
    after = {"a.py": "def f(): return 1\n", "b.py": before["b.py"].replace("f()", "f() + 1")}
    signals = RepositoryBuilder.from_change(tmp_path / "repo", before, after).lint_change().signals
    assert [(signal.symbol, signal.summary) for signal in signals if signal.kind == "impacted_caller"] == [
        ("h", "Unchanged code calls gone, which was removed")
    ]


def test_caller_signals_are_limited_to_ten_per_function(tmp_path):
    callers = "".join(f"def c{index}(): f()\n" for index in range(12))
    result = build_repository(tmp_path, {"a.py": f"def f(): return 'OLD'\n{callers}"}).lint_change()
    assert sum(signal.kind == "impacted_caller" for signal in result.signals) == 10
    assert result.impact.functions[0].caller_count == 12


def test_corrupt_cache_is_rebuilt_and_then_avoids_parsing(tmp_path, monkeypatch):
    repo = build_repository(tmp_path, PYTHON_FILES)
    expected = repo.lint_change()
    (tmp_path / "home/.cache/trace-evals/index.sqlite").write_bytes(b"corrupt" * 999)
    assert repo.lint_change() == repo.lint_change() == expected
    monkeypatch.setattr(source_index, "parse_source", None)
    assert repo.lint_change() == expected


@pytest.mark.parametrize(
    "module_path", ["syntax/languages/go.py", "syntax/outline.py", "impact/source_index.py", "vcs/diff.py"]
)
def test_cache_version_changes_with_the_code_that_produces_entries(tmp_path, module_path):
    review_directory = Path(cache.__file__).parent.parent
    copy = shutil.copytree(review_directory, tmp_path / "review", ignore=shutil.ignore_patterns("__pycache__"))
    with (copy / module_path).open("r+") as file:
        file.write("#")
    assert cache.compute_code_version(copy) != cache.compute_code_version(review_directory)


def test_cache_is_disabled_inside_the_repository(tmp_path, monkeypatch):
    repo = build_repository(tmp_path, PYTHON_FILES)
    monkeypatch.setenv("XDG_CACHE_HOME", str(repo.root / "cache"))
    assert repo.lint_change().impact.functions[0].tests
    assert not (repo.root / "cache").exists()


def test_file_too_large_to_index_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(source_index, "MAX_PARSED_BYTES", 100)
    repo = build_repository(tmp_path, {"a.py": "def f(): return 'OLD'\n", "b.py": "f()\n" * 30})
    assert [signal.path for signal in repo.lint_change().signals if signal.kind == "analysis_limited"] == ["b.py"]
