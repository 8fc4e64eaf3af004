"""Publishes the running trials and their steps, for `evals view`, `evals show` and the progress display."""

import logging
import threading
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...backend import Redactor
from ...backend.storage.running_trials import RunningTrial, open_snapshot_writer
from ...contract import Step, as_text
from ...contract.formatting import truncate_text
from ..trial.run_context import TrialProgress

logger = logging.getLogger(__name__)

MAX_STEPS = 100
MAX_TEXT_LENGTH = 2000
_POLL_INTERVAL_SECONDS = 0.25
_TEXT_FIELDS = ("text", "thinking", "task", "name", "server", "command", "input", "output", "refused")
_COPIED_FIELDS = {"id", "kind", "parent", "at", "ended_at", "is_error", "exit_code", "injected"}


@contextmanager
def publish_running_trials(
    data_directory: Path, run_id: str, running: Mapping[str, TrialProgress], redactor: Redactor
) -> Generator[None]:
    """Keep the snapshot of a run current, from a background thread, until the block ends.

    Args:
        data_directory: The directory of the local store.
        run_id: The run that is being executed.
        running: The running attempts by trace id. Other threads modify it.
        redactor: Removes secrets from the steps before they are written.
    """
    is_stopped = threading.Event()

    def poll_trials() -> None:
        published: dict[str, tuple[object, RunningTrial]] = {}
        while not is_stopped.wait(_POLL_INTERVAL_SECONDS):
            try:
                current: dict[str, tuple[object, RunningTrial]] = {}
                for trace_id, progress in dict(running).items():
                    steps = progress.list_steps()[-MAX_STEPS:]
                    version = list(map(_get_step_version, steps))
                    previous = published.get(trace_id)
                    if previous and previous[0] == version:
                        current[trace_id] = previous
                    else:
                        current[trace_id] = (version, _build_trial(progress, steps, redactor))
                if current != published:
                    write_snapshot([trial for _, trial in current.values()])
                    published = current
            except Exception:  # The snapshot is only displayed, so a failure must not affect the run.
                logger.debug("the snapshot of run %s could not be written", run_id, exc_info=True)

    with open_snapshot_writer(data_directory, run_id) as write_snapshot:
        thread = threading.Thread(target=poll_trials, daemon=True)
        thread.start()
        try:
            yield
        finally:
            is_stopped.set()
            thread.join()


def _get_step_version(step: Step) -> tuple[object, ...]:
    """Return a value that changes when `step` gains text or a result."""
    if step.kind == "call":
        return step.id, step.is_error, step.input is None, len(step.output or "")
    return step.id, len(step.text) + len(step.thinking) if step.kind == "turn" else 0


def _build_trial(progress: TrialProgress, steps: list[Step], redactor: Redactor) -> RunningTrial:
    def serialize_step(step: Step) -> dict[str, Any]:
        # Redact before truncating, because a truncated secret would not be recognized.
        texts = {
            name: truncate_text(as_text(redactor.redact_value(value)), MAX_TEXT_LENGTH)
            for name in _TEXT_FIELDS
            if (value := getattr(step, name, None)) is not None
        }
        return step.model_dump(include=_COPIED_FIELDS) | texts

    identity = {"scenario": progress.scenario, "agent": progress.agent, "trial": progress.trial}
    return RunningTrial.model_validate(
        identity | {"started_at": progress.started_at, "steps": list(map(serialize_step, steps))}
    )
