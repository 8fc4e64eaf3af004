"""Measures the judge against human labels."""

from dataclasses import dataclass
from typing import Any

from ...backend.system.paths import StrPath
from ...contract import ExitCode, Run, UsageError
from ...contract.analysis.agreement import Calibration, Correction
from ...contract.events import EventHandler, ignore_event
from ...contract.judge_error import Estimate, Table
from ...judge.calibration import calibrate

MEASURE_NAMES = ("agreement", "kappa", "sensitivity", "specificity")
_DISAGREEMENT_KEYS = ("item", "scenario", "agent", "human", "judge", "reason", "note")


@dataclass(frozen=True, slots=True)
class JudgeCalibration:
    """The result of `calibrate_judge`.

    Attributes:
        versions: The calibration of each judge version, newest first. Never empty.
        run: The run whose pass rates were corrected, or None if the rates are those of a label file's own rows.
        min_kappa: The required kappa, if any.
        exit_code: The exit code of `evals calibrate`.
    """

    versions: list[Calibration]
    run: Run | None
    min_kappa: float | None
    exit_code: ExitCode

    def to_document(self) -> dict[str, Any]:
        """Return the document that `--json` prints."""
        versions = [_serialize_version(calibration) for calibration in self.versions]
        return versions[0] | {"run": self.run and self.run.id, "versions": versions}


def calibrate_judge(
    labels: StrPath | None = None,
    *,
    suite: str | None = None,
    run: str | None = None,
    random: bool = False,
    min_kappa: float | None = None,
    root: StrPath | None = None,
    on_event: EventHandler = ignore_event,
) -> JudgeCalibration:
    """Measure the judge against human labels and correct pass rates for its errors, like `evals calibrate`.

    Args:
        labels: A CSV or JSON Lines file to use instead of the labels in the local store and Langfuse.
        suite: The suite to measure. Defaults to that of the latest judged run.
        run: The run whose pass rates are corrected. Defaults to the latest judged run.
        random: Whether the labelled trials are a random sample.
        min_kappa: Make `exit_code` 1 if the newest judge version's kappa is below this value.
        root: The project directory.
        on_event: Receives progress events.
    """
    if min_kappa is not None and not -1 <= min_kappa <= 1:
        raise UsageError(f"--min-kappa {min_kappa:g} is out of range; give a number from -1 to 1, such as 0.6")
    result = calibrate(labels, suite=suite, run=run, random=random, root=root, on_event=on_event)
    return JudgeCalibration(result.versions, result.run, min_kappa, result.get_exit_code(min_kappa))


def _serialize_version(calibration: Calibration) -> dict[str, Any]:
    return {
        "version": calibration.version,
        **_serialize_table(calibration.table),
        "unanswered": calibration.unanswered,
        "disputed": calibration.disputed,
        "hard": calibration.hard,
        "agents": [{"agent": agent, **_serialize_table(table)} for agent, table in calibration.by_agent.items()],
        "pass_rates": [_serialize_correction(correction) for correction in calibration.corrections],
        "disagreements": [
            {key: getattr(opinion, key) for key in _DISAGREEMENT_KEYS} for opinion in calibration.disagreements
        ],
    }


def _serialize_table(table: Table) -> dict[str, Any]:
    document: dict[str, Any] = {"labels": table.size, "table": table._asdict()}
    for name in MEASURE_NAMES:
        document |= _serialize_estimate(name, getattr(table, name))
    return document


def _serialize_correction(correction: Correction) -> dict[str, Any]:
    raw_rate = correction.raw
    return {
        "agent": correction.agent,
        "raw": raw_rate.value,
        "raw_interval": raw_rate.interval,
        "passes": raw_rate.passes,
        "decided": raw_rate.decided,
        "inconclusive": raw_rate.inconclusive,
        **_serialize_estimate("corrected", correction.corrected),
        "method": correction.method,
        "notes": correction.notes,
    }


def _serialize_estimate(name: str, estimate: Estimate | None) -> dict[str, Any]:
    if estimate is None:
        return {name: None, f"{name}_interval": None}
    return {name: float(estimate.value), f"{name}_interval": [float(estimate.low), float(estimate.high)]}
