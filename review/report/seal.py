"""Sealing and verification of change reports.

The seal is a hash of the observations only. Statuses, reasons and decisions are excluded, because they are recomputed
whenever the report is rendered.
"""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...backend.redaction import Redactor
from ...contract import UsageError, dump_canonical_json, hash_json, is_list, is_object
from ..models.documents import format_validation_errors, read_document
from ..models.stages import ExecutionRecord
from ..plan.drift import PlanDrift
from .model import DERIVED_SIGNALS, REPORT_VERSION, ChangeReport, ReviewRecord
from .redaction import redact_document

MAX_REPORT_BYTES = 64 * 2**20


def _remove_statuses(value: Any) -> Any:
    if is_list(value):
        return [_remove_statuses(item) for item in value]
    if is_object(value):
        return {key: _remove_statuses(item) for key, item in value.items() if key not in ("status", "reason")}
    return value


def _extract_observations(document: dict[str, Any]) -> dict[str, Any]:
    """Return the part of `document` that is sealed."""
    data = {key: value for key, value in document.items() if key in ReviewRecord.model_fields and value is not None}
    for key in data.keys() & {*ExecutionRecord.model_fields, "hypotheses", "evidence"}:
        data[key] = _remove_statuses(data[key])
    if is_list(signals := data.get("linter")):
        static_signals = [
            signal for signal in signals if not (is_object(signal) and signal.get("kind") in DERIVED_SIGNALS)
        ]
        data["linter"] = sorted(static_signals, key=dump_canonical_json)
    if is_object(drift := data.get("plan_drift")):
        observed_keys = {name for name, field in PlanDrift.model_fields.items() if field.is_required()}
        data["plan_drift"] = {key: value for key, value in drift.items() if key in observed_keys}
    return data


def _normalize_numbers(value: Any) -> Any:
    """Convert integral floats to integers, so that the seal survives jq and JavaScript, which write 1.0 as 1."""
    if is_object(value):
        return {key: _normalize_numbers(item) for key, item in value.items()}
    if is_list(value):
        return [_normalize_numbers(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _compute_seal(observations: dict[str, Any]) -> str:
    return hash_json(_normalize_numbers(observations))


def seal_report(record: ReviewRecord, redactor: Redactor) -> ChangeReport:
    """Redact `record` with `redactor`, and seal it.

    Redaction comes first, so that the first and every later rendering derive their decision from the same text.
    """
    observations = _extract_observations(redact_document(record.model_dump(), redactor))
    return ChangeReport.model_validate(observations | {"seal": _compute_seal(observations)})


def read_report(path: str | Path) -> ChangeReport:
    """Read the observations in the report at `path`. Call `recompute_report` to fill in the derived fields.

    Raises:
        UsageError: The file is unreadable, is not a report, or does not match its seal.
    """
    document, _ = read_document(path, max_bytes=MAX_REPORT_BYTES, description="the report", version=REPORT_VERSION)
    try:
        observations = _extract_observations(document)
        report = ChangeReport.model_validate(observations | {"seal": document.get("seal", "")})
    except RecursionError:
        raise UsageError(f"{path} is not an `evals change` report: it is nested too deeply") from None
    except ValidationError as error:
        raise UsageError(f"{path} is not an `evals change` report: {format_validation_errors(error)}") from None
    if report.seal != _compute_seal(observations):
        raise UsageError(
            f"{path} does not match its seal, so it was edited after it was written; "
            f"run `evals change {report.mode}` again"
        )
    return report
