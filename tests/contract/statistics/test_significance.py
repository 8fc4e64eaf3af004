"""Hypothesis tests, compared with exact and published values."""

from fractions import Fraction

from pytest import approx

from trace_evals.contract import Tally
from trace_evals.contract.statistics.significance import (
    apply_holm_correction,
    compute_rate_difference,
    run_fisher_test,
    run_sign_flip_test,
)


def test_sign_flip_p_value_is_exact():
    assert run_sign_flip_test([Fraction(numerator, 5) for numerator in (2, 1, 1, 3, 0, -1, 2, 1)]) == 0.078125


def test_fisher_p_values_match_textbook_values():
    assert run_fisher_test([(Tally(1, 10), Tally(11, 14))]) == approx(0.002759, abs=1e-6)
    assert run_fisher_test([(Tally(3, 4), Tally(1, 4))]) == approx(0.485714, abs=1e-6)


def test_holm_correction_matches_textbook_values():
    assert apply_holm_correction([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])


def test_normal_approximation_is_close_to_exact_value_for_large_suite():
    improved = [(Tally(0, 1), Tally(1, 1))] * 1045
    regressed = [(Tally(1, 1), Tally(0, 1))] * 955
    pairs = improved + regressed
    assert run_sign_flip_test([compute_rate_difference(pair) for pair in pairs]) == approx(0.04655, abs=1e-4)
    assert run_fisher_test(pairs) == approx(0.04655, abs=1e-4)
