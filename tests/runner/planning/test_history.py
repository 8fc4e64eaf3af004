"""Planning from earlier runs: the cost estimate, the job order, `--only-failed` and `--changed`."""

import pytest
from support.priced_suite import pop_started_scenarios, write_priced_suite

from trace_evals.contract import UsageError
from trace_evals.tools import api


def test_dry_run_estimates_cost_from_earlier_trials(project):
    write_priced_suite(project, {}, {}, cost_usd=0.25)
    assert project.run_suite("--dry-run").json["estimate"]["cost_usd"] is None
    assert not (project.root / ".evals").exists()
    api.run(root=project.root)
    write_priced_suite(project, {}, {}, {}, cost_usd=0.25)
    expected = {"cost_usd": 3.0, "from_history": 8, "from_average": 4, "unpriced": 0}
    assert project.run_suite("--dry-run", "--repeats", 4).json["estimate"] == expected
    assert "$0.2500" in project.run_cli("run", "--dry-run", "--scenario", "s3").stdout
    assert len(pop_started_scenarios(project)) == 2


def test_longest_scenario_starts_first(project):
    write_priced_suite(project, {}, {}, {}, answer_command="[ $EVALS_SCENARIO = s3 ] && sleep 2; echo done")
    api.run(root=project.root, concurrency=1)
    assert pop_started_scenarios(project) == ["s1", "s2", "s3"]
    api.run(root=project.root, concurrency=1)
    assert pop_started_scenarios(project)[0] == "s3"


def test_only_failed_selects_by_latest_trials_of_each_scenario(project):
    write_priced_suite(project, {}, {}, {}, answer_command="[ -e {{root}}/fail-$EVALS_SCENARIO ] || echo done")
    with pytest.raises(UsageError, match="no earlier run"):
        api.run(root=project.root, only_failed=True)
    fail_s2 = project.write_file("fail-s2", "")
    fail_s3 = project.write_file("fail-s3", "")
    api.run(root=project.root)
    pop_started_scenarios(project)

    fail_s2.unlink()
    assert not api.run(root=project.root, only_failed=True, limit=1).summary.run.is_full
    assert pop_started_scenarios(project) == ["s2"]
    api.run(root=project.root, only_failed=True, series="a-branch")
    assert pop_started_scenarios(project) == ["s3"]

    fail_s3.unlink()
    assert project.run_suite("--only-failed").verdicts == ["pass"]
    empty_run = project.run_suite("--only-failed")
    assert (empty_run.exit_code, empty_run.json["run"], empty_run.verdicts) == (0, None, [])
    assert "Nothing to run" in empty_run.stderr


def test_changed_selects_new_and_edited_scenarios_including_fixtures(project):
    project.write_file("data.txt", "one")
    write_priced_suite(project, {}, {"fixtures": "data.txt"}, {})
    assert len(api.run(root=project.root, changed=True).summary.trials) == 3
    assert api.run(root=project.root, changed=True).summary.trials == []
    pop_started_scenarios(project)
    project.write_file("data.txt", "two")
    write_priced_suite(project, {}, {"fixtures": "data.txt"}, {"prompt": "Do it well."}, {})
    api.run(root=project.root, changed=True)
    assert sorted(pop_started_scenarios(project)) == ["s2", "s3", "s4"]


def test_changed_selects_scenario_after_skill_edit(project):
    write_priced_suite(project, {}, agentSkills=["tidy"])
    for skill_text, expected_count in (("Be tidy.", 2), ("Be tidy.", 0), ("Be tidier.", 2)):
        project.write_file("skills/tidy/SKILL.md", skill_text)
        assert len(api.run(root=project.root, skills=["tidy"], changed=True).summary.trials) == expected_count
