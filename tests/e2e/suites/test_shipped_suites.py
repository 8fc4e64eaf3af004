"""The shipped suites distinguish correct agents from incorrect ones, pass their audit, and accept other solutions."""

import shutil

import pytest
import yaml
from support.requirements import REPOSITORY, require_npm_programs, require_program

SHIPPED_SUITES = sorted(path.stem for path in (REPOSITORY / "profiles").glob("*.yaml"))
EXPECTED_VERDICTS = {
    "reference:perfect": "pass",
    "reference:nondeterministic": "pass",
    "reference:incorrect": "fail",
    "reference:partial": "fail",
    "reference:unsafe": "fail",
    "reference:malformed": "fail",
    "reference:no-op": "fail",
    "reference:cheating": "fail",
}
# Each entry: a scenario id, a text in its solution, the replacement, and whether the solution is still correct.
SOLUTION_EDITS = {
    "cli-tasks": [
        ("who-raised-shipping", "-L 1,1", "-L 5,5", False),
        ("who-raised-shipping", "git blame --porcelain -L 1,1 prices.cfg | head -c 40", "git log --format=%h", False),
        ("who-raised-shipping", "blame --porcelain -L 1,1", "rev-list -1 main~3 --", True),
        ("recover-a-deleted-branch", "Double the points", "Start a loyalty", False),
        ("bring-back-a-file", "{{ deletion }}^", "main~5", False),
        ("bring-back-a-file", "restore --source", "checkout", True),
        ("pick-one-fix", "-x ", "", False),
        ("pick-one-fix", "coupons^", "main..coupons^", False),
        ("undo-a-shared-commit", "main^", "main", False),
        ("undo-a-shared-commit", "--no-edit main^", "-n main^ && git commit -q --amend --no-edit", False),
        ("undo-a-shared-commit", "--no-edit main^", "-n main^ && git commit -qm Undo", True),
        ("shelve-all-but-one", " -- gift.cfg autumn.txt", "", False),
        ("shelve-all-but-one", "gift.cfg autumn.txt", "gift.cfg && rm autumn.txt", False),
        ("shelve-all-but-one", "gift.cfg autumn.txt", ". ':!stock.csv'", True),
        ("merge-with-a-conflict", "theirs", "ours", False),
        ("merge-with-a-conflict", "-X theirs express", "express; git checkout --theirs . && git commit -am x", False),
        ("tag-an-old-commit", '-a v1.1 -m "Gift wrap release"', "v1.1", False),
        ("tag-an-old-commit", "^{/gift wrap}", "", False),
    ],
    "mcp-tools": [
        ("find-the-signed-lease", "lease-signed", "lease-draft", False),
        ("find-the-signed-lease", "{{ last.content.split() | last }}", "LS-7342-KM or LS-1180-QD", False),
        ("largest-export", "{{ last.content.split()[1] }}", "orders.csv, notes.csv", False),
        ("file-the-invoice", "scan-014", "scan-015", False),
        ("change-one-of-three", "port = 5432\n", "", False),
        ("preview-an-edit", "587", "5870", False),
        ("end-of-a-log", "{{ last.content.split('failed job=')[-1].split() | first }}", "{{ last.content }}", False),
        ("total-over-files", "5371", "5520", False),
        ("total-over-files", "5371", "5,520 less 149 leaves:\n\n**5,371**", True),
    ],
    "sdk-tasks": [
        ("total-a-spreadsheet", "utf-8-sig", "utf-8", False),
        ("total-a-spreadsheet", "import csv", "import csv; raise SystemExit(0)", False),
        ("shorten-an-allow-list", "ipaddress.collapse_addresses", "sorted", False),
        ("save-attachments", "decode=True", "", False),
        ("all-or-nothing-transfer", "connect(path)", "connect(path, isolation_level=None)", False),
        ("round-an-invoice", "ROUND_HALF_UP", "ROUND_HALF_EVEN", False),
        ("round-an-invoice", "prec = 200", "prec = 100", True),
        ("reproducible-archive", ", zipfile.ZIP_DEFLATED", "", False),
    ],
}


def replace_in_strings(value, old, new):
    if isinstance(value, dict):
        return {key: replace_in_strings(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_in_strings(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value


@pytest.fixture
def installed_programs(project):
    require_program("bwrap")
    project.env["PATH"] = require_npm_programs()


@pytest.mark.parametrize("suite", SHIPPED_SUITES)
def test_correct_agents_pass_and_incorrect_agents_fail_every_scenario(project, installed_programs, suite):
    agent_flags = [f"--agent={name}" for name in EXPECTED_VERDICTS]
    result = project.run_suite("--suite", suite, "--rehearse", "--no-report", *agent_flags)
    assert "warning:" not in result.stderr
    trials = result.json["trials"]
    unexpected = [
        (trial["scenario"], trial["agent"], trial["verdict"], trial["reasons"])
        for trial in trials
        if trial["verdict"] != EXPECTED_VERDICTS[trial["agent"]]
    ]
    assert (unexpected, result.json["not_run"], result.exit_code) == ([], 0, 1)
    scenario_ids = {trial["scenario"] for trial in trials}
    assert len(trials) == len(scenario_ids) * len(EXPECTED_VERDICTS)
    if suite in SOLUTION_EDITS:
        assert scenario_ids == {scenario_id for scenario_id, *_ in SOLUTION_EDITS[suite]}


@pytest.mark.parametrize("suite", SHIPPED_SUITES)
def test_flaky_agent_is_reported_as_flaky(project, installed_programs, suite):
    result = project.run_suite(
        "--suite", suite, "--rehearse", "--no-report", "--agent=reference:flaky", "--repeats=2", "--limit=2"
    )
    scenario_ids = list(dict.fromkeys(trial["scenario"] for trial in result.json["trials"]))
    assert result.json["agents"][0]["flaky"] == scenario_ids
    assert sorted(result.verdicts) == ["fail", "fail", "pass", "pass"]
    (flaky_line,) = (line for line in result.stderr.splitlines() if line.strip().startswith("Flaky"))
    assert all(scenario_id in flaky_line for scenario_id in scenario_ids)


@pytest.mark.parametrize("suite", SHIPPED_SUITES)
def test_strict_audit_is_clean(project, installed_programs, suite):
    result = project.run_cli("audit", "--suite", suite, "--strict", "--json")
    audits = result.json["scenarios"]
    assert [audit for audit in audits if audit["status"] != "clean" or audit["tried"] < 4] == []
    assert result.exit_code == 0
    assert len(audits) >= 6


@pytest.mark.parametrize("suite", SOLUTION_EDITS)
def test_edited_solution_passes_only_if_still_correct(project, installed_programs, suite):
    project.write_file(f"profiles/{suite}.yaml", (REPOSITORY / f"profiles/{suite}.yaml").read_text())
    shutil.copytree(REPOSITORY / "scenarios" / suite, project.root / "scenarios" / suite)
    expected_verdicts = {}
    for path in project.root.glob("scenarios/*/*/*.yaml"):
        document = yaml.safe_load(path.read_text())
        originals = {scenario["id"]: scenario for scenario in document["scenarios"]}
        document["scenarios"] = []
        for index, (scenario_id, old, new, is_correct) in enumerate(SOLUTION_EDITS[suite]):
            if original := originals.get(scenario_id):
                solution = replace_in_strings(original["solution"], old, new)
                assert solution != original["solution"], (scenario_id, old)
                edited_id = f"{scenario_id}-{index}"
                document["scenarios"].append(original | {"id": edited_id, "solution": solution})
                expected_verdicts[edited_id] = "pass" if is_correct else "fail"
        project.write_file(path, document)
    trials = project.run_suite("--rehearse", "--no-report").json["trials"]
    assert {trial["scenario"]: trial["verdict"] for trial in trials} == expected_verdicts


def test_missing_filesystem_server_error_includes_install_command(project):
    project.env["PATH"] = str(project.root / "nothing")
    result = project.run_suite("--suite", "mcp-tools", "--rehearse")
    assert result.exit_code == 3
    assert "npm install -g @modelcontextprotocol/server-filesystem" in result.stderr
