"""Failures grouped by subject and cause, and ranked by what to fix first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ...contract import Citation, Judgement, Rate, RunSummary, TrialResult, hash_json
from ...contract.analysis.grouping import compute_rate, group_by
from ...contract.results.diagnosis import Cause, Diagnosis
from ...contract.results.diagnosis_text import format_headline, get_advice, get_diagnosis, list_evidence
from ...contract.spec.profile import GENERIC_FIX_AREAS, FixArea

NO_OWNER = "none"
"""The owner of a fix area that nobody can act on, such as the agent's own mistakes."""
_ID_LENGTH = 10


@dataclass(frozen=True, slots=True)
class Quote:
    """A judge's citation, with the trial that it quotes."""

    citation: Citation
    trial: TrialResult


@dataclass(frozen=True, slots=True)
class FixGroup:
    """The failed trials of one subject that have the same cause and fix area."""

    subject: str | None
    owner: str | None
    fix_area: str | None
    area: FixArea | None
    """The profile's definition of the fix area."""
    trials: list[TrialResult]
    diagnoses: list[Diagnosis]
    """The diagnosis of each of `trials`."""
    subject_rate: Rate
    is_agent_specific: bool
    """Whether another agent passed every decided trial of the group's scenarios. Variant arms are not considered."""
    reasons: list[tuple[str, int]]
    """Each failure reason with its number of trials, most frequent first."""
    quotes: list[Quote]
    suggestion: str | None
    """The judge's most frequent suggestion. None without a judge."""
    picked_instead: list[tuple[str, int]]
    """Each subject that was used in place of this one, with its number of trials, most frequent first."""

    @property
    def id(self) -> str:
        """An identifier that is the same for the same finding in every run."""
        return hash_json([self.owner, self.subject, self.fix_area, *self.diagnoses[0].key])[:_ID_LENGTH]

    @property
    def cause(self) -> Cause:
        return self.diagnoses[0].cause

    @property
    def tool(self) -> str | None:
        """The tool that the cause concerns."""
        return self.diagnoses[0].tool

    @property
    def parameter(self) -> str | None:
        """The parameter of an `invalid-argument`."""
        return self.diagnoses[0].parameter

    @property
    def headline(self) -> str:
        """One sentence that says what is wrong."""
        return format_headline(self.diagnoses[0])

    @property
    def advice(self) -> str:
        """What the owner can do."""
        return get_advice(self.cause)

    @property
    def evidence(self) -> list[tuple[str, str]]:
        """The values, errors and descriptions that show the cause, as (label, text). Both are untrusted."""
        return list_evidence(self.diagnoses)

    @property
    def agents(self) -> list[str]:
        """The agents that failed."""
        return list(dict.fromkeys(trial.agent for trial in self.trials))

    @property
    def fix_owner(self) -> str | None:
        """The owner that the profile names for the fix area, or else the subject's. None unless `is_actionable`."""
        if not self.is_actionable:
            return None
        return self.area.owner if self.area and self.area.owner != "subject" else self.owner

    @property
    def count(self) -> int:
        """The number of failed trials."""
        return len(self.trials)

    @property
    def scenarios(self) -> list[str]:
        """The ids of the scenarios that failed."""
        return list(dict.fromkeys(trial.scenario for trial in self.trials))

    @property
    def is_actionable(self) -> bool:
        """False if the profile assigns the fix area to `NO_OWNER`."""
        return self.area is None or self.area.owner != NO_OWNER


def list_used_instead(trial: TrialResult) -> list[str]:
    """Return the distinct subjects that `trial` used in place of the expected one."""
    return list(dict.fromkeys(name for check in trial.checks for name in check.used_instead or ()))


def count_picked_instead(trials: list[TrialResult]) -> list[tuple[str, int]]:
    """Return each subject that `trials` used in place of the expected one, with its number of trials, descending."""
    return Counter(name for trial in trials for name in list_used_instead(trial)).most_common()


def group_by_subject(trials: Sequence[TrialResult]) -> dict[tuple[str | None, str | None], list[TrialResult]]:
    """Group `trials` by (owner, subject)."""
    return group_by(trials, lambda trial: (trial.owner, trial.subject))


def rank_fix_groups(summary: RunSummary) -> list[FixGroup]:
    """Return the fix groups of `summary`. Actionable groups come first, and then larger groups before smaller."""
    areas = {area.id: area for area in summary.run.fix_areas or GENERIC_FIX_AREAS}
    groups: list[FixGroup] = []
    for trials in group_by_subject([trial for trial in summary.every_trial if not trial.variant]).values():
        subject_rate = compute_rate(trial for trial in trials if summary.run.is_counted_in_rates(trial.trial))
        failures = [(trial, diagnosis) for trial in trials if (diagnosis := get_diagnosis(trial))]
        for (area_id, _), members in group_by(failures, lambda pair: (pair[0].fix_area, pair[1].key)).items():
            groups.append(_build_fix_group(members, areas.get(area_id or ""), subject_rate, trials))
    return sorted(
        groups, key=lambda group: (not group.is_actionable, -group.count, group.subject or "", group.fix_area or "")
    )


def _has_passing_agent(trials: list[TrialResult], scenarios: set[str]) -> bool:
    """Return whether an agent has decided `trials` of `scenarios`, and passed all of them."""
    outcomes = {(trial.agent, trial.passed) for trial in trials if trial.scenario in scenarios}
    return any(passed and (agent, False) not in outcomes for agent, passed in outcomes)


def _build_fix_group(
    failures: list[tuple[TrialResult, Diagnosis]],
    area: FixArea | None,
    subject_rate: Rate,
    subject_trials: list[TrialResult],
) -> FixGroup:
    trials = [trial for trial, _ in failures]
    # If a check failed a trial that the judge passed, the judge's citations describe what went well.
    judged_failures = [
        (trial, trial.judgement) for trial in trials if trial.judgement and trial.judgement.passed is False
    ]
    first = trials[0]
    return FixGroup(
        subject=first.subject,
        owner=first.owner,
        fix_area=first.fix_area,
        area=area,
        trials=trials,
        diagnoses=[diagnosis for _, diagnosis in failures],
        subject_rate=subject_rate,
        is_agent_specific=_has_passing_agent(subject_trials, {trial.scenario for trial in trials}),
        reasons=Counter(reason for trial in trials for reason in dict.fromkeys(trial.reasons)).most_common(),
        quotes=_collect_quotes(judged_failures),
        suggestion=_select_suggestion([judgement for _, judgement in judged_failures], first.fix_area),
        picked_instead=count_picked_instead(trials),
    )


def _collect_quotes(judged_failures: list[tuple[TrialResult, Judgement]]) -> list[Quote]:
    """Return the distinct citations, except those for rubric dimensions that passed."""
    quotes: dict[str, Quote] = {}
    for trial, judgement in judged_failures:
        passed_by_dimension = judgement.dimensions or {}
        for citation in judgement.citations or ():
            if not passed_by_dimension.get(citation.dimension or ""):
                quotes.setdefault(citation.quote, Quote(citation, trial))
    return list(quotes.values())


def _select_suggestion(judgements: list[Judgement], fix_area: str | None) -> str | None:
    with_suggestion = [judgement for judgement in judgements if judgement.suggestion]
    # A failed check determines the fix area, and the judge may have chosen a different one.
    in_fix_area = [judgement for judgement in with_suggestion if judgement.fix_area == fix_area]
    counts = Counter(judgement.suggestion for judgement in in_fix_area or with_suggestion)
    return counts.most_common(1)[0][0] if counts else None
