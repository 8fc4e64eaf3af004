"""Error rates of the tools in a run, and the reliability and cost of its judge."""

from collections import Counter
from dataclasses import dataclass

from ...backend.storage import Store
from ...backend.storage.labels import load_labelled_results, load_labels
from ...contract import Rate, RunSummary, Tally, TrialResult, Usage, sum_usage
from ...contract.analysis.agreement import Calibration, calibrate_results
from ...contract.results.diagnosis_text import get_diagnosis
from ...contract.results.scores import has_judge_disagreement

MAX_SAMPLE_ERRORS = 3


@dataclass(frozen=True, slots=True)
class ToolHealth:
    """The errors of one tool in a run."""

    name: str
    errors: Rate
    """The error rate: its `passes` are failed calls. Calls are clustered by scenario, as repeated trials are."""
    trials: int
    """The number of trials that called the tool."""
    samples: dict[str, TrialResult]
    """Distinct error messages, each with a trial in which it occurred."""
    parameter_errors: dict[str, int]
    """The number of trials that failed because of an invalid value of each parameter, descending."""


@dataclass(frozen=True, slots=True)
class JudgeHealth:
    """The behavior of the judge in a run."""

    models: list[str]
    request_count: int
    """The number of trials that have a judgement, with or without a verdict."""
    no_verdict_count: int
    vote_errors: list[tuple[str, int]]
    """Each error that invalidated a vote, with its number of votes, most frequent first."""
    split_vote_count: int
    """The number of trials on which the models disagreed."""
    disagreement: Rate
    """Its `passes` are the trials on which the judge and the gating checks disagree."""
    usage: Usage
    calibration: Calibration | None
    """None until trials that were judged by this version of the judge have labels."""


def compute_tool_health(trials: list[TrialResult]) -> list[ToolHealth]:
    """Return the health of each tool that `trials` called, sorted by number of errors, descending."""
    trials_by_tool: dict[str, list[TrialResult]] = {}
    for trial in trials:
        for name, tally in trial.tools.items():
            if tally.calls:
                trials_by_tool.setdefault(name, []).append(trial)
    tools = [_summarize_tool(name, tool_trials) for name, tool_trials in trials_by_tool.items()]
    return sorted(tools, key=lambda tool: (-tool.errors.passes, -tool.errors.decided, tool.name))


def _summarize_tool(name: str, trials: list[TrialResult]) -> ToolHealth:
    counts_by_scenario: dict[str, tuple[int, int]] = {}
    samples: dict[str, TrialResult] = {}
    for trial in trials:
        tally = trial.tools[name]
        error_count, call_count = counts_by_scenario.get(trial.scenario, (0, 0))
        counts_by_scenario[trial.scenario] = (error_count + tally.errors, call_count + tally.calls)
        if tally.sample_error and len(samples) < MAX_SAMPLE_ERRORS:
            samples.setdefault(tally.sample_error, trial)
    error_rate = Rate([Tally(*counts) for counts in counts_by_scenario.values()], 0)
    diagnoses = filter(None, map(get_diagnosis, trials))
    parameters = Counter(
        diagnosis.parameter for diagnosis in diagnoses if diagnosis.parameter and diagnosis.tool == name
    )
    return ToolHealth(name, error_rate, len(trials), samples, dict(parameters.most_common()))


def compute_judge_health(store: Store, summary: RunSummary) -> JudgeHealth | None:
    """Return the judge's health in the run of `summary`, or None if it had no judge. Labels are read from `store`."""
    judged_trials = [trial for trial in summary.trials if trial.judgement]
    judgements = [trial.judgement for trial in judged_trials if trial.judgement]
    if not judgements:
        return None
    votes_by_trial = [judgement.votes or [] for judgement in judgements]
    all_votes = [vote for votes in votes_by_trial for vote in votes]
    return JudgeHealth(
        models=sorted({vote.model for vote in all_votes}),
        request_count=len(judgements),
        no_verdict_count=sum(judgement.passed is None for judgement in judgements),
        vote_errors=Counter(vote.problem for vote in all_votes if vote.problem).most_common(),
        split_vote_count=sum({True, False} <= {vote.passed for vote in votes} for votes in votes_by_trial),
        disagreement=Rate.of((trial.scenario, has_judge_disagreement(trial)) for trial in judged_trials),
        usage=sum_usage(judgement.usage for judgement in judgements if judgement.usage),
        calibration=_find_calibration(store, summary, {judgement.version for judgement in judgements}),
    )


def _find_calibration(store: Store, summary: RunSummary, judge_versions: set[str | None]) -> Calibration | None:
    labels = load_labels(store)
    if not labels:
        return None
    for calibration in calibrate_results(load_labelled_results(store, summary.run.suite), labels, summary.trials):
        if calibration.version in judge_versions and calibration.table.size:
            return calibration
    return None
