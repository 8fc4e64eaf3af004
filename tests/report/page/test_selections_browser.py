"""The pages of owners, tools and variants in Chromium. Expected figures come from the commands' JSON."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import locate_rows, open_tab
from support.project import Project
from support.weather_project import CLEAR_DESCRIPTION, VAGUE_DESCRIPTION, run_weather_suite, write_weather_suite

from trace_evals.tools import api


class WeatherHistory:
    """A failing run with a variant, a filtered run before the fix, and a filtered and a full run after it."""

    def __init__(self, root):
        self.project = Project(root)
        write_weather_suite(self.project)
        self.failing_run = run_weather_suite(self.project, variants=["clearer"])
        self.filtered_failing_run = run_weather_suite(self.project, subjects=["forecast"], repeats=1)
        write_weather_suite(self.project, CLEAR_DESCRIPTION)
        self.filtered_fixed_run = run_weather_suite(self.project, subjects=["forecast"])
        self.fixed_run = run_weather_suite(self.project, repeats=1)

    def write_page(self, run_id):
        path = self.project.root / f"{run_id}.html"
        api.report(run_id, root=self.project.root, out=str(path))
        return path

    def load_json(self, *arguments):
        return self.project.run_cli(*arguments, "--json").json


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return WeatherHistory(tmp_path_factory.mktemp("weather") / "project")


@pytest.fixture(scope="module")
def failing_trials(history):
    return history.load_json("show", history.failing_run)["trials"]


def format_counts(trials, **fields):
    selected = [trial for trial in trials if all(trial.get(name) == value for name, value in fields.items())]
    return f"{sum(trial['verdict'] == 'pass' for trial in selected)}/{len(selected)} "


def format_change(comparison):
    return re.compile(rf"{re.escape(f'{comparison["difference"] * 100:+.1f}')} points . {comparison['verdict']}")


def test_every_view_follows_the_owner_and_agent(open_page, history, failing_trials):
    page = open_page(history.write_page(history.failing_run), "owner=climate")
    rate = page.locator("#summary .rate-details")
    expect(rate).to_contain_text(format_counts(failing_trials, owner="climate", variant=None))
    expect(rate).to_be_in_viewport()
    expect(page.locator(".fix-group")).to_contain_text(["unit"])
    page.get_by_label("Owner").select_option("maps")
    expect(rate).to_contain_text(format_counts(failing_trials, owner="maps", variant=None))
    expect(page.locator(".fix-group")).to_have_count(0)
    page.get_by_label("Agent", exact=True).select_option("beta")
    counts = format_counts(failing_trials, owner="maps", agent="beta")
    expect(rate).to_contain_text(counts)
    expect(page.locator(".subject .rate")).to_contain_text([counts])
    open_tab(page, "Trends")
    expect(locate_rows(page, "trends")).to_have_text([re.compile(f"beta.*{counts}")])
    open_tab(page, "Tools")
    expect(locate_rows(page, "tools")).to_contain_text(["geocode", "never called", "never called"])
    expect(locate_rows(page, "tools").first.locator(".number")).to_contain_text(["6", "6"])
    open_tab(page, "Compare")
    expect(page.locator(".comparison .rate-details").last).to_contain_text(counts)


def test_count_links_to_a_list_of_that_size_and_the_link_is_stable(open_page, history):
    page = open_page(history.write_page(history.failing_run), "agent=alpha&verdict=pass&q=geocode")
    page.get_by_role("link", name="6 failures in 3 scenarios").click()
    expect(locate_rows(page, "trials")).to_have_count(6)
    fragment = page.url.partition("#")[2]
    expect(locate_rows(open_page(history.write_page(history.filtered_failing_run), fragment), "trials")).to_have_count(
        3
    )
    fixed_page = open_page(history.write_page(history.fixed_run), fragment)
    expect(fixed_page.locator("#match-count")).to_contain_text("a cause that no trial has")


def test_variant_has_its_text_and_comparison_and_is_in_no_other_count(open_page, history, failing_trials):
    run_id = history.failing_run
    page = open_page(history.write_page(run_id))
    expect(page.locator("#summary .rate-details")).to_contain_text(format_counts(failing_trials, variant=None))
    page.locator(".subject summary").first.click(position={"x": 10, "y": 10})
    expect(page.locator(".scenario-list .status-list .caption")).to_have_text(["0 of 4"] * 3)
    expect(page.locator("#fixes")).not_to_contain_text("Only with")
    page.get_by_label("Agent", exact=True).select_option("alpha@clearer")
    expected = history.load_json("compare", f"{run_id}:alpha", f"{run_id}:alpha@clearer")
    expect(page.locator(".change .metric-value")).to_have_text(format_change(expected))
    open_tab(page, "Compare")
    expect(page.locator(".text-change del, .text-change ins")).to_have_text([VAGUE_DESCRIPTION, CLEAR_DESCRIPTION])


def test_selection_is_compared_with_its_previous_results_or_a_chosen_run(open_page, history):
    page = open_page(history.write_page(history.filtered_fixed_run), "owner=climate")
    for run_id, picked_run in [(history.filtered_failing_run, ""), (history.failing_run, history.failing_run)]:
        expected = history.load_json("compare", run_id, history.filtered_fixed_run, "--subject", "forecast")
        assert expected["verdict"] == "better"
        open_tab(page, "Compare")
        page.get_by_label("Compare with").select_option(picked_run)
        counts = [f"{expected[side]['passes']}/{expected[side]['decided']} " for side in "ab"]
        expect(page.locator(".comparison").first.locator(".rate-details")).to_contain_text(counts)
        open_tab(page, "Overview")
        expect(page.locator(".change .metric-value")).to_have_text(format_change(expected))


def test_tool_page_has_causes_parameters_definition_changes_and_trend(open_page, history):
    page = open_page(history.write_page(history.failing_run), "view=tools")
    page.locator("#view").get_by_role("link", name="forecast", exact=True).click()
    expect(page.locator(".fix-group")).to_contain_text(["12 failures in 3 scenarios"])
    expect(locate_rows(page, "parameters").locator(".number")).to_have_text(["0", "12"])
    expect(page.locator("#definition")).to_contain_text(re.compile(r"about \d+ tokens"))
    page.get_by_label("Tool").select_option("tides")
    expect(page.locator("#view")).to_contain_text("No trial tested or called this tool.")

    page = open_page(history.write_page(history.fixed_run), "view=tools&tool=forecast&agent=alpha")
    expect(page.locator("#definition :is(del, ins)")).to_have_text([VAGUE_DESCRIPTION, CLEAR_DESCRIPTION])
    points = page.locator(".chart .point")
    expect(points).to_contain_text(["0/6", "0/3", "6/6", "3/3"])
    positions = [float(point.get_attribute("x")) for point in points.all()]
    assert positions[1] - positions[0] > 100


def test_side_by_side_marks_the_differing_input_and_result(open_page, history):
    page = open_page(history.write_page(history.failing_run), "trial=forecast-lyon*alpha*1")
    expect(page.locator(".step.failing")).to_be_focused()
    expect(page.locator(".step.failing .tool-name")).to_have_text("weather/forecast")
    page.get_by_label("Side by side").select_option(label="alpha@clearer #1: pass")
    row = page.locator(".aligned-row:has(.tool-name)")
    expect(row.locator(".difference")).to_have_text(["≠ input", "≠ result"] * 2)
    expect(row.locator("h4:has-text('Input') + pre ins")).to_have_text(['"unit": "C"', '"unit": "celsius"'])
