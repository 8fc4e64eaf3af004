"""The flags, output files and exit codes of `evals change`."""

import json
import shutil
from pathlib import Path

import pytest
from support.builders.repositories import RepositoryBuilder
from support.builders.reviews import (
    ALL_FORMATS,
    BUGGY_PRICES,
    PRICES,
    REFACTORED_PRICES,
    create_shop_repo,
    edit_output,
    read_output,
)
from support.project import Project

HIGH_SIGNAL_CHANGE = {"prices.py": PRICES + "\n\ndef _run(text):\n    return eval(text)\n"}
PRICES_THAT_FAIL_TESTS = PRICES.replace("return 5", "return 6")
REPORT_KEYS = {
    *("version", "tool_version", "generated_at", "intent", "intent_criteria", "change", "policy", "linter", "checks"),
    *("hypotheses", "evidence", "reproduced_issues", "divergences", "intent_test_failures", "unverified"),
    *("review_targets", "review_surface", "coverage", "artifacts", "audit", "exit_code"),
}
ERROR_MESSAGES_BY_COMMAND = {
    "lint --base nowhere": "no commit 'nowhere'",
    "lint main": "not a range",
    "lint --checks=false": "`evals change review`",
    "lint --base-tests": "`evals change review`",
    "lint --impact=maybe": "true or false",
    "lint --format html": "unknown --format 'html'",
    "lint --report-url https://ci.example/1": "add pr-comment",
    "lint --format pr-comment --report-url http://ci.example/1": "https://",
    "lint --intent a --intent-file b": "not both",
    "lint --intent-file absent.md": "cannot be read",
    "lint --intent " + "x" * 65537: "64 KiB",
    "lint --plan prices.py": "not JSON",
    "lint --config prices.py": "not JSON",
    "review --parallel 5": "from 1 to 4",
    "review --deadline 30s": "from 1m to 24h",
    "review --deadline 1m-later": "from 1m to 24h",
    "review --max-iterations 0": "from 1 to 100",
    "review --reviewer": "needs a model",
    "review --base-tests --checks=false": "runs tests",
    "plan --intent faster": "needs a model",
    "plan": "--intent",
    "report": "cannot be read",
    "init --language cobol": "use one of",
}


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_installed_command_inits_and_lints_without_importing_model_client_or_executor(tmp_path):
    project = Project(tmp_path / "work")
    repo = RepositoryBuilder.from_change(project.root, {"prices.py": PRICES}, HIGH_SIGNAL_CHANGE)
    assert project.run_cli("change", "init", "--json").json["policy"]["language"] == "python"
    assert json.loads((repo.root / ".probe.json").read_text())["commands"]["test"]
    second_init = project.run_cli("change", "init")
    assert second_init.exit_code == 3
    assert "already exists" in second_init.stderr

    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    result = project.run_cli("--json", "change", "lint", "--ci")
    assert result.exit_code == 2
    assert result.json == read_output(repo)
    assert result.json.keys() >= REPORT_KEYS
    assert "review.lint.linter" in result.stderr
    assert "pydantic_ai" not in result.stderr
    assert "review.execution" not in result.stderr
    assert repo.run_git("status", "--short") == "?? .probe.json"


@pytest.mark.parametrize(
    ("files", "command_name", "expected_prefix"),
    [
        ({"a.py": "", "test_a.py": "import unittest"}, "test", "python3 -m unittest discover"),
        ({"a.py": "", "tests/test_a.py": "import unittest"}, "test", "python3 -m unittest discover -s tests"),
        ({"a.py": "", "tests/test_a.py": "def test_a(): ..."}, "test", "python3 -m pytest"),
        ({"pyproject.toml": "[tool.pytest]"}, "generated_test", "python3 -m pytest {file}"),
        ({"package.json": '{"scripts": {"test": "node --test"}}'}, "generated_test", "node --test {file}"),
        ({"package.json": '{"devDependencies": {"jest": "30"}}'}, "generated_test", "npx --no-install jest"),
    ],
)
def test_init_and_default_policy_use_detected_test_runner(run_change, tmp_path, files, command_name, expected_prefix):
    repo = RepositoryBuilder.from_change(tmp_path / "repo", files, {})
    for subcommand in ("lint", "init"):
        commands = run_change(repo, subcommand, "--json").json["policy"]["commands"]
        assert " ".join(commands[command_name]).startswith(expected_prefix)


def test_lint_exits_2_only_for_high_signal_with_ci_flag(run_change, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES})
    result = run_change(repo, "lint", "--ci")
    assert result.exit_code == 0
    assert "not an approval" in result.stdout

    repo.commit_files(HIGH_SIGNAL_CHANGE)
    for flags, expected_exit_code in (([], 0), (["--ci"], 2), (["--ci=true"], 2), (["--ci=false"], 0)):
        assert run_change(repo, "lint", *flags).exit_code == expected_exit_code, flags
    assert "dynamic_execution" in read_output(repo, "CONFIDENCE_REPORT.md")
    assert run_change(repo, "lint", "--ci", "main..HEAD~").exit_code == 0
    assert run_change(repo, "lint", "-ci", "-head", "HEAD~").exit_code == 0


def test_flags_enabled_by_default_accept_false(run_change, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES})
    assert run_change(repo, "lint", "--json", "--impact=true").json["impact"]["functions"]
    assert "impact" not in run_change(repo, "lint", "--json", "--impact=false").json
    assert run_change(repo, "lint", "--json", "--intent", "--impact=false").json["intent"] == "--impact=false"
    result = run_change(repo, "review", "--json", "--ci", "--checks=false", "--reviewer=false", "--fuzz=false")
    assert result.exit_code == 2
    assert result.json["checks"] == []
    assert result.json["review_reasons"] == ["no check was run"]


def test_usage_error_exits_3_with_message_and_writes_nothing(run_change, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES})
    for command, expected_message in ERROR_MESSAGES_BY_COMMAND.items():
        result = run_change(repo, *command.split(), "--json")
        assert result.exit_code == result.json["exit_code"] == 3, command[:80]
        assert expected_message in result.stderr, command[:80]
    assert not (repo.root / ".probe").exists()


@pytest.mark.parametrize("link_path", [".probe", ".probe/confidence-report.json", ".probe/artifacts"])
def test_report_is_not_written_through_committed_symlink(run_change, tmp_path, link_path):
    link_target = tmp_path / "target"
    link_target.mkdir()
    result = run_change(create_shop_repo(tmp_path, {link_path: link_target}), "lint")
    assert result.exit_code == 3
    assert "symbolic link" in result.stderr
    assert not list(link_target.iterdir())


def test_symlinked_ancestor_of_output_is_rejected_only_inside_repository(run_change, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "linked").symlink_to(tmp_path / "real")
    repo = create_shop_repo(tmp_path, {"build": Path("../real")})
    assert run_change(repo, "lint", "--out", "build/reports").exit_code == 3
    assert run_change(repo, "lint", "--out", tmp_path / "linked/reports").exit_code == 0


def test_unwritable_output_directory_exits_4(run_change, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": BUGGY_PRICES})
    assert run_change(repo, "lint", "--out", "prices.py/reports").exit_code == 4


def test_review_exits_0_for_passing_check_2_for_failing_and_4_for_missing_program(run_change, bubblewrap, tmp_path):
    repo = create_shop_repo(tmp_path, {"prices.py": REFACTORED_PRICES})
    assert run_change(repo, "review", "--ci").exit_code == 0
    assert [check["status"] for check in read_output(repo)["checks"]] == ["PASS"]

    repo.commit_files({"prices.py": PRICES_THAT_FAIL_TESTS})
    assert run_change(repo, "review").exit_code == 0
    assert run_change(repo, "report", "--ci").exit_code == 2

    config_path = tmp_path / "policy.json"
    config_path.write_text('{"commands": {"test": ["no-such-program"]}}')
    assert run_change(repo, "review", "--ci", "--config", config_path).exit_code == 4


def test_review_without_sandbox_exits_4_and_runs_nothing_on_host(run_change, tmp_path, monkeypatch):
    marker_path = tmp_path / "ran"
    repo = create_shop_repo(tmp_path, HIGH_SIGNAL_CHANGE, commands={"test": [shutil.which("touch"), str(marker_path)]})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    result = run_change(repo, "review", "--ci")
    assert result.exit_code == 4
    assert "no sandbox" in result.stdout
    assert read_output(repo)["linter"]
    assert not marker_path.exists()


def test_review_uses_base_policy_when_change_edits_it(run_change, bubblewrap, tmp_path):
    lenient_policy = json.dumps({"commands": {"test": ["true"]}, "sensitive_paths": []})
    files = {".probe.json": lenient_policy, "prices.py": PRICES_THAT_FAIL_TESTS}
    repo = create_shop_repo(tmp_path, files, sensitive_paths=["prices.py"])
    report = run_change(repo, "review", "--ci", "--json").json
    assert report["exit_code"] == 2
    assert [check["status"] for check in report["checks"]] == ["FAIL"]
    sensitive_paths = {signal["path"] for signal in report["linter"] if signal["kind"] == "sensitive_path"}
    assert sensitive_paths == {"prices.py", ".probe.json"}


def test_report_renders_identical_files_outside_repository(run_change, tmp_path):
    repo = create_shop_repo(tmp_path, HIGH_SIGNAL_CHANGE)
    run_change(repo, "lint", "--ci", "--intent", "- fast\n- right", *ALL_FORMATS)
    original_files = read_directory(repo.root / ".probe")
    (tmp_path / "no-repository").mkdir()
    input_path = tmp_path / "no-repository/copy.json"
    input_path.write_bytes(b"\xef\xbb\xbf" + original_files["confidence-report.json"].replace(b"\n", b"\r\n"))
    output_directory = tmp_path / "rendered"
    arguments = ("--repo", input_path.parent, "--input", input_path, "--out", output_directory)
    assert run_change(repo, "report", *arguments, *ALL_FORMATS).exit_code == 2
    assert read_directory(output_directory) == original_files


@pytest.mark.parametrize(
    "mutate_report",
    [
        lambda report: report.update(linter=[]),
        lambda report: report["linter"][0].update(severity="low"),
        lambda report: report.update(ci=False),
        lambda report: report.update(linter=[], seal=""),
    ],
)
def test_report_with_edited_observations_is_rejected(run_change, tmp_path, mutate_report):
    repo = create_shop_repo(tmp_path, HIGH_SIGNAL_CHANGE)
    run_change(repo, "lint", "--ci")
    edit_output(repo, "confidence-report.json", mutate_report)
    result = run_change(repo, "report")
    assert result.exit_code == 3
    assert "was edited" in result.stderr


def test_secrets_are_redacted_without_changing_decision(run_change, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "made-up-deploy-value")
    monkeypatch.setenv("DB_PASSWORD", "dynamic_execution")  # Also the kind of the signal that determines the exit code.
    repo = create_shop_repo(tmp_path, HIGH_SIGNAL_CHANGE)
    result = run_change(repo, "lint", "--ci", "--intent", "Use made-up-deploy-value")
    assert result.exit_code == run_change(repo, "report").exit_code == 2
    for text in (result.stdout, read_output(repo, "CONFIDENCE_REPORT.md"), json.dumps(read_output(repo))):
        assert "made-up-deploy" not in text
