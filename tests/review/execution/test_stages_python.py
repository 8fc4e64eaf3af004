"""The evidence stages on Python, under unittest and pytest."""

import subprocess

import pytest
from support.builders.repositories import RepositoryBuilder
from support.builders.review_executor import (
    PATH_WITH_CURRENT_PYTHON,
    PYTEST_COMMAND,
    UNITTEST_COMMAND,
    build_policy,
    create_executor,
    get_test_statuses,
    run_stages,
)

from trace_evals.contract import hash_bytes
from trace_evals.review.execution.executor import GeneratedTestRejectedError
from trace_evals.review.models.stage_rules import describe_concerns, describe_unverified_stages
from trace_evals.review.models.stage_signals import find_stage_signals

SOURCE = """
def price(count: int) -> int:
    if count >= 10:
        return count * 9
    return count * 10
"""
BUGGY_SOURCE = SOURCE.replace(">=", ">")
TESTS = """
import unittest
from shop import price

class Prices(unittest.TestCase):
    def test_few(self):
        self.assertEqual(price(2), 20)

    def test_ten(self):
        self.assertEqual(price(10), 90)
"""
WEAKENED_TESTS = TESTS.replace("assertEqual(price(10), 90)", "assertTrue(price(10))")
BASE_FILES = {"shop.py": SOURCE, "tests/__init__.py": "", "tests/test_shop.py": TESTS}
# Source fragments for generated tests.
REGRESSION_ASSERTION = "self.assertEqual(shop.price(10), 90)"
IS_CANDIDATE = "shop.price(10) == 100"

for_each_runner = pytest.mark.parametrize("command", [UNITTEST_COMMAND, PYTEST_COMMAND], ids=["unittest", "pytest"])


@pytest.fixture(autouse=True)
def current_python_on_path(monkeypatch):
    monkeypatch.setenv("PATH", PATH_WITH_CURRENT_PYTHON)


@pytest.fixture
def create_repo(tmp_path):
    """A function that creates a repository from the changed files and, optionally, the base's files."""
    return lambda after, before=BASE_FILES: RepositoryBuilder.from_change(tmp_path / "repo", before, after)


def build_test_module(module_code="", **method_bodies):
    """Return a module with `module_code`, and a `TestCase` named `New` that has `method_bodies` by method name."""
    methods = "".join(f"    def {name}(self):\n        {body}\n" for name, body in method_bodies.items())
    return f"import os, unittest, shop\n{module_code}\nclass New(unittest.TestCase):\n{methods}"


@for_each_runner
def test_base_version_of_weakened_test_fails_on_candidate(create_repo, command):
    repo = create_repo({"shop.py": BUGGY_SOURCE, "tests/test_shop.py": WEAKENED_TESTS})
    record = run_stages(repo, build_policy(commands={"test": command}), base_tests=True)
    assert record.checks[0].status == "PASS"
    assert record.checks[0].tally == {"passed": 2}
    assert get_test_statuses(record.base_tests) == {"test_few": "PASSES_ON_CANDIDATE", "test_ten": "FAILS_ON_CANDIDATE"}
    assert "100 != 90" in record.checks[-1].tests[1].message
    (concern,) = describe_concerns(record)
    assert "test_ten" in concern


def test_base_tests_revert_deleted_test_and_skipping_helper(create_repo):
    skipping_helper = "import unittest\nraise unittest.SkipTest('later')\n"
    repo = create_repo({"shop.py": BUGGY_SOURCE, "tests/test_shop.py": None, "tests/__init__.py": skipping_helper})
    record = run_stages(repo, build_policy(commands={"test": UNITTEST_COMMAND}), base_tests=True)
    assert record.checks[0].status == "NO_TESTS"
    assert get_test_statuses(record.base_tests)["test_ten"] == "FAILS_ON_CANDIDATE"


@for_each_runner
def test_base_test_with_import_error_on_candidate_is_unverified(create_repo, command):
    repo = create_repo(
        {"shop.py": SOURCE.replace("price", "cost"), "tests/test_shop.py": TESTS.replace("price", "cost")}
    )
    stage = run_stages(repo, build_policy(commands={"generated_test": command}), base_tests=True).base_tests
    assert set(get_test_statuses(stage).values()) == {"UNVERIFIED"}
    assert stage.status == "INCOMPLETE"
    assert "cannot import name 'price'" in stage.reason


@pytest.mark.parametrize(
    ("command", "base_tests", "expected_test_count"),
    [(UNITTEST_COMMAND, False, 2), (PYTEST_COMMAND, False, 2), (UNITTEST_COMMAND, True, 3)],
)
def test_impacted_tests_run_once_in_their_base_version(create_repo, command, base_tests, expected_test_count):
    unrelated_test = "    def test_elsewhere(self): pass\n"
    added_test = "    def test_new(self): price(1)\n"
    changed_files = {"shop.py": BUGGY_SOURCE, "tests/test_shop.py": WEAKENED_TESTS + unrelated_test + added_test}
    repo = create_repo(changed_files, BASE_FILES | {"tests/test_shop.py": TESTS + unrelated_test})
    policy = build_policy(commands={"generated_test": command})
    record = run_stages(repo, policy, impacted_tests=True, base_tests=base_tests)
    assert get_test_statuses(record.impacted_tests) == {
        "test_few": "PASSES_ON_CANDIDATE",
        "test_ten": "FAILS_ON_CANDIDATE",
    }
    assert [len(check.tests) for check in record.checks] == [expected_test_count] * 2
    assert len(list(describe_concerns(record))) == 1


def test_cached_base_run_is_repeated_when_candidate_fails(create_repo, tmp_path):
    repo = create_repo({"tests/test_shop.py": WEAKENED_TESTS})
    options = {"base_tests": True, "cache_dir": tmp_path / "cache"}
    for expected_cached in ([False, False], [True, False]):
        assert [check.cached for check in run_stages(repo, build_policy(), **options).checks] == expected_cached
    repo.commit_files({"shop.py": BUGGY_SOURCE})
    record = run_stages(repo, build_policy(), **options)
    assert record.checks[-1].revision == "base"
    assert not record.checks[-1].cached
    assert get_test_statuses(record.base_tests)["test_ten"] == "FAILS_ON_CANDIDATE"


@for_each_runner
def test_generated_test_reproduces_only_if_named_test_passes_then_fails(create_repo, command):
    source = build_test_module(
        test_bug=REGRESSION_ASSERTION,
        test_raises="1 / (shop.price(10) - 100)",
        test_subtest=f"with self.subTest(1): {REGRESSION_ASSERTION}",
        test_same="self.assertEqual(shop.price(1), 10)",
        test_skips=f"if {IS_CANDIDATE}: self.skipTest('no')",
    )
    expected_statuses = {
        "New.test_raises": "REPRODUCED",
        "test_subtest": "REPRODUCED",
        "test_same": "UNVERIFIED",
        "test_skips": "UNVERIFIED",
        "test_absent": "UNVERIFIED",
        "bug": "UNVERIFIED",
    }
    with create_executor(create_repo({"shop.py": BUGGY_SOURCE}), build_policy(commands={"test": command})) as executor:
        test = executor.run_generated_test("tests/test_new.py", source, ["test_bug"])
        assert test.status == "REPRODUCED"
        assert test.source.sha256 == hash_bytes(executor.artifact_files[test.source.path])
        assert test.source.sha256 == hash_bytes(source.encode())
        for name, expected_status in expected_statuses.items():
            test.names = [name]
            assert executor.record.generated_tests[0].status == expected_status, name


def test_failure_outside_generated_test_body_does_not_reproduce(create_repo):
    with create_executor(create_repo({"shop.py": BUGGY_SOURCE}), build_policy()) as executor:
        for module_parts, expected_status, expected_reason in (
            ({"test_a": "pass"}, "NOT_REPRODUCED", "passed"),
            ({"test_a": "self.fail()"}, "UNVERIFIED", "fails on the base"),
            ({"test_a": "pass", "setUp": REGRESSION_ASSERTION}, "UNVERIFIED", "outside the test body"),
            ({"test_a": "pass", "module_code": f"assert not {IS_CANDIDATE}"}, "UNVERIFIED", "did not run"),
            ({"test_a": f"if {IS_CANDIDATE}: os._exit(1)"}, "UNVERIFIED", "never finished"),
            ({"test_a": f"os.remove('shop.py'); {REGRESSION_ASSERTION}"}, "UNVERIFIED", "modified read-only source"),
        ):
            test = executor.run_generated_test("tests/test_new.py", build_test_module(**module_parts), ["test_a"])
            assert test.status == expected_status, test.reason
            assert expected_reason in test.reason
        source = build_test_module(test_a=REGRESSION_ASSERTION)
        assert executor.run_generated_test("test_intent.py", source, run_on_base=False).status == "INTENT_TEST_FAILED"


def test_generated_test_is_rejected_for_invalid_path_or_exceeded_limit(create_repo, tmp_path):
    repo = create_repo({"outside": tmp_path, "tests/test_shop.py": None})
    source = build_test_module(test_a="pass")
    with create_executor(repo, build_policy(reviewer={"max_generated_tests": 1})) as executor:
        for path in (
            *("shop.py", "tests/test_shop.py", "conftest.py", "tests/unittest.py", "tests/test_a.rs"),
            *("../test_a.py", f"{tmp_path}/test_a.py", "outside/test_a.py", ".git/test_a.py", "shop.py/test_a.py"),
        ):
            with pytest.raises(GeneratedTestRejectedError):
                executor.run_generated_test(path, source)
        assert executor.record.checks == []
        executor.run_generated_test("test_a.py", source, run_on_base=False)
        with pytest.raises(GeneratedTestRejectedError, match="limit of 1"):
            executor.run_generated_test("test_b.py", source)


@pytest.mark.parametrize("report_format", ["json", "xml", "lcov"])
def test_unexecuted_added_lines_raise_signal(create_repo, report_format):
    added_code = "def price(count):\n    if count < 0:\n        # Never.\n        raise ValueError(\n    count)\n"
    original_body = SOURCE.partition(":\n")[2]
    repo = create_repo({"shop.py": added_code + original_body, "unused.py": "def idle():\n    return 1\n"})
    script = f"python3 -m coverage run -m unittest && python3 -m coverage {report_format} -o {{coverage_out}}"
    record = run_stages(repo, build_policy(commands={"coverage": ["sh", "-c", script]}))
    (coverage,) = record.coverage.files
    assert (coverage.path, coverage.executed, coverage.not_executed) == ("shop.py", [1, 2], [4, 5])
    (signal,) = find_stage_signals(record)
    assert (signal.kind, signal.severity, signal.line, signal.end_line) == ("uncovered_change", "medium", 4, 5)
    assert "unused.py is not in the report" in record.coverage.reason


def test_coverage_command_without_report_is_unverified(create_repo):
    policy = build_policy(commands={"coverage": "true {coverage_out}"})
    record = run_stages(create_repo({"shop.py": BUGGY_SOURCE}), policy)
    assert record.coverage.status == "NOT_RUN"
    assert len(list(describe_unverified_stages(record))) == 1


def test_undetected_mutant_survives_and_its_patch_applies(create_repo):
    text = SOURCE.lstrip() + "\ndef tax(amount):\n    return amount * 2\n"
    content = text.replace("count * 10", "10 * count").replace("\n", "\r\n").encode("utf-8-sig")
    repo = create_repo({"shop.py": content})
    policy = build_policy(commands={"test": UNITTEST_COMMAND}, mutation={"max_mutants": 2})
    with create_executor(repo, policy, parallel=2) as executor:
        executor.run_stages(None)
    mutants = executor.record.mutation.mutants
    assert [(mutant.line, mutant.replacement, mutant.status) for mutant in mutants] == [
        (4, "return 10 / count", "KILLED"),
        (7, "return amount / 2", "SURVIVED"),
    ]
    assert [(signal.kind, signal.line) for signal in find_stage_signals(executor.record)] == [("surviving_mutant", 7)]
    subprocess.run(["git", "apply"], input=executor.artifact_files[mutants[1].patch.path], cwd=repo.root, check=True)
    assert (repo.root / "shop.py").read_bytes() == content.replace(b"amount * 2", b"amount / 2")


def test_mutation_stage_is_not_run_when_tests_already_fail(create_repo):
    policy = build_policy(commands={"test": UNITTEST_COMMAND}, mutation={})
    stage = run_stages(create_repo({"shop.py": BUGGY_SOURCE}), policy).mutation
    assert stage.status == "NOT_RUN"
    assert stage.mutants == []


def test_fuzzing_distinguishes_behavior_change_from_refactoring_and_nondeterminism(create_repo):
    base_source = """
        import dataclasses, enum, random
        from . import helper
        LIMIT = 4711
        def ships_free(total: float, member=False): return member or total >= LIMIT
        def total(items):
            result = 0
            for item in items:
                result += item
            return result
        def tags(text: str) -> set[str]: return set(text.split())
        def flip_coin(n: int): return random.random() > 0.5
        def loop_forever(n: int): return n
        def unknown_type(basket: "Basket"): return 1
        class Size(enum.Enum):
            SMALL = 1
            LARGE = 2
        @dataclasses.dataclass
        class Box:
            size: Size
            def fee(self): return 5 if self.size is Size.LARGE else 3
        class Wallet:
            def __init__(self, cents: int): self.cents = cents
            def pay(self, amount: int): self.cents -= amount
    """
    candidate_source = base_source
    for old_text, new_text in (
        (">= LIMIT", "> LIMIT"),
        ("result += item", "result = result + item"),
        ("set(text.split())", "{*reversed(text.split())}"),
        ("> 0.5", "< 0.5"),
        ("return n\n", "\n            while True: pass\n"),
        ("return 1", "return 2"),
        ("5 if", "6 if"),
        ("-= amount", "-= abs(amount)"),
    ):
        candidate_source = candidate_source.replace(old_text, new_text)
    base_files = {"src/shop/__init__.py": "", "src/shop/helper.py": "", "src/shop/a.py": base_source}
    repo = create_repo({"src/shop/a.py": candidate_source}, base_files)
    stage = run_stages(repo, build_policy(fuzz={}), parallel=2).fuzz
    assert {function.name: function.status for function in stage.functions} == {
        "ships_free": "DIVERGED",
        "total": "NO_DIVERGENCE",
        "tags": "NO_DIVERGENCE",
        "flip_coin": "INCONCLUSIVE",
        "loop_forever": "INCONCLUSIVE",
        "unknown_type": "INCONCLUSIVE",
        "Box.fee": "DIVERGED",
        "Wallet.pay": "DIVERGED",
    }
    reasons = {function.name: function.reason for function in stage.functions}
    assert reasons["Box.fee"] == "Box(size=Size.LARGE).fee() gives 5 on the base and 6 on the candidate"
    assert reasons["ships_free"] == "ships_free(4711.0) gives True on the base and False on the candidate"
