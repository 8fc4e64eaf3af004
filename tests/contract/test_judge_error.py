"""Agreement statistics and bias corrections, compared with published values."""

import csv

import pytest
from pytest import approx
from support.requirements import require_reference_data

from trace_evals.contract.judge_error import Table, compute_ppi_weight, ppi, rogan_gladen


def load_devai_labels(agent):
    """Return the (human label, judge verdict, task number) of each of `agent`'s items in the DevAI data set."""
    with require_reference_data("labels/devai_human_vs_judge.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["agent"] == agent]
    return [(row["human"] == "1", row["judge"] == "1", int(row["task"])) for row in rows]


def build_table(rows):
    return Table.from_pairs((human, judge) for human, judge, _ in rows)


def test_kappa_matches_textbook_value():
    table = Table(20, 5, 10, 15)
    assert table.kappa == approx((0.4, 0.151, 0.649), abs=5e-4)
    assert (table.agreement.value, table.sensitivity.value, table.specificity.value) == (0.7, 0.8, 0.6)


def test_judge_that_always_passes_has_high_agreement_but_zero_kappa():
    table = Table(90, 0, 10, 0)
    assert (table.agreement.value, table.kappa.value) == (0.9, 0)
    assert rogan_gladen(1, 100, table) is None


@pytest.mark.parametrize("table", [Table(0, 0, 0, 0), Table(7, 0, 0, 0), Table(0, 0, 0, 7)])
def test_kappa_is_undefined_without_both_labels(table):
    assert table.kappa is None
    assert not table.is_better_than_chance


def test_perfect_agreement_on_small_sample_has_wide_interval():
    kappa = Table(2, 0, 0, 2).kappa
    assert kappa.value == 1
    assert kappa.low < 0.2


def test_rogan_gladen_matches_published_example():
    assert rogan_gladen(0.4, 1000, Table(180, 20, 60, 140)) == approx((0.1667, 0.0564, 0.2627), abs=5e-5)


@pytest.mark.parametrize(("agent", "kappa"), [("MetaGPT", 0.7751), ("GPT-Pilot", 0.7301), ("OpenHands", 0.7995)])
def test_kappa_matches_reference_value_on_devai(agent, kappa):
    assert build_table(load_devai_labels(agent)).kappa.value == approx(kappa, abs=5e-5)


def test_rogan_gladen_matches_reference_value_on_devai():
    rows = load_devai_labels("MetaGPT")
    judged_rate = sum(judge for _, judge, _ in rows) / len(rows)
    other_agent_table = build_table(load_devai_labels("OpenHands"))
    assert rogan_gladen(judged_rate, len(rows), other_agent_table) == approx((0.180, 0.110, 0.248), abs=5e-4)


def test_ppi_matches_reference_value_on_devai():
    rows = load_devai_labels("OpenHands")
    table = build_table((human, judge, task) for human, judge, task in rows if task <= 15)
    unlabelled = [judge for _, judge, task in rows if task > 15]
    assert compute_ppi_weight(table, unlabelled) == approx(0.649916, abs=1e-6)
    assert ppi(table, unlabelled) == approx((0.493684, 0.422341, 0.565028), abs=1e-6)
