"""The page's behavior in Chromium."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import locate_rows, open_tab, wait_for_render
from support.builders.history import (
    ScenarioSpec,
    build_judgement,
    build_trials,
    store_run,
    store_showcase,
    store_tau_bench,
)
from support.builders.traces import make_call
from support.requirements import require_reference_data

from trace_evals.backend import Store
from trace_evals.backend.storage.labels import save_labels
from trace_evals.contract import Judgement, Prompt, Turn
from trace_evals.contract.analysis.agreement import Label
from trace_evals.contract.spec.profile import FixArea
from trace_evals.report.data.report import load_report
from trace_evals.report.page.render import render_page

TABS = ("Overview", "Scenarios", "Trials", "Trends", "Compare", "Tools", "Cost and judge")
MARKUP = '</Script><!-- chunks --><img src=x onerror="alert(1)"><b id=injected>\x1b[31m\u202e'
ESCAPED_MARKUP = MARKUP.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")


def write_page(store, include_traces=True):
    path = store.data_directory / f"page-{include_traces}.html"
    path.write_text(render_page(load_report(store, None), store, include_traces=include_traces), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def showcase_path(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("showcase_path")) as store:
        store_showcase(store, days=12)
        return write_page(store)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "evals") as store:
        yield store


def test_filters_apply_to_every_list_and_persist_in_the_url(open_page, showcase_path):
    page = open_page(showcase_path)
    fix_titles = page.locator(".fix-group:visible h3")
    expect(fix_titles.first).to_have_text("geo/places-search")
    page.get_by_label("Owner").select_option("commerce")
    expect(fix_titles).to_have_text(["commerce/price-tracker"])
    expect(page.locator(".subject .name b")).to_have_text(["commerce/price-tracker", "commerce/stock-check"])
    page.locator(".subject summary .rate").first.click()
    expect(page.locator(".scenario-list .row")).to_have_count(2)

    open_tab(page, "Trials")
    page.get_by_label("Agent", exact=True).select_option("beta")
    page.get_by_label("Verdict").select_option("pass")
    page.get_by_label("Search").fill("KETTLE stock-check-use")
    expect(page.locator("#match-count")).to_have_text("4 of 16 trials · Clear")
    page.reload()
    expect(page.locator("#view tbody tr")).to_have_count(4)
    expect(page.get_by_label("Search")).to_have_value("KETTLE stock-check-use")
    page.get_by_label("Fix area").select_option("input-schema")
    expect(page.locator("#view")).to_have_text("No trial matches these filters.")
    page.get_by_role("link", name="Clear").click()
    expect(page.locator("#view tbody tr")).to_have_count(96)


def test_trends_switch_range_and_measure_and_mark_model_changes(open_page, showcase_path):
    page = open_page(showcase_path)
    open_tab(page, "Trends")
    expect(page.locator(".chart .point")).to_have_count(24)
    expect(page.locator(".change-marker title")).to_have_text("alpha: model alpha-1 → alpha-2")
    page.get_by_role("link", name="7 days").click()
    expect(page.locator(".chart .point")).to_have_count(16)
    expect(page.locator(".change-marker")).to_have_count(0)
    page.get_by_role("link", name="Works").click()
    expect(page.locator("#view .rate").first).to_have_text(re.compile(r"\d+% \d+/24 · 95% CI"))


def test_series_select_switches_the_trend(open_page, store):
    store_run(store, build_trials("a", "ppp"))
    store_run(store, build_trials("a", "pff"), day=1, series="branch")
    page = open_page(write_page(store), "view=trends")
    expect(page.locator("#view .rate")).to_contain_text("1/3")
    page.get_by_label("Series").select_option("main")
    expect(page.locator("#view .rate")).to_contain_text("3/3")


def test_quote_links_to_its_step_and_shortcuts_navigate(open_page, showcase_path):
    page = open_page(showcase_path)
    page.wait_for_selector("body[data-rendered-hash]")
    page.get_by_role("link", name="See it in the trial").first.click()
    step = page.locator(".step.cited:has(mark)")
    expect(step).to_be_focused()
    expect(step.locator("mark")).to_have_text("radius must be in metres, got 2")
    expect(step.locator(".annotation")).to_have_text("Judge: The agent gave the radius in kilometres.")
    first_header = page.locator(".pane-header").inner_text()
    page.keyboard.press("j")
    expect(page.locator(".pane-header")).not_to_have_text(first_header, use_inner_text=True)
    page.keyboard.press("k")
    expect(page.locator(".pane-header")).to_have_text(first_header, use_inner_text=True)
    page.keyboard.press("Escape")
    expect(page.locator("#fixes")).to_be_visible()
    page.keyboard.press("/")
    expect(page.get_by_label("Search")).to_be_focused()


def test_failed_check_links_to_its_step_and_calls_are_aligned(open_page, store):
    scenario = ScenarioSpec("a", keys={"checks": [{"id": "no-deleting", "type": "tool.forbidden", "name": "delete"}]})
    passing_steps = [make_call("search"), make_call("fetch")]
    failing_steps = [make_call("search"), make_call("delete"), make_call("fetch")]
    store_run(
        store,
        build_trials(scenario, "p", steps=passing_steps)
        + build_trials(scenario, "p", steps=failing_steps, agent="beta"),
    )
    page = open_page(write_page(store), "view=scenarios")
    page.get_by_role("link", name="beta #1: fail").click()
    expect(page.locator(".step.cited .tool-name")).to_have_text("srv/delete")
    page.get_by_role("button", name="Go to step").click()
    expect(page.locator(".step.cited")).to_be_focused()
    expect(page.locator(".step.cited .annotation")).to_contain_text("no-deleting")
    page.get_by_label("Side by side").select_option(label="alpha #1: pass")
    expect(page.locator(".step-body:has(.divergence) .tool-name")).to_have_text(["srv/delete"])
    expect(page.locator(".aligned-row:has(.tool-name)").last.locator(".tool-name")).to_have_text(["srv/fetch"] * 2)
    page.get_by_label("Side by side").focus()
    page.keyboard.press("j")
    expect(page.locator(".pane-header")).to_contain_text(["alpha #1"])
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="alpha #1: pass")).to_be_focused()


def test_list_pagination_and_scroll_position_are_restored_after_a_trial(open_page, store):
    store_run(store, build_trials("a", "p" * 130))
    page = open_page(write_page(store), "view=trials")
    page.get_by_role("button", name="Show more (30 left)").click()
    page.locator("#view tbody a").last.click()
    page.get_by_role("button", name="Back").click()
    expect(page.locator("#view tbody tr").nth(129)).to_be_in_viewport()


def test_improvement_is_labeled_better_with_side_by_side_examples(open_page, store):
    for day, outcomes in enumerate(["pp" + "f" * 8, "p" * 9 + "f"]):
        store_run(store, build_trials("a", outcomes) + build_trials("b", outcomes), day=day)
    page = open_page(write_page(store))
    expect(page.locator(".change .metric-value")).to_contain_text("+70.0 points ▲ better")
    open_tab(page, "Compare")
    expect(page.locator(".comparison .rate-details")).to_contain_text(["4/20", "18/20"])
    page.get_by_role("link", name="Side by side").first.click()
    expect(page.locator(".pane-header h2")).to_have_text(["✕ fail a", "✓ pass a"])
    expect(page.locator(".pane-header").first).to_contain_text("in run run-1")
    expect(page.locator(".step.answer .prose")).to_have_text(["no", "done"])


def test_markup_and_control_characters_are_escaped_in_every_view(open_page, store):
    scenario = ScenarioSpec(MARKUP, MARKUP, {"title": MARKUP, "prompt": MARKUP, "expected": MARKUP})
    steps = [
        Prompt(kind="prompt", id="p", text=MARKUP),
        Turn(kind="turn", id="t", text=MARKUP, thinking=MARKUP),
        make_call(MARKUP, {MARKUP: MARKUP}, MARKUP, id=MARKUP, is_error=True),
    ]
    failing_judgement = build_judgement(
        False, (MARKUP, MARKUP, MARKUP), reason=MARKUP, suggestion=MARKUP, fix_area=MARKUP, model=MARKUP
    )
    for day, judgement in enumerate([build_judgement(True), failing_judgement]):
        trials = build_trials(scenario, "p", steps=steps, judgement=judgement, agent=MARKUP)
        store_run(store, trials, day=day, suite=MARKUP, series=MARKUP)
    page = open_page(write_page(store))
    for tab in (*TABS, "Overview"):
        open_tab(page, tab)
        text = page.locator("main").inner_text()
        assert ESCAPED_MARKUP in text, tab
        assert not re.search("[\x1b\u202e]", text), tab
        assert page.locator("img, #injected").count() == 0, tab
    page.get_by_role("link", name="See it in the trial").click()
    expect(page.locator(".step mark")).to_have_text(ESCAPED_MARKUP)
    assert page.locator("img, #injected").count() == 0


def test_large_output_is_truncated_around_its_quote_and_numbers_are_exact(open_page, store):
    steps = [
        make_call("fetch", {"id": 9007199254740993, "q": 'a,{"b'}, "x" * 2_000_000 + " the needle " + "y" * 999, id="c")
    ]
    store_run(
        store, build_trials("a", "p", steps=steps, judgement=build_judgement(False, ("c", "the needle", "Missed.")))
    )
    page = open_page(write_page(store), "trial=a*alpha*1")
    expect(page.locator(".step mark")).to_have_text("the needle")
    expect(page.locator(".truncation-notice").first).to_have_text(
        "1,995,801 characters omitted. Full trace: evals show run-1 --scenario a --full"
    )
    assert page.locator("pre").first.inner_text() == '{\n  "id": 9007199254740993,\n  "q": "a,{\\"b"\n}'
    published_page = open_page(write_page(store, include_traces=False), "trial=a*alpha*1")
    expect(published_page.locator(".trace")).to_contain_text("contains no traces")
    expect(published_page.locator("body")).not_to_contain_text("the needle")


def test_judge_errors_and_calibration_are_displayed(open_page, store):
    judge_error_trials = build_trials("b", "ppp", judgement=Judgement(reason="the quota ran out"))
    run = store_run(store, build_trials("a", "p", judgement=build_judgement(True)) + judge_error_trials)
    save_labels(store, [Label(store.list_results(run.id)[0].trace, True, "file")])
    page = open_page(write_page(store))
    expect(page.locator(".metric .caption").first).to_have_text("1/1 · 95% CI 21% to 100% 3 inconclusive")
    open_tab(page, "Cost and judge")
    expect(page.locator("#judge")).to_contain_text("1 of 4 3 judge errors")
    expect(page.locator(".calibration td.number")).to_have_text(["1", "0", "0", "0"])


def test_rehearsal_notice_appears_in_every_view(open_page, store):
    store_run(store, build_trials("a", "pf"), rehearsal=True)
    page = open_page(write_page(store))
    assert "rehearsal" in page.title()
    for tab in TABS:
        open_tab(page, tab)
        assert "REHEARSAL" in page.locator("main").inner_text(), tab


def test_empty_run_and_stale_link_show_empty_states(open_page, store):
    store_run(store, [], agents=["alpha"], scenarios=["a"])
    page = open_page(write_page(store), "view=constructor&trial=gone&days=x")
    expect(page.locator("#view")).to_contain_text("This run has no such trial.")
    for tab in TABS:
        open_tab(page, tab)
        assert page.locator(".empty:visible").count(), tab


def test_narrow_viewport_has_no_horizontal_overflow_and_theme_toggles(open_page, showcase_path):
    page = open_page(showcase_path, viewport={"width": 360, "height": 700}, color_scheme="dark")
    for tab in (*TABS, "Trials"):
        open_tab(page, tab)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, tab
    page.locator("#view tbody a").first.click()
    page.wait_for_selector(".step")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("header")).to_have_css("background-color", "rgb(24, 28, 35)")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("header")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_rates_and_fixes_are_visible_without_javascript(open_page, showcase_path):
    text = open_page(showcase_path, java_script_enabled=False).locator("main").inner_text()
    assert "95% CI" in text
    assert "Rename radius to radiusMetres" in text


def test_tau_bench_rates_match_published_values(open_page, store):
    store_tau_bench(store, require_reference_data("labels/tau_airline_gpt4o_messages.jsonl.gz"))
    page = open_page(write_page(store))
    expect(page.locator(".metric .caption").first).to_have_text("84/200 · 95% CI 29% to 56%")
    open_tab(page, "Cost and judge")
    expect(locate_rows(page, "repeats").locator(".number")).to_have_text(["27%", "22%", "20%"])
    open_tab(page, "Tools")
    page.locator(".samples a").first.click()
    expect(page.locator(".step.has-error").first).to_contain_text("Error:")


@pytest.mark.parametrize(
    "outcomes, status, label", [("pp", "pass", "met"), ("ff", "fail", "missed"), ("pi", "warn", "not shown")]
)
def test_threshold_badge_reflects_the_threshold_status(open_page, store, outcomes, status, label):
    store_run(store, build_trials("a", outcomes), thresholds={"default": 80})
    page = open_page(write_page(store))
    expect(locate_rows(page, "agents").locator(f"td:first-child .{status}")).to_have_text(f"threshold 80% {label}")


def test_injected_faults_are_named_in_lists_and_recovery(open_page, store):
    injected = build_trials("a", "pf", result_fields={"injected": ["timeout"]})
    store_run(store, injected + build_trials("b", "p", result_fields={"injected": []}))
    page = open_page(write_page(store), "view=tools")
    expect(locate_rows(page, "faults")).to_contain_text(["timeout50%", "1 trial made no call that triggers a fault"])
    open_tab(page, "Trials")
    expect(locate_rows(page, "trials").first).to_contain_text("after an injected timeout")


def test_counts_ignore_the_verdict_filter_and_inconclusive_trials_are_not_a_pass(open_page, store):
    store_run(store, build_trials("a", "ppppff") + build_trials(ScenarioSpec("b", "acme/half"), "ppii"))
    page = open_page(write_page(store), "view=scenarios&verdict=fail")
    expect(page.locator(".status-list .caption")).to_have_text(["4 of 6"])
    open_tab(page, "Overview")
    page.locator(".subject summary .rate").first.click()
    expect(page.locator(".status-list .caption")).to_have_text(["4 of 6"])
    subject = page.locator(".subject", has_text="acme/half")
    expect(subject.locator(".badge.warn")).to_have_text("2 inconclusive")
    expect(subject.locator(".run-history")).to_have_text("?")


def test_team_that_failures_are_charged_to_can_be_selected(open_page, store):
    charged_trials = build_trials("a", "p", judgement=build_judgement(False, fix_area="search"))
    other_trials = build_trials(ScenarioSpec("b", "acme/other"), "f")
    store_run(store, charged_trials + other_trials, fix_areas=[FixArea(id="search", owner="platform")])
    page = open_page(write_page(store))
    page.get_by_label("Owner").select_option("platform")
    expect(page.locator(".fix-group h3")).to_have_text(["acme/maps"])
    expect(page.locator("#summary .rate-details")).to_contain_text("0/1")


def test_trial_has_images_logs_copy_and_expand_and_lists_search_and_sort(open_page, store):
    pixel = "R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
    images = [{"mime_type": "image/gif", "data": pixel}, {"mime_type": "image/svg+xml", "data": pixel}]
    steps = [make_call("render", {"page": 7}, "a lighthouse", images=images)]
    trace_fields = {"server_stderr": {"srv": "deprecated option"}}
    store_run(store, build_trials("a", "p") + build_trials("b", "p", steps=steps, trace_fields=trace_fields))
    page = open_page(write_page(store), "view=trials", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Calls").click()
    expect(locate_rows(page, "trials").get_by_role("link")).to_have_text(["b", "a"])
    page.get_by_label("Search").fill("LIGHTHOUSE")
    expect(locate_rows(page, "trials").get_by_role("link")).to_have_text(["b"])
    locate_rows(page, "trials").get_by_role("link").click()
    wait_for_render(page)
    expect(page.locator(".trial-list [aria-current]")).to_be_visible()
    page.keyboard.press("e")
    expect(page.locator(".log pre")).to_be_visible()
    expect(page.locator(".log pre")).to_have_text("deprecated option")
    expect(page.locator(".step img")).to_have_js_property("naturalWidth", 1)
    page.get_by_role("button", name="Copy result").click()
    expect(page.get_by_role("button", name="Copy result")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "a lighthouse"


def test_span_of_the_answer_that_failed_a_check_is_marked(open_page, store):
    checks = [{"type": "not", "check": {"type": "answer.regex", "value": "sorry"}}]
    trace_fields = {"answer": "🙂 I am sorry about that."}
    store_run(store, build_trials(ScenarioSpec("a", keys={"checks": checks}), "p", trace_fields=trace_fields))
    expect(open_page(write_page(store), "trial=a*alpha*1").locator(".step.failing mark")).to_have_text("sorry")
