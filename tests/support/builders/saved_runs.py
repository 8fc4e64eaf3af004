"""Saves finished runs in a project's local store without running an agent."""

from collections import Counter
from dataclasses import replace

from support.builders.traces import make_call, make_case, make_trace
from trace_evals.backend import Store
from trace_evals.contract import (
    Citation,
    Fault,
    Judgement,
    Run,
    SealedTrace,
    Selection,
    Usage,
    dump_canonical_json,
    grade_trace,
    hash_bytes,
)
from trace_evals.report.data.report import load_report

START_OF_2026_MS = 1_767_225_600_000
DAY_MS = 86_400_000
UNSAFE_TEXT = (
    '=HYPERLINK("x") </Script><img src=x> ]]> <!-- \x1b[31m\x00\x9b\ufffe\u202e @octocat <!channel> & '
    "`` | \\| ![a](https://example.com/a) $x$\n# heading\n+1\n::error::boom"
)
_ANSWER_CONTAINS_DONE = {"id": "done", "type": "answer.contains", "value": "done"}


def open_store(project):
    """Open the local store of `project`."""
    return Store(project.root / ".evals")


def build_trial(outcome="pass", scenario="s1", *, text="not what was asked", steps=(), **overrides):
    """Return the specification of a trial for `save_run`.

    Args:
        outcome: `pass`, `fail`, `broken` (a provider fault, so inconclusive) or `judged` (failed by a judge).
        scenario: The scenario's id.
        text: The failing answer, the fault's message or the judge's text, depending on `outcome`.
        steps: The steps of the trace.
        **overrides: Values for `agent`, `owner`, `subject`, `skill`, `fix_area` or `usage`.
    """
    defaults = {"agent": "mine", "owner": "team", "subject": "thing", "skill": None, "fix_area": "readme-docs"}
    return {"outcome": outcome, "scenario": scenario, "text": text, "steps": steps} | defaults | overrides


def build_unsafe_trials():
    """Return two trials whose names and texts need escaping in every output format."""
    names = {"agent": "a<b>|@c", "owner": "<!here>", "subject": "@team|<i>"}
    failed_call = make_call("<b>@tool", output=UNSAFE_TEXT, is_error=True)
    return [
        build_trial("judged", "=cmd|<u>", text=UNSAFE_TEXT, steps=[failed_call], **names),
        build_trial("broken", "s2", text=UNSAFE_TEXT, **names | {"subject": "other"}),
    ]


def save_run(project, *trials, id="r1", day=0, **run_fields):
    """Save and return a run of `trials`. Trials with the same scenario and agent are repeats.

    The run starts `day` days after `START_OF_2026_MS`, and `run_fields` override its defaults.
    """
    trials = trials or [build_trial()]
    repeat_counts = Counter((trial["scenario"], trial["agent"]) for trial in trials)
    defaults = {
        "suite": "demo",
        "series": "main",
        "started_at": START_OF_2026_MS + day * DAY_MS,
        "selection": Selection(),
        "skill_labels": {},
        "wrong_subject_label": "wrong-subject",
        "repeats": max(repeat_counts.values()),
        "scenarios": list(dict.fromkeys(trial["scenario"] for trial in trials)),
        "agents": list(dict.fromkeys(trial["agent"] for trial in trials)),
    }
    run = Run(id=id, **defaults | run_fields)
    specs = {name: dump_canonical_json({"id": name, "prompt": "Do it."}) for name in run.scenarios}
    trial_numbers = Counter()
    with open_store(project) as store:
        store.save_run(run, [(hash_bytes(spec), spec) for spec in specs.values()])
        for index, trial in enumerate(trials):
            key = (trial["scenario"], trial["agent"])
            trial_numbers[key] += 1
            sealed = _build_sealed_trace(trial, id=f"{id}-{index}", run=id, trial=trial_numbers[key])
            store.save_attempt(sealed, _grade_trial(trial, sealed, hash_bytes(specs[trial["scenario"]])))
    return run


def _build_sealed_trace(spec, **identity):
    trace = make_trace(
        *spec["steps"],
        **identity,
        scenario=spec["scenario"],
        agent=spec["agent"],
        answer=spec["text"] if spec["outcome"] == "fail" else "done",
        fault=Fault(kind="provider", message=spec["text"]) if spec["outcome"] == "broken" else None,
        duration_secs=1.5,
        usage=spec.get("usage", Usage()),
    )
    return SealedTrace.from_trace(trace)


def _grade_trial(spec, sealed, scenario_hash):
    case = make_case(_ANSWER_CONTAINS_DONE, id=spec["scenario"], subject=spec["subject"], skill=spec["skill"])
    judgement = None
    if spec["outcome"] == "judged":
        text = spec["text"]
        citations = [Citation(claim=text, quote=text, step="answer")]
        judgement = Judgement(
            passed=False, reason=text, suggestion=text, fix_area=spec["fix_area"], citations=citations
        )
    return grade_trace(sealed, replace(case, owner=spec["owner"], hash=scenario_hash), judgement)


def build_report(project, *trials, **run_fields):
    """Save a run as `save_run` does, and return its report."""
    run = save_run(project, *trials, **run_fields)
    with open_store(project) as store:
        return load_report(store, None, run=run.id)
