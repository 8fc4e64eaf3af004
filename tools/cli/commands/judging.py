"""`evals judge`, `evals label` and `evals calibrate`."""

from itertools import count
from typing import Annotated

from typer import Argument, Option

from ... import api
from ...terminal import print_json, print_stderr, print_stdout, print_text
from ..options import AsJson, Judges, Root, RunName
lazy from ....contract import Run, TrialResult
lazy from ....contract.formatting import format_count
lazy from ....report.formats.json import serialize_run
lazy from ..label_prompt import prompt_for_labels
lazy from ..output.calibration import format_calibration
lazy from ..output.judge import iter_judge_hints
lazy from ..output.progress import format_trial_line
lazy from ..output.summary import format_summary


def judge_run(
    run: RunName = "latest",
    judges: Judges = None,
    force: Annotated[
        bool, Option("--force", description="Also judge trials that this judge version has already judged.")
    ] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Have a model judge a run's stored traces. Starts no agent."""
    trial_numbers = count(1)

    def print_trial(result: TrialResult, judged_run: Run, trial_count: int) -> None:
        print_stderr(format_trial_line(result, judged_run, next(trial_numbers), trial_count))

    outcome = api.judge(run, judges=judges or (), force=force, root=root, on_event=print_stderr, on_trial=print_trial)
    footer = f"Judge version {outcome.version}: asked about {format_count(outcome.asked, 'trial')}"
    if outcome.reused:
        footer += f", and reused {format_count(outcome.reused, 'earlier judgement')} (--force asks again)"
    if outcome.kept:
        footer += f". The judge was unavailable for {format_count(outcome.kept, 'trial')}, so earlier verdicts are kept"
    print_text(f"\n{format_summary(outcome.summary)}\n{footer}.", use_stderr=as_json)
    for hint in iter_judge_hints(outcome.summary, outcome.stopped_judges):
        print_stderr(hint)
    if as_json:
        counts = {"asked": outcome.asked, "reused": outcome.reused, "kept": outcome.kept}
        print_json(serialize_run(outcome.summary) | counts)
    return outcome.exit_code


def label_trials(
    run: Annotated[str, Argument(metavar="RUN", description="The id of a judged run, or latest.")] = "latest",
    suite: Annotated[str | None, Option(metavar="NAME", description="Use this suite's latest run.")] = None,
    limit: Annotated[int, Option(metavar="N", ge=1, description="The maximum number of trials to show.")] = 30,
    random: Annotated[
        bool, Option("--random", description="Sample trials at random, for an unbiased correction.")
    ] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Label judged trials as pass or fail, without seeing the judge's verdicts."""
    with api.open_label_session(
        run, suite=suite, limit=limit, random=random, root=root, on_event=print_stderr
    ) as session:
        prompt_for_labels(session, use_stderr=as_json)
    if as_json:
        labels = [{"trace_id": label.trace, "human": label.passed, "note": label.note} for label in session.labels]
        print_json({"run": session.run.id, "labels": labels})
    else:
        saved = format_count(len(session.labels), "label")
        print_stdout(f"\nSaved {saved}. 'evals calibrate' compares them with the judge.")
    return 0


def calibrate_judge(
    labels: Annotated[
        str | None, Option(metavar="FILE", description="A CSV or JSON Lines file to use instead of the stored labels.")
    ] = None,
    min_kappa: Annotated[
        float | None, Option(metavar="K", description="Exit 1 if the newest judge version's kappa is below K.")
    ] = None,
    suite: Annotated[
        str | None, Option(metavar="NAME", description="The suite. Default: that of the latest judged run.")
    ] = None,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", description="The run whose pass rates to correct.")
    ] = None,
    random: Annotated[bool, Option("--random", description="The labelled trials are a random sample.")] = False,
    root: Root = None,
    as_json: AsJson = False,
) -> int:
    """Measure the judge against human labels, and correct pass rates for its errors."""
    result = api.calibrate_judge(
        labels, suite=suite, run=run, random=random, min_kappa=min_kappa, root=root, on_event=print_stderr
    )
    print_text(format_calibration(result), use_stderr=as_json)
    if as_json:
        print_json(result.to_document())
    return result.exit_code
