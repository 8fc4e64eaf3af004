"""How many of a run's trials were judged, and at what cost."""

from typing import NamedTuple

from ...contract import RunSummary, Usage, sum_usage


class JudgeTally(NamedTuple):
    """Counts of the trials without a fault, by the state of their current judgement. The fields are JSON keys."""

    models: list[str]
    versions: list[str]
    judged: int
    undecided: int
    """Trials whose votes were valid, but tied or unsure."""
    unavailable: int
    """Trials for which the judge was called but returned no usable reply."""
    pending: int
    """Trials for which the judge has not been called."""
    usage: Usage

    @classmethod
    def from_summary(cls, summary: RunSummary) -> JudgeTally | None:
        """Return the tally for `summary`, or None if its run has no judge."""
        run = summary.run
        if not (run.judges or summary.is_judged):
            return None
        judgements = [
            trial.judgement for trial in summary.every_trial if not trial.fault and run.should_judge(trial.scenario)
        ]
        if not (run.judges or any(judgements)):
            return None
        attempted = [judgement for judgement in judgements if judgement and judgement.version]
        verdict_count = sum(judgement.passed is not None for judgement in attempted)
        final_count = sum(judgement.is_final for judgement in attempted)
        voting_models = [vote.model for judgement in attempted for vote in judgement.votes or ()]
        return cls(
            models=list(dict.fromkeys(voting_models or run.judges or ())),
            versions=sorted({judgement.version or "" for judgement in attempted}),
            judged=verdict_count,
            undecided=final_count - verdict_count,
            unavailable=len(attempted) - final_count,
            pending=len(judgements) - len(attempted),
            usage=sum_usage(judgement.usage for judgement in attempted if judgement.usage),
        )

    @property
    def total(self) -> int:
        """The number of trials that should be judged."""
        return self.judged + self.undecided + self.unavailable + self.pending
