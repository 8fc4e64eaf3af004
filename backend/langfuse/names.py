"""Names and ids in Langfuse. All are derived from the run, so sending it again addresses the same objects."""

from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from ...contract import Run, hash_json

RUN_RECORD = "evals.run"
GRADING_RECORD = "evals.record"
EXTERNAL_ITEM_PREFIX = "dataset-item:"
"""The prefix of the id of a scenario that was created in Langfuse, which therefore chose its item id."""
_MAX_ITEM_ID_BYTES = 255
_MAX_COMPARED_EXPERIMENTS = 10


def build_dataset_name(suite: str, *, rehearsal: bool = False) -> str:
    """Return the name of the dataset for `suite`. A `rehearsal` has a dataset of its own."""
    return f"{suite} (rehearsal)" if rehearsal else suite


def build_dataset_path(dataset: str) -> str:
    """Return the API path of the dataset named `dataset`."""
    return f"v2/datasets/{quote(dataset, safe='')}"


def build_item_id(dataset: str, scenario_id: str) -> str:
    """Return the id of the item for `scenario_id`. It includes `dataset`, because item ids are project-wide."""
    if scenario_id.startswith(EXTERNAL_ITEM_PREFIX):
        return scenario_id.removeprefix(EXTERNAL_ITEM_PREFIX)
    item_id = f"{dataset}:{scenario_id}"
    is_valid = len(item_id.encode()) <= _MAX_ITEM_ID_BYTES and item_id.isprintable()
    return item_id if is_valid else hash_json(item_id)


def get_environment_name(run: Run, agent: str) -> str:
    """Return the Langfuse environment for `agent` in `run`. Only live trials appear on the default dashboards."""
    if run.rehearsal:
        return "rehearsal"
    if run.imported:
        return "imported"
    if run.replayed:
        return "replay"
    if agent in (run.variants or ()):
        return "variant"
    return "default"


def build_experiment_name(run: Run, agent: str) -> str:
    """Return the name of the experiment that contains the trials of `agent` in `run`."""
    return f"{run.id} {agent}"


def compute_experiment_id(project_id: str, dataset_id: str, name: str) -> str:
    """Return the id that the server derives for the experiment `name` in the project and dataset with these ids."""
    return hash_json(["langfuse-experiment-v1", project_id, dataset_id, name])[:16]


def compute_span_id(*parts: object) -> str:
    """Return a span id that is a hash of `parts`."""
    return hash_json(parts)[:16]


def format_iso_time(epoch_ms: int) -> str:
    """Format `epoch_ms` as an ISO 8601 time in UTC, with milliseconds."""
    return datetime.fromtimestamp(epoch_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def build_comparison_url(base_url: str, project_id: str, experiment_ids: list[str]) -> str:
    """Return the page at `base_url` that compares the project's `experiment_ids`, with the first as the baseline."""
    query = urlencode({"baseline": experiment_ids[0], "c": experiment_ids[1:_MAX_COMPARED_EXPERIMENTS]}, doseq=True)
    return f"{base_url}/project/{quote(project_id)}/experiments/results?{query}"
