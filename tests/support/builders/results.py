"""Builders for the large numbers of trial results that the statistical tests need.

Verdicts are written as letters: p(ass), f(ail), w(rong subject) and i(nconclusive).
"""

from trace_evals.contract import Judgement, Run, Selection, with_judgement

from .traces import grade_with_checks, make_trace

_VERDICT_BY_LETTER = {"p": "pass", "f": "fail", "w": "wrong-subject", "i": "inconclusive"}
_TEMPLATE_RESULT = grade_with_checks(make_trace(answer="done"), {"type": "answer.contains", "value": "done"})


def make_result(scenario, letter="p", trial=1, agent="a", **fields):
    """Return a result whose verdict is `letter`. `fields` override those of the `TrialResult`."""
    defaults = {
        "scenario": scenario,
        "trial": trial,
        "agent": agent,
        "trace": f"{scenario}-{agent}-{trial}",
        "verdict": _VERDICT_BY_LETTER[letter],
        "settled": letter != "p",
    }
    return _TEMPLATE_RESULT.model_copy(update=defaults | fields)


def make_results(verdicts, **fields):
    """Return one result for each letter in `verdicts`.

    Args:
        verdicts: Each scenario's letters, one per trial: a mapping by scenario ID, or a sequence for s0, s1, ...
        **fields: Passed to `make_result`.
    """
    if not isinstance(verdicts, dict):
        verdicts = {f"s{index}": letters for index, letters in enumerate(verdicts)}
    return [
        make_result(scenario, letter, trial, **fields)
        for scenario, letters in verdicts.items()
        for trial, letter in enumerate(letters, 1)
    ]


def sample_results(rates, repeats, rng, **fields):
    """Simulate `repeats` trials of each scenario, with the pass rates in `rates` and the random generator `rng`."""
    verdicts = {
        scenario: ["p" if rng.random() < rate else "f" for _ in range(repeats)] for scenario, rate in rates.items()
    }
    return make_results(verdicts, **fields)


def add_judgement(result, passed, version="v1", **fields):
    """Return `result` with a judgement. `fields` are additional fields of the `Judgement`."""
    return with_judgement(result, Judgement(passed=passed, version=version, **fields))


def make_run(results, **fields):
    """Return a run with the agents, scenarios and repeat count of `results`."""
    defaults = {
        "id": "r",
        "suite": "demo",
        "series": "main",
        "started_at": 0,
        "agents": list(dict.fromkeys(result.agent for result in results)),
        "scenarios": list(dict.fromkeys(result.scenario for result in results)),
        "repeats": max(result.trial for result in results),
        "selection": Selection(),
        "skill_labels": {},
        "wrong_subject_label": "wrong-subject",
    }
    return Run(**defaults | fields)
