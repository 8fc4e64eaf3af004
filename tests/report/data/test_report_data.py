"""The report's data layer: fix groups, subjects, history, and tool and judge health."""

from dataclasses import replace

import pytest
from support.builders.history import ScenarioSpec, build_judgement, build_trials, store_run
from support.builders.traces import make_call

from trace_evals.backend.storage import Store
from trace_evals.backend.storage.labels import save_labels
from trace_evals.contract import Judgement, OfferedTool, Provenance, Selection, UsageError
from trace_evals.contract.analysis.agreement import Label
from trace_evals.contract.results.run import VariantArm
from trace_evals.report.data.comparison import compare_sides
from trace_evals.report.data.history import MAX_RECENT_RESULTS, MAX_UNSAMPLED_RUNS
from trace_evals.report.data.pairings import SelectionComparer, build_pairings
from trace_evals.report.data.report import load_report

ONLY_A = Selection(scenarios=("a",))


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "evals") as store:
        yield store


def get_trend(report, series="main"):
    return [(point.run.id, point.rate.passes, point.rate.decided) for point in report.history.trends[series]]


def get_recent_results(report, scenario):
    return [(entry.run.id, entry.passes, entry.failures) for entry in report.history.recent[scenario]]


def build_judged_failures(name, subject, count, area, *citations, **fields):
    return build_trials(
        ScenarioSpec(name, subject), "p" * count, judgement=build_judgement(False, *citations, fix_area=area, **fields)
    )


def test_fix_groups_are_ranked_by_size_with_unactionable_last(store):
    store_run(
        store,
        build_judged_failures(
            "a", "acme/maps", 2, "input-schema", ("answer", "done", "It claims too much."), suggestion="Rename it."
        )
        + build_judged_failures("b", "acme/maps", 1, "input-schema", reason="Other.", suggestion="Add an example.")
        + build_judged_failures("c", "acme/maps", 1, "readme-docs")
        + build_judged_failures("d", "zeta/news", 5, "agent-or-model")
        + build_trials(ScenarioSpec("e", "zeta/weather"), "pi"),
    )
    groups = load_report(store, "demo").fix_first
    assert [(group.subject, group.fix_area, group.owner, group.count) for group in groups] == [
        ("acme/maps", "input-schema", "acme", 3),
        ("acme/maps", "readme-docs", "acme", 1),
        ("zeta/news", "agent-or-model", "zeta", 5),
    ]
    assert groups[0].reasons == [("It fell short.", 2), ("Other.", 1)]
    assert [quote.citation.quote for quote in groups[0].quotes] == ["done"]
    assert groups[0].suggestion == "Rename it."


def test_citations_of_passing_judgement_are_not_failure_evidence(store):
    store_run(
        store,
        build_trials("a", "f", judgement=build_judgement(True, ("answer", "no", "Honest."), suggestion="None needed.")),
    )
    (group,) = load_report(store, "demo").fix_first
    assert group.quotes == []
    assert group.suggestion is None


def test_subjects_are_sorted_by_failures_and_list_alternatives_used(store):
    subject_scenario = ScenarioSpec("b", "zeta/news", {"checks": [{"type": "subject.used"}]})
    store_run(store, build_trials("a", "pp") + build_trials(subject_scenario, "pp", steps=[make_call("web-search")]))
    subjects = load_report(store, "demo").subjects
    assert [(entry.subject, entry.picked_instead) for entry in subjects] == [
        ("zeta/news", [("web-search", 2)]),
        ("acme/maps", []),
    ]


def test_filtered_run_affects_only_recent_results_of_its_scenarios(store):
    store_run(store, build_trials("a", "p") + build_trials("b", "p"))
    store_run(store, build_trials("a", "f"), day=1, selection=ONLY_A)
    store_run(store, build_trials("a", "p") + build_trials("b", "f"), day=2)
    report = load_report(store, "demo")
    assert get_trend(report) == [("run-1", 2, 2), ("run-3", 1, 2)]
    assert get_recent_results(report, "a") == [("run-1", 1, 0), ("run-2", 0, 1), ("run-3", 1, 0)]
    assert get_recent_results(report, "b") == [("run-1", 1, 0), ("run-3", 0, 1)]
    assert report.previous.run.id == "run-1"


@pytest.mark.parametrize("run_fields", [{"rehearsal": True}, {"imported": True}])
def test_rehearsals_and_imports_are_excluded_from_history(store, run_fields):
    store_run(store, build_trials("a", "p"))
    store_run(store, build_trials("a", "f"), day=1, **run_fields)
    non_live_report = load_report(store, "demo")
    assert non_live_report.summary.run.id == "run-2"
    assert non_live_report.previous is None
    assert get_trend(non_live_report) == [("run-1", 1, 1)]
    store_run(store, build_trials("a", "p"), day=2)
    later = load_report(store, "demo")
    assert later.previous.run.id == "run-1"
    assert get_recent_results(later, "a") == [("run-1", 1, 0), ("run-3", 1, 0)]


def test_interrupted_run_is_excluded_from_trend(store):
    store_run(store, build_trials("a", "p") + build_trials("b", "f"))
    store_run(store, build_trials("a", "p"), day=1, scenarios=["a", "b"])
    store_run(store, build_trials("a", "p") + build_trials("b", "f"), day=2)
    report = load_report(store, "demo")
    assert get_trend(report) == [("run-1", 1, 2), ("run-3", 1, 2)]
    assert report.previous.run.id == "run-1"


def test_each_series_has_own_trend_and_falls_back_to_main(store):
    store_run(store, build_trials("a", "p"))
    store_run(store, build_trials("a", "f"), day=1, series="branch")
    store_run(store, build_trials("a", "p"), day=2)
    branch = load_report(store, "demo", series="branch")
    assert get_trend(branch, "branch") == [("run-2", 0, 1)]
    assert branch.previous.run.id == "run-1"
    assert get_trend(load_report(store, "demo")) == [("run-1", 1, 1), ("run-3", 1, 1)]
    assert get_trend(load_report(store, "demo", run="run-1")) == [("run-1", 1, 1)]
    with pytest.raises(UsageError, match=r"no run in the series 'brnch'.*branch"):
        load_report(store, "demo", series="brnch")
    with pytest.raises(UsageError, match="belongs to the suite demo, not other"):
        load_report(store, "other", run="run-1")


def test_filtered_run_is_compared_with_previous_results_of_its_selection(store):
    store_run(store, build_trials("a", "p" * 6) + build_trials("b", "p" * 6))
    store_run(store, build_trials("a", "f" * 6), day=1, selection=ONLY_A)
    store_run(store, build_trials("a", "p" * 6), day=2, selection=ONLY_A)
    report = load_report(store, "demo")
    (pairing,) = build_pairings(report, store)
    assert (pairing.previous_run.id, pairing.comparison.verdict, pairing.comparison.difference) == (
        "run-2",
        "better",
        1,
    )
    comparer = SelectionComparer(report, store)
    assert [run.id for run in comparer.list_earlier_runs()] == ["run-2", "run-1"]
    chosen = comparer.compare(run_id="run-1").comparison
    assert (chosen.difference, chosen.removed) == (0, [])


def test_selection_of_full_run_has_the_verdict_of_compare_subject(project):
    with Store(project.root / ".evals") as store:
        for day, outcomes in enumerate(["ffff", "pppp"]):
            others = [trial for name in "bcd" for trial in build_trials(ScenarioSpec(name, name), "ppff")]
            store_run(store, build_trials(ScenarioSpec("a", "fixed"), outcomes) + others, day=day)
        comparison = SelectionComparer(load_report(store, "demo"), store).compare(["a"]).comparison
    expected = compare_sides("run-1", "run-2", subjects=["fixed"], with_edited=False, root=project.root).comparison
    assert (comparison.verdict, comparison.headline) == ("better", expected.headline)


def test_change_of_servers_is_not_an_edit_of_scenarios(store):
    for day in range(2):
        scenario = ScenarioSpec("a")
        scenario.case = replace(scenario.case, hash=f"hash-{day}")
        provenance = Provenance(task_hash=f"task-{day}")
        store_run(store, build_trials(scenario, "p", trace_fields={"provenance": provenance}), day=day)
    history = load_report(store, "demo").history
    assert [change.kind for change in history.trends["main"][1].changes] == ["setup"]
    assert not any(result.edited for result in history.recent["a"])


def test_variant_has_its_changed_text_and_comparison_and_affects_no_other_count(store):
    def build_arm(agent, outcomes, description, **fields):
        tool = OfferedTool(server="s", name="find", description=description, input_schema={})
        return build_trials("a", outcomes, agent=agent, trace_fields={"offered_tools": [tool], **fields})

    trials = build_arm("alpha", "f" * 7, "Old.") + build_arm("beta", "f" * 7, "Old.")
    trials += build_arm("alpha@new", "p" * 6 + "f", "New.", variant="new", variant_seen=True)
    store_run(store, trials, variants={"alpha@new": VariantArm(agent="alpha", variant="new", hash="1")})
    report = load_report(store, "demo")
    (variant,) = report.variants
    assert variant.changes == [("find", "description", "Old.", "New.")]
    assert [compared.comparison.verdict for compared in variant.comparisons] == ["better"]
    (group,) = report.fix_first
    assert (group.count, group.is_agent_specific, report.subjects[0].rate.passes, report.flaky) == (14, False, 0, set())


def test_variant_that_edits_a_result_shows_both_results(store):
    trials = build_trials("a", "f", steps=[make_call("find", output="Old.")])
    fields = {"variant": "new", "variant_seen": True}
    trials += build_trials("a", "p", agent="alpha@new", steps=[make_call("find", output="New.")], trace_fields=fields)
    store_run(store, trials, variants={"alpha@new": VariantArm(agent="alpha", variant="new", hash="1")})
    assert load_report(store, "demo").variants[0].changes == [("find", "result", "Old.", "New.")]


def test_trend_marks_model_judge_and_scenario_changes(store):
    for day, (model, judge, prompt) in enumerate([("m1", "j1", "A"), ("m2", "j1", "A"), ("m2", "j2", "B")]):
        options = {
            "judgement": build_judgement(True, model=judge),
            "trace_fields": {"provenance": Provenance(model=model)},
        }
        store_run(store, build_trials(ScenarioSpec("a", keys={"prompt": prompt}), "p", **options), day=day)
    assert [point.changes for point in load_report(store, "demo").history.trends["main"]] == [
        [],
        [("model", "alpha: model m1 → m2")],
        [("judge", "judge j1 → j2"), ("scenario", "scenarios: 1 edited")],
    ]


def test_scenario_is_flaky_after_mixed_repeats_or_repeated_flips(store):
    for day, (flipping, fixed) in enumerate(zip("pfpf", "pffp", strict=True)):
        per_agent_trials = build_trials("by-agent", "p") + build_trials("by-agent", "f", agent="beta")
        store_run(
            store,
            build_trials("flips", flipping)
            + build_trials("fixed", fixed)
            + build_trials("mixed", "pf")
            + per_agent_trials,
            day=day,
        )
    assert load_report(store, "demo").flaky == {"flips", "mixed"}


def test_long_history_is_downsampled_and_cached(store, monkeypatch):
    for half_day in range(240):
        store_run(store, build_trials("a", "p"), day=half_day / 2)
    first = load_report(store, "demo")
    assert 90 < len(get_trend(first)) <= MAX_UNSAMPLED_RUNS + 90
    assert len(get_recent_results(first, "a")) == MAX_RECENT_RESULTS

    loaded_run_ids = []
    list_results = store.list_results

    def record_and_list_results(run_id):
        loaded_run_ids.append(run_id)
        return list_results(run_id)

    monkeypatch.setattr(store, "list_results", record_and_list_results)
    assert load_report(store, "demo").history == first.history
    assert sorted(loaded_run_ids) == ["run-239", "run-240"]


def test_cache_is_rebuilt_after_new_grading_or_corruption(store):
    old_run = store_run(store, build_trials("a", "p"))
    store_run(store, build_trials("a", "p"), day=1)
    assert get_trend(load_report(store, "demo"))[0] == ("run-1", 1, 1)
    store.save_results(
        old_run.id, [result.model_copy(update={"verdict": "fail"}) for result in store.list_results(old_run.id)]
    )
    assert get_trend(load_report(store, "demo"))[0] == ("run-1", 0, 1)
    (cached,) = (store.data_directory / "cache").rglob("*.json")
    cached.write_text("{")
    assert get_trend(load_report(store, "demo"))[0] == ("run-1", 0, 1)


def test_tool_health_has_error_counts_and_samples(store):
    steps = [make_call("search"), make_call("fetch", output="timed out", is_error=True), make_call("fetch")]
    store_run(store, build_trials("a", "pp", steps=steps))
    tools = [
        (tool.name, tool.errors.passes, tool.errors.decided, list(tool.samples))
        for tool in load_report(store, "demo").tools
    ]
    assert tools == [("fetch", 2, 4, ["timed out"]), ("search", 0, 2, [])]


def test_judge_is_calibrated_with_labels_from_earlier_runs(store):
    old_run = store_run(store, build_trials("a", "ppp", judgement=build_judgement(True)))
    store_run(
        store,
        build_trials("a", "p", judgement=build_judgement(False)) + build_trials("b", "p", judgement=Judgement()),
        day=1,
    )
    assert load_report(store, "demo").judge.calibration is None
    save_labels(store, [Label(result.trace, result.trial > 1, "file") for result in store.list_results(old_run.id)])
    judge = load_report(store, "demo").judge
    assert judge.request_count == 2
    assert judge.no_verdict_count == 1
    assert judge.disagreement.passes == 1
    assert judge.calibration.table == (2, 0, 1, 0)
