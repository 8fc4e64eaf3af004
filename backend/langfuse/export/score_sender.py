"""Upload of scores. It adds, updates and deletes them, so that each trial has one current score of each name."""

import time
from collections import Counter
from collections.abc import Iterable
from itertools import batched, count, pairwise
from typing import Any, NamedTuple

from ....contract import TrialResult, dump_canonical_json, hash_bytes, hash_json
from ....contract.json_values import is_number
from ....contract.results.scores import Score, build_run_scores, build_trial_scores
from ...storage.results import Grading
from ..client import MIN_SCORE_ARRAY_VERSION
from ..errors import RequestRejectedError, TransientError
from ..names import format_iso_time, get_environment_name
from .batching import split_by_size
from .context import ExportContext
from .outbox import UNCONFIRMED, build_score_item

# The server delays ingestion of a score by 5 s, or by 15 s around midnight UTC.
SCORE_LAG_SECONDS = 18.0
MAX_REQUEST_BYTES = 900_000
MAX_COMMENT_LENGTH = 2000
# The server stores each score separately before it responds.
_MAX_SCORES_PER_REQUEST = 250
_ENVELOPE_BYTES = 150
_SCORE_IDS_PER_QUERY = 100
# Statuses that may be caused by one score, or by the size of the batch.
_SPLITTABLE_STATUSES = (207, 400, 413, 422)


class ScorePayload(NamedTuple):
    """A score in the form in which it is sent."""

    item: str
    """Its name in the outbox."""
    body: dict[str, Any]
    size_bytes: int
    content_hash: str
    """Its state in the outbox once the server has acknowledged this content."""


class ScoreSender:
    """Sends the scores of the run in `context`."""

    def __init__(self, context: ExportContext) -> None:
        self._context = context
        self._client = context.client
        self._outbox = context.outbox
        self._last_graded_at = 0
        self._gradings_by_trace: dict[str, list[Grading]] = {}
        self._deletion_counts: dict[str, Counter[str]] = {}

    def send_new_scores(self) -> None:
        """Send the scores of results saved since the last call, except those that a retry or a judge will replace."""
        current_gradings = {grading.trace: grading for grading in self._read_new_gradings()}
        results = (grading.parse_result() for grading in current_gradings.values())
        final_results = (
            result
            for result in results
            if not result.fault
            and not _is_judge_pending(result)
            and self._context.run.is_counted_in_rates(result.trial)
        )
        self._send_scores(
            self._build_payload(score) for result in final_results for score in build_trial_scores(result)
        )

    def send_all_scores(self) -> None:
        """Send every score that is new or has changed, and delete those that the run no longer has."""
        scores = self.list_expected_scores()
        self._send_scores(scores)
        obsolete_ids = sorted(set(self._outbox.list_ids("score")) - {score.body["id"] for score in scores})
        # A result whose judgement is pending will soon have its scores again.
        if obsolete_ids and not any(map(_is_judge_pending, self._context.store.list_results(self._context.run.id))):
            self._delete_scores(obsolete_ids)

    def list_expected_scores(self) -> list[ScorePayload]:
        """Return all scores that the server should have for the run's current results."""
        self._read_new_gradings()
        summary = self._context.store.load_summary(self._context.run)
        return [self._build_payload(score) for score in build_run_scores(summary)]

    def requeue_lost_scores(self) -> int:
        """Read back the acknowledged scores, requeue those that are missing or differ, and return their number."""
        acknowledged_values = {
            score.body["id"]: score.body["value"]
            for score in self.list_expected_scores()
            if self._outbox.get_state(score.item) == score.content_hash
        }
        lost_ids = self._wait_until_readable(acknowledged_values)
        self._outbox.mark_unconfirmed(map(build_score_item, lost_ids))
        return len(lost_ids)

    def _read_new_gradings(self) -> list[Grading]:
        gradings = self._context.store.list_gradings(self._context.run.id, after=self._last_graded_at)
        for grading in gradings:
            self._last_graded_at = grading.graded_at
            self._gradings_by_trace.setdefault(grading.trace, []).append(grading)
        self._deletion_counts.clear()
        return gradings

    def _count_deletions(self, trace_id: str) -> Counter[str]:
        """Return how often each score name has disappeared from one grading of the trace to the next.

        The server executes a delete minutes later, so a score that reappears needs a new id to survive it.
        """
        if trace_id not in self._deletion_counts:
            gradings = self._gradings_by_trace[trace_id]
            names_by_grading: list[set[str]] = []
            # It takes at least three gradings for a score to disappear and reappear.
            if len(gradings) > 2:
                for grading in gradings:
                    result = grading.parse_result()
                    if not _is_judge_pending(result):
                        names_by_grading.append({score.name for score in build_trial_scores(result)})
            deleted_names = (name for before, after in pairwise(names_by_grading) for name in before - after)
            self._deletion_counts[trace_id] = Counter(deleted_names)
        return self._deletion_counts[trace_id]

    def _build_payload(self, score: Score) -> ScorePayload:
        if score.trial:
            subject = {"traceId": score.trial.trace}
            generation = self._count_deletions(score.trial.trace)[score.name]
        else:
            subject = {"datasetRunId": self._context.resolve_experiment_id(score.agent)}
            generation = 0
        score_id = hash_json([subject, score.name, generation])[:32]
        body = {
            "id": score_id,
            **subject,
            "name": score.name,
            "value": score.value,
            "dataType": "CATEGORICAL" if isinstance(score.value, str) else "NUMERIC",
            # The server merges updates, so an empty comment must be sent to clear an old one.
            "comment": score.comment[:MAX_COMMENT_LENGTH],
            "environment": get_environment_name(self._context.run, score.agent),
        }
        content = dump_canonical_json(body)
        return ScorePayload(build_score_item(score_id), body, len(content), hash_bytes(content)[:16])

    def _send_scores(self, scores: Iterable[ScorePayload]) -> None:
        changed_scores = (score for score in scores if self._outbox.get_state(score.item) != score.content_hash)
        for batch in split_by_size(changed_scores, MAX_REQUEST_BYTES, _get_batch_weight):
            self._outbox.set_states({score.item: UNCONFIRMED for score in batch})
            self._post_batch(batch)

    def _post_batch(self, scores: list[ScorePayload]) -> None:
        """Post `scores` with retries. A rejected batch is bisected, which is safe because score ids are stable."""
        supports_arrays = self._client.connect().version >= MIN_SCORE_ARRAY_VERSION
        path = "scores" if supports_arrays else "ingestion"
        for retry_index in count():
            try:
                if supports_arrays:
                    self._post_array(scores)
                    return
                scores = self._post_events(scores)
                if not scores:
                    return
                raise TransientError(f"{self._client.url} temporarily failed to store {len(scores)} scores")
            except TransientError as error:
                self._client.wait_before_retry(error, retry_index, "POST", path)
            except RequestRejectedError as error:
                if error.status not in _SPLITTABLE_STATUSES:
                    raise
                self._client.retry_budget.record_rejection(error)
                if len(scores) == 1:
                    self._context.rejections.append(f"{error} (score {scores[0].body['name']})")
                    return
                middle = len(scores) // 2
                self._post_batch(scores[:middle])
                self._post_batch(scores[middle:])
                return

    def _post_array(self, scores: list[ScorePayload]) -> None:
        """Post `scores` to the array endpoint, whose 207 response does not identify the rejected ones."""
        # An update must repeat the timestamp, and experiment views hide scores whose time is far from their trace's.
        timestamp = format_iso_time(self._context.run.started_at)
        response = self._client.request_once(
            "POST", "scores", [score.body | {"timestamp": timestamp} for score in scores]
        )
        if response.get("rejected"):
            detail = dump_canonical_json(response.get("errors")).decode()[:200]
            raise RequestRejectedError(207, f"{self._client.url} rejected a score: {detail}")
        self._mark_acknowledged(scores)

    def _post_events(self, scores: list[ScorePayload]) -> list[ScorePayload]:
        """Post `scores` to the ingestion endpoint, and return those that must be retried."""
        run = self._context.run
        # The event with the latest timestamp wins, so the timestamp advances by 1 ms for each grading.
        timestamp = format_iso_time(run.started_at + self._context.store.count_gradings(run.id))
        id_suffix = timestamp[17:23].replace(".", "")
        scores_by_event = {f"{score.body['id']}-{score.content_hash}-{id_suffix}": score for score in scores}
        events = [
            {"id": event_id, "type": "score-create", "timestamp": timestamp, "body": score.body}
            for event_id, score in scores_by_event.items()
        ]
        response = self._client.request_once("POST", "ingestion", {"batch": events})
        accepted_ids = {success.get("id") for success in response.get("successes") or ()}
        permanent_errors = {
            error.get("id"): error
            for error in response.get("errors") or ()
            if error.get("status", 500) < 500 and error["status"] != 429
        }
        for error in permanent_errors.values():
            self._context.rejections.append(f"{self._client.url} rejected a score: {error.get('message')}")
        self._mark_acknowledged([score for event_id, score in scores_by_event.items() if event_id in accepted_ids])
        return [
            score
            for event_id, score in scores_by_event.items()
            if event_id not in accepted_ids and event_id not in permanent_errors
        ]

    def _mark_acknowledged(self, scores: list[ScorePayload]) -> None:
        if scores:
            self._outbox.set_states({score.item: score.content_hash for score in scores})
            self._client.retry_budget.record_progress()

    def _get_age_seconds(self, score_id: str) -> float:
        return self._outbox.get_age_seconds(build_score_item(score_id))

    def _wait_until_readable(self, expected_values: dict[str, Any]) -> list[str]:
        """Poll until the scores can be read back or the ingestion lag has passed, and return the ids of the rest.

        Args:
            expected_values: The value of each score, by id. None matches any value.
        """
        pending = dict(expected_values)
        for poll_number in count(1):
            is_last_poll = all(self._get_age_seconds(score_id) > SCORE_LAG_SECONDS for score_id in pending)
            for score_ids in batched(list(pending), _SCORE_IDS_PER_QUERY, strict=False):
                for row in self._client.iter_rows("v3/scores", id=",".join(score_ids)):
                    if row["id"] in pending and _is_expected_value(row["value"], pending[row["id"]]):
                        del pending[row["id"]]
            if is_last_poll or not pending:
                break
            time.sleep(min(poll_number / 2, 3))
        return list(pending)

    def _delete_scores(self, score_ids: list[str]) -> None:
        # A delete that is processed before its score is ingested has no effect.
        recent_ids = [score_id for score_id in score_ids if self._get_age_seconds(score_id) < SCORE_LAG_SECONDS]
        self._wait_until_readable(dict.fromkeys(recent_ids))
        for score_id in score_ids:
            try:
                self._client.request_with_retry("DELETE", f"scores/{score_id}")
            except RequestRejectedError as error:
                if error.status != 404:
                    raise
            self._outbox.remove_item(build_score_item(score_id))


def _get_batch_weight(score: ScorePayload) -> int:
    """Return the size of `score` in a request, with a minimum that also limits the number of scores."""
    return max(score.size_bytes + _ENVELOPE_BYTES, MAX_REQUEST_BYTES // _MAX_SCORES_PER_REQUEST)


def _is_judge_pending(result: TrialResult) -> bool:
    return result.judgement is not None and result.judgement.version is None


def _is_expected_value(actual: Any, expected: Any) -> bool:
    if expected is None or actual == expected:
        return True
    return is_number(actual) and is_number(expected) and abs(actual - expected) < 1e-6
