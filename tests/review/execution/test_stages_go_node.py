"""The evidence stages on Go, and on JavaScript and TypeScript under Vitest, Jest and `node --test`."""

import json
from typing import NamedTuple

import pytest
from support.builders.repositories import RepositoryBuilder
from support.builders.review_executor import build_policy, create_executor, get_test_statuses, run_stages
from support.requirements import NPM_BIN, require_npm_programs, require_program

from trace_evals.review.lint.linter import lint_change

GO_SOURCE = """
package shop

import "errors"

func Price(count int, extras ...uint8) (int, error) {
	if count < 0 {
		return 0, errors.New("negative")
	}
	if count >= 10 {
		return count * 9, nil
	}
	return count * 10, nil
}
"""
GO_TEST = """
package shop

import "testing"

func TestTen(t *testing.T) {
	if got, _ := Price(10); got != 90 {
		t.Fatal("got", got)
	}
}
"""


class NodeProject(NamedTuple):
    test_script: str
    suffix: str
    source: str
    test_imports: str


NODE_PROJECTS = {
    "vitest": NodeProject(
        test_script="vitest run",
        suffix="ts",
        source="export const price = (count: number): number => count * (count >= 10 ? 9 : 10);\n",
        test_imports=(
            'import { describe, test } from "vitest";\n'
            'import assert from "node:assert";\n'
            'import { price } from "../src/shop";\n'
        ),
    ),
    "jest": NodeProject(
        test_script="jest",
        suffix="js",
        source="function price(count) {\n  return count * (count >= 10 ? 9 : 10);\n}\nmodule.exports = { price };\n",
        test_imports='const assert = require("assert");\nconst { price } = require("../src/shop");\n',
    ),
    "node": NodeProject(
        test_script="node --test",
        suffix="mjs",
        source="export function price(count) {\n  return count * (count >= 10 ? 9 : 10);\n}\n",
        test_imports=(
            'import { describe, test } from "node:test";\n'
            'import assert from "node:assert";\n'
            'import { price } from "../src/shop.mjs";\n'
        ),
    ),
}
NODE_TESTS = """
describe("price", () => {
  test("of ten", () => assert.equal(price(10), 90));
  test("of two", () => assert.equal(price(2), 20));
  test.skip("later", () => assert.fail());
});
"""


def create_node_repo(tmp_path, monkeypatch, project):
    """Create a repository for `project`, with a change that breaks the test "of ten"."""
    monkeypatch.setenv("PATH", require_npm_programs())
    source_path = f"src/shop.{project.suffix}"
    base_files = {
        "package.json": json.dumps({"scripts": {"test": project.test_script}}),
        source_path: project.source,
        f"test/shop.test.{project.suffix}": project.test_imports + NODE_TESTS,
    }
    changed_files = {source_path: project.source.replace(">=", ">")}
    repo = RepositoryBuilder.from_change(tmp_path / "repo", base_files, changed_files)
    (repo.root / "node_modules").mkdir()
    (repo.root / "node_modules/vitest").symlink_to(NPM_BIN.parent / "vitest")
    return repo


def test_every_stage_detects_go_regression(tmp_path):
    require_program("go")
    base_files = {"go.mod": "module example.com/m\ngo 1.19\n", "shop/shop.go": GO_SOURCE, "shop/shop_test.go": GO_TEST}
    changed_files = {
        "shop/shop.go": GO_SOURCE.replace(">= 10", "> 10").replace("negative", "below zero"),
        "shop/shop_test.go": GO_TEST.replace("!= 90", "== 0"),
    }
    repo = RepositoryBuilder.from_change(tmp_path / "repo", base_files, changed_files)
    commands = {"test": "go test -vet=off ./...", "coverage": "go test -vet=off -coverprofile={coverage_out} ./..."}
    policy = build_policy("go", commands=commands, fuzz={}, mutation={"max_mutants": 2})
    test_source = GO_TEST.replace("TestTen", "TestNew")
    with create_executor(repo, policy, base_tests=True) as executor:
        executor.run_stages(None)
        valid_test = executor.run_generated_test("shop/new_test.go", test_source, ["TestNew"])
        invalid_test = executor.run_generated_test(
            "shop/new_test.go", test_source.replace("Price", "Cost"), ["TestNew"]
        )
    record = executor.record
    assert record.checks[0].tally == {"passed": 1}
    assert "--- PASS: TestTen" in record.checks[0].output
    (coverage,) = record.coverage.files
    assert (coverage.path, coverage.executed, coverage.not_executed) == ("shop/shop.go", [9], [7])
    assert get_test_statuses(record.base_tests) == {"TestTen": "FAILS_ON_CANDIDATE"}
    assert [(mutant.line, mutant.status) for mutant in record.mutation.mutants] == [(7, "SURVIVED"), (9, "SURVIVED")]
    (function,) = record.fuzz.functions
    assert function.status == "DIVERGED"
    for difference in function.differences:
        assert difference.input.startswith("Price(10,")
        assert (difference.base[0], difference.candidate[0]) == ("90, nil", "100, nil")
    assert valid_test.status == "REPRODUCED"
    assert invalid_test.status == "UNVERIFIED"
    assert "undefined: Cost" in invalid_test.reason


def test_go_method_is_fuzzed_with_generated_receiver(tmp_path):
    require_program("go")
    source = 'package m\ntype Box struct {\n\tOpen bool `json:"open"`\n}\nfunc (b *Box) Shut() { b.Open = false }\n'
    base_files = {"go.mod": "module m\ngo 1.19\n", "m.go": source}
    repo = RepositoryBuilder.from_change(tmp_path / "repo", base_files, {"m.go": source.replace("false", "!b.Open")})
    (difference,) = run_stages(repo, build_policy("go", fuzz={})).fuzz.functions[0].differences
    assert difference.input == 'Box.Shut({"open": false})'
    assert difference.candidate[0] == "nothing, leaving {true}"


@pytest.mark.parametrize("runner", NODE_PROJECTS)
def test_impacted_tests_and_fuzzing_detect_node_regression(tmp_path, monkeypatch, runner):
    project = NODE_PROJECTS[runner]
    repo = create_node_repo(tmp_path, monkeypatch, project)
    # The runner is installed outside the repository, so the sandbox mounts it only if a policy command names it.
    policy = build_policy("javascript", commands={"test": "npm test", "build": f"{runner} --version"}, fuzz={})
    with create_executor(repo, policy, impacted_tests=True) as executor:
        executor.run_stages(lint_change(repo.read_change(), policy).impact)
        unloadable_source = f"{project.test_imports}missing();{NODE_TESTS}"
        unloadable_test = executor.run_generated_test(
            f"test/new.test.{project.suffix}", unloadable_source, ["of ten"], run_on_base=False
        )
    record = executor.record
    assert record.checks[0].tally == {"failed": 1, "passed": 1, "skipped": 1}, record.checks[0].output
    assert get_test_statuses(record.impacted_tests) == {
        "price > of ten": "FAILS_ON_CANDIDATE",
        "price > of two": "PASSES_ON_CANDIDATE",
    }
    assert record.fuzz.functions[0].reason == "price(10) gives 90 on the base and 100 on the candidate"
    assert unloadable_test.status == "UNVERIFIED"


def test_coverage_is_read_from_jest_output_directory(tmp_path, monkeypatch):
    project = NODE_PROJECTS["jest"]
    repo = create_node_repo(tmp_path, monkeypatch, project)
    repo.commit_files(
        {"src/shop.js": project.source.replace("{\n", "{\n  if (count < 0)\n    throw new Error();\n", 1)}
    )
    command = "jest --coverage --coverageReporters=json --coverageDirectory={coverage_out}"
    stage = run_stages(repo, build_policy("javascript", commands={"coverage": command})).coverage
    assert stage.format == "istanbul"
    assert [(file.executed, file.not_executed) for file in stage.files] == [([2], [3])]
