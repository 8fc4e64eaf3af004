"""`evals change plan`, drift detection, and the plan gate."""

import json

import pytest
from support.builders.reviews import (
    PRICES,
    REFACTORED_PRICES,
    build_proposal,
    build_test_module,
    build_tool_call,
    create_shop_repo,
    edit_output,
    get_tool_results,
    read_output,
)
from support.fakes.scripted_model import HttpError

PLAN_FLAG = ("--plan", ".probe/PLAN.json")
LOW_RISK_PROPOSAL = build_proposal("modify prices.py", symbols=["body prices.py grand_total"])
PRICES_WITH_NEW_SIGNATURE = PRICES.replace("def grand_total(total)", "def grand_total(total, tax)")
NEW_DEPENDENCY = {"manifest": "package.json", "name": "left-pad", "change": "add"}


def write_plan(repo, proposal, base="main"):
    document = {"version": 1, "base_commit": repo.run_git("rev-parse", base), "proposal": proposal}
    repo.write_files({".probe/PLAN.json": json.dumps(document)})


def test_planner_reads_only_base_and_receives_validation_errors(run_change, fake_model, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES})
    fake_model.set_script(
        build_tool_call("read_file", path="prices.py"),
        build_tool_call("submit_plan", **LOW_RISK_PROPOSAL, risk="none"),
        build_tool_call("submit_plan", **build_proposal("modify ../prices.py")),
        build_tool_call("submit_plan", **build_proposal("modify prices.py", symbols=["body other.py f"])),
        build_tool_call("submit_plan", **LOW_RISK_PROPOSAL),
    )
    result = run_change(repo, "plan", "--intent", "Reorder the sum", "--ci", "--json")
    file_content, *errors = get_tool_results(fake_model)
    assert "total + shipping(total)" in file_content
    for expected_text, error in zip(("risk", "relative to", "not in 'files'"), errors, strict=True):
        assert expected_text in error
    tool_names = {tool["function"]["name"] for tool in fake_model.get_request_bodies()[0]["tools"]}
    assert tool_names == {"read_file", "list_files", "search", "find_references", "submit_plan"}
    assert result.exit_code == 0
    assert result.json == read_output(repo, "PLAN.json")
    assert result.json["contract"]["files"] == ["prices.py"]
    assert result.json["base_commit"] == repo.run_git("rev-parse", "main")
    assert "grand_total" in read_output(repo, "PLAN.md")


@pytest.mark.parametrize(
    ("model_step", "expected_exit_codes"),
    [
        (build_tool_call("submit_plan", **build_proposal("delete prices.py")), [0, 2]),
        (build_tool_call("submit_plan", summary="No files."), [4, 4]),
        (HttpError(403), [4, 4]),
    ],
)
def test_plan_exits_2_for_major_plan_with_ci_flag_and_4_without_valid_plan(
    run_change, fake_model, tmp_path, model_step, expected_exit_codes
):
    repo = create_shop_repo(tmp_path, {})
    fake_model.set_script(model_step)
    results = [run_change(repo, "plan", "--intent=Go", "--max-iterations=2", *flags) for flags in ([], ["--ci"])]
    assert [result.exit_code for result in results] == expected_exit_codes
    assert (repo.root / ".probe/PLAN.json").exists() == (4 not in expected_exit_codes)


@pytest.mark.parametrize(
    ("changed_files", "proposal", "expected_severities"),
    [
        ({"prices.py": REFACTORED_PRICES + "\n\ndef extra():\n    pass\n"}, LOW_RISK_PROPOSAL, {}),
        ({"prices.py": REFACTORED_PRICES, ".probe/PLAN.md": "The plan"}, LOW_RISK_PROPOSAL, {}),
        ({"prices.py": PRICES_WITH_NEW_SIGNATURE}, LOW_RISK_PROPOSAL, {"unannounced_exported_change": "high"}),
        (
            {"prices.py": PRICES_WITH_NEW_SIGNATURE},
            build_proposal("modify prices.py", symbols=["signature prices.py grand_total"]),
            {},
        ),
        ({"prices.py": None, "costs.py": PRICES}, build_proposal("rename costs.py prices.py"), {}),
        ({"test_prices.py": None}, build_proposal("modify test_prices.py"), {"unplanned_file": "medium"}),
        ({"test_more.py": "x = 1"}, LOW_RISK_PROPOSAL, {"unplanned_test_file": "low", "planned_file_untouched": "low"}),
        (
            {"prices.py": REFACTORED_PRICES, "auth/a.md": "a"},
            LOW_RISK_PROPOSAL,
            {"unannounced_critical_path": "high", "unplanned_file": "medium"},
        ),
        ({"package.json": "{}"}, build_proposal("add package.json"), {"unannounced_dependency_change": "medium"}),
        (
            {"package.json": "{}", "yarn.lock": "a"},
            build_proposal("add package.json", dependencies=[NEW_DEPENDENCY]),
            {},
        ),
    ],
)
def test_lint_reports_unplanned_changes_as_drift(run_change, tmp_path, changed_files, proposal, expected_severities):
    repo = create_shop_repo(tmp_path, changed_files)
    write_plan(repo, proposal)
    report = run_change(repo, "lint", *PLAN_FLAG, "--json").json
    drift = report["plan_drift"]
    assert {item["kind"]: item["severity"] for item in drift["items"]} == expected_severities
    has_drifted = any(severity != "low" for severity in expected_severities.values())
    assert drift["status"] == ("drifted" if has_drifted else "conforming")
    assert drift["decision"] == "human_review_required"
    signal_kinds = {signal["evidence"] for signal in report["linter"] if signal["kind"] == "plan_drift"}
    assert signal_kinds == expected_severities.keys() - {"planned_file_untouched"}


def test_lint_exits_2_for_drift_without_high_signal(run_change, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES, "notes.md": "Hi"})
    write_plan(repo, LOW_RISK_PROPOSAL)
    assert run_change(repo, "lint", *PLAN_FLAG, "--ci", "main..main").exit_code == 0
    assert run_change(repo, "lint", *PLAN_FLAG, "--ci", "main..HEAD").exit_code == 2


def test_gate_opens_only_when_every_condition_holds(run_change, bubblewrap, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES})

    def get_gate_reasons(proposal, *flags, base="main"):
        write_plan(repo, proposal, base)
        report = run_change(repo, "review", *PLAN_FLAG, "--ci", "--json", *flags).json
        drift = report["plan_drift"]
        outcome = (report["exit_code"], drift["decision"])
        assert outcome in ((0, "no_human_review_required"), (2, "human_review_required"))
        return "; ".join(drift["decision_reasons"])

    assert get_gate_reasons(LOW_RISK_PROPOSAL) == ""
    assert get_gate_reasons(LOW_RISK_PROPOSAL, "--checks=false") == "no check was run"
    assert "the plan was made on" in get_gate_reasons(LOW_RISK_PROPOSAL, base="HEAD")
    assert "has a gap" in get_gate_reasons(build_proposal("modify prices.py", symbols=["body prices.py absent"]))
    assert "drifted from its plan in prices.py" in get_gate_reasons(build_proposal("add notes.md"))
    weakened_test = build_test_module("test_small_orders_pay", "0, 0").replace("self.assertEqual", "print")
    repo.write_files({"test_prices.py": weakened_test})
    repo.run_git("commit", "-qam", "Weaken")
    assert get_gate_reasons(LOW_RISK_PROPOSAL) == "tests were weakened in test_prices.py"


def test_edited_assessment_in_plan_or_report_does_not_open_gate(run_change, fake_model, bubblewrap, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES})
    proposal = build_proposal("modify prices.py", "delete test_prices.py")
    fake_model.set_script(build_tool_call("submit_plan", **proposal))
    run_change(repo, "plan", "--intent", "Tidy up")
    assert read_output(repo, "PLAN.json")["assessment"]["major"]

    empty_assessment = {"major": False, "categories": [], "signals": [], "unverified": []}
    forged_plan = {"assessment": empty_assessment, "contract": {}, "exit_code": 0, "review_reasons": []}
    edit_output(repo, "PLAN.json", lambda plan: plan.update(forged_plan))
    report = run_change(repo, "review", *PLAN_FLAG, "--ci", "--json", "--reviewer=false").json
    assert report["exit_code"] == 2
    assert report["plan_drift"]["decision_reasons"] == ["the plan is flagged: other major change"]

    forged_drift = {"assessment": empty_assessment, "decision": "no_human_review_required", "decision_reasons": []}
    edit_output(repo, "confidence-report.json", lambda document: document["plan_drift"].update(forged_drift))
    assert run_change(repo, "report", "--json").json == report
