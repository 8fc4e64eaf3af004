"""Tests of `api.compare` and `evals compare`."""

import pytest
from support.builders.results import make_results, make_run
from support.builders.traces import make_trace

from trace_evals.backend import Store
from trace_evals.contract import SealedTrace, UsageError
from trace_evals.tools import api


def save_run(project, name, results, **run_fields):
    with Store(project.root / ".evals") as store:
        store.save_run(make_run(results, id=name, **run_fields))
        for result in results:
            sealed = SealedTrace.from_trace(
                make_trace().model_copy(update={"id": f"{name}-{result.trace}", "run": name})
            )
            store.save_attempt(sealed, result.model_copy(update={"trace": sealed.trace.id, "seal": sealed.seal}))


@pytest.fixture
def two_arm_project(project):
    save_run(project, "r1", make_results("f" * 8, agent="codex:llama3:8b") + make_results("p" * 8, agent="codex:big"))
    return project


def test_arm_names_may_contain_colons(two_arm_project):
    result = two_arm_project.run_cli("compare", "latest:codex:llama3:8b", "r1:codex:big", "--json")
    assert (result.exit_code, result.json["verdict"], result.json["p"], len(result.json["flipped"])) == (
        0,
        "better",
        2 / 256,
        8,
    )
    assert (result.json["a"]["agents"], result.json["b"]["passes"]) == (["codex:llama3:8b"], 8)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("r1:codex:bog", "r1:codex:big", "did you mean 'codex:big'"),
        ("r1", "r1:codex:big", "the same trials"),
        ("r1", "other-agent", "name one: r1:codex:llama3:8b, r1:codex:big"),
        ("other-agent", "rehearsed", "run rehearsed is a rehearsal"),
        ("other-agent", "other-suite", "two suites"),
        ("nope", "r1", "there is no run 'nope'"),
    ],
)
def test_incomparable_sides_raise_usage_error(two_arm_project, a, b, message):
    save_run(two_arm_project, "other-agent", make_results("p"))
    save_run(two_arm_project, "rehearsed", make_results("p"), rehearsal=True)
    save_run(two_arm_project, "other-suite", make_results("p"), suite="else")
    with pytest.raises(UsageError, match=message):
        api.compare(a, b, root=two_arm_project.root)


def test_subject_filter_limits_comparison_to_matching_scenarios(project):
    other_results = make_results(["pf"] * 10, subject="acme/other")
    for name, passes in (("before", 2), ("after", 9)):
        verdicts = dict.fromkeys(["find", "use\x1b[2J"], "p" * passes + "f" * (10 - passes))
        save_run(project, name, make_results(verdicts, subject="acme/maps") + other_results)
    result = project.run_cli("compare", "before", "after", "--subject", "*/maps")
    assert result.stdout.startswith("Better: +70.0 points on these 2 scenarios") and "\x1b" not in result.stdout
    assert "acme/maps  4/20  18/20  better" in result.stdout and "B is unfinished" in result.stdout
    with pytest.raises(UsageError, match="did you mean 'acme/maps'"):
        api.compare("before", "after", subjects=["acme/map"], root=project.root)


def test_agent_change_is_compared_but_edited_check_is_excluded_until_recheck(project):
    def run_suite(answer, check="done", **scenario):
        project.write_suite(
            {"checks": [{"type": "answer.contains", "value": check}], **scenario}, agent=f"echo {answer}"
        )
        return api.run(root=project.root, repeats=4).summary.run.id

    broken = run_suite("no")
    fixed = run_suite("done", title="Fixed")
    relaxed = run_suite("no", check="no")
    assert api.compare(broken, fixed, root=project.root).verdict == "better"
    result = project.run_cli("compare", broken, relaxed)
    assert result.exit_code == 4 and "Edited in between, so left out: s1" in result.stdout
    api.recheck(broken, root=project.root)
    assert api.compare(broken, relaxed, root=project.root).difference == 0
