"""The published JSON Schemas accept valid files and reject invalid ones."""

import jsonschema_rs
import pytest
from support.requirements import REPOSITORY

from trace_evals.backend import Store, YamlFile
from trace_evals.contract import ScenarioFile, parse_json
from trace_evals.contract.base import resolve_scalars
from trace_evals.contract.spec.schemas import build_json_schema


def build_validator(schema_name):
    return jsonschema_rs.validator_for(build_json_schema(schema_name))


@pytest.fixture(scope="module")
def scenario_validator():
    return build_validator("scenarios")


def make_scenario_file(check, **scenario_keys):
    return {"scenarios": [{"id": "a", "prompt": "b", "checks": [check], **scenario_keys}]}


@pytest.mark.parametrize(
    ("schema_name", "glob"), [("profile", "profiles/*.yaml"), ("scenarios", "scenarios/*/*/*.yaml")]
)
def test_bundled_files_are_valid(schema_name, glob):
    validator = build_validator(schema_name)
    documents = [resolve_scalars(YamlFile.read(path).data) for path in REPOSITORY.glob(glob)]
    assert documents
    assert [error.message for document in documents for error in validator.iter_errors(document)] == []


def test_shorthand_forms_are_valid(scenario_validator):
    check = {"type": "tool.sequence", "calls": ["a", {"name": "b"}]}
    document = make_scenario_file(check, tags="x", fixtures="f", setup="ls")
    assert ScenarioFile.model_validate(document).scenarios[0].fixtures[0].source == "f"
    assert scenario_validator.is_valid(document)


@pytest.mark.parametrize(
    "check", [{"type": "unknown"}, {"type": "contains"}, {"type": "not", "check": {"type": "budget", "maxSec": 1}}]
)
def test_invalid_checks_are_rejected(scenario_validator, check):
    assert not scenario_validator.is_valid(make_scenario_file(check))


def test_stored_trace_is_valid(project):
    solution = {"calls": [{"run": "echo done > out.txt"}], "answer": "done"}
    checks = [{"type": "workspace.file", "path": "out.txt"}, {"type": "verify", "run": "true"}]
    project.write_suite({"solution": solution, "checks": checks}, sandbox={"kind": "none"})
    cli_result = project.run_suite("--agent", "reference:perfect")
    assert cli_result.verdicts == ["pass"]
    with Store(project.root / ".evals") as store:
        sealed = store.load_trace(*store.list_results(cli_result.json["run"]))
    assert list(build_validator("trace").iter_errors(parse_json(sealed.body))) == []
