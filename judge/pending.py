"""Determine which trials of a run still need a judgement."""

from typing import NamedTuple, Self

from ..backend.storage.store import Store
from ..contract import Judgement, TrialResult, with_judgement
from ..contract.results.judgement import hash_expectation
from ..contract.results.trial import list_failed_check_ids


def can_be_judged(result: TrialResult) -> bool:
    """Return False if `result` ended in an infrastructure error, which says nothing about the subject."""
    return not result.fault and result.ending not in ("api_error", "startup_error", "interrupted")


def with_pending_judgement(result: TrialResult, run_id: str) -> TrialResult:
    """Make `result` of the run `run_id` inconclusive until it is judged, so that a crash leaves no unjudged pass."""
    if not can_be_judged(result):
        return result
    return with_judgement(result, Judgement(reason=f"not judged yet; run 'evals judge {run_id}'"))


class PendingJudgements(NamedTuple):
    """The trials of a run that can be judged, split by whether a stored judgement applies to them."""

    waiting: list[TrialResult]
    """The results that need a new judgement."""
    reused: list[TrialResult]
    """The results with a stored judgement of this version applied."""
    restored: list[TrialResult]
    """Those of `reused` whose latest grading has a different judgement, and so must be saved again."""

    @classmethod
    def from_store(cls, store: Store, run_id: str, version: str, *, force: bool = False) -> Self:
        """Classify the stored results of a run.

        Args:
            store: The local store.
            run_id: The run.
            version: The judge version whose judgements may be reused.
            force: Reuse no judgement.
        """
        latest_results: dict[str, TrialResult] = {}
        stored_judgements: dict[str, list[Judgement]] = {}
        for grading in store.list_gradings(run_id):
            result = grading.parse_result()
            latest_results[grading.trace] = result
            judgement = result.judgement
            if not force and judgement and judgement.version == version and judgement.is_final:
                stored_judgements.setdefault(result.trace, []).append(judgement)
        pending = cls([], [], [])
        for result in filter(can_be_judged, latest_results.values()):
            expectation = hash_expectation(store.get_scenario(result.scenario_hash))
            failed_checks = list_failed_check_ids(result.checks)
            candidates = reversed(stored_judgements.get(result.trace, []))
            judgement = next((stored for stored in candidates if stored.is_current(expectation, failed_checks)), None)
            if judgement is None:
                pending.waiting.append(result)
                continue
            judged_result = with_judgement(result, judgement)
            pending.reused.append(judged_result)
            if judgement != result.judgement:
                pending.restored.append(judged_result)
        return pending
