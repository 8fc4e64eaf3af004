"""Formats the result of `evals calibrate`."""

from collections.abc import Iterator

from ....contract import ExitCode
from ....contract.analysis.agreement import Calibration, Correction
from ....contract.formatting import format_count, format_overflow
from ....contract.judge_error import Estimate, Table
from ....contract.results.summary_text import REHEARSAL_NOTICE, format_rate
from ...api.calibration import MEASURE_NAMES, JudgeCalibration
from ...terminal import format_line
from .columns import align_columns

MAX_DISAGREEMENTS = 10
_METHOD_NAMES = {"rogan-gladen": "Rogan-Gladen", "ppi++": "PPI++"}
_MIN_KAPPA_RESULTS = {ExitCode.OK: "met", ExitCode.FAILED: "missed"}


def format_calibration(result: JudgeCalibration) -> str:
    """Return the confusion matrix, agreement measures and corrected pass rates of each judge version in `result`."""
    blocks = [block for calibration in result.versions for block in _iter_version_blocks(calibration, result)]
    if result.run and result.run.rehearsal:
        blocks.append(REHEARSAL_NOTICE)
    if result.min_kappa is not None:
        status = _MIN_KAPPA_RESULTS.get(result.exit_code, "not shown: kappa is undefined")
        blocks.append(f"--min-kappa {result.min_kappa:g} {status}")
    return "\n\n".join(filter(None, blocks))


def _iter_version_blocks(calibration: Calibration, result: JudgeCalibration) -> Iterator[str]:
    is_newest = calibration is result.versions[0]
    table = calibration.table
    title = f"Judge version {format_line(calibration.version)}"
    if len(result.versions) > 1:
        title += " (newest)" if is_newest else " (earlier)"
    yield f"{title} against {format_count(table.size, 'label')}"
    if table.size:
        yield "\n".join(_iter_table_lines(table))
    else:
        yield "It has no verdict on a labelled trial; label some of its trials, or judge the labelled runs again"
    yield "\n".join(_iter_caveat_lines(calibration))
    if table.size:
        source = f"run {result.run.id}" if result.run else "the file"
        for correction in calibration.corrections:
            yield "\n".join(_iter_correction_lines(correction, source))
    if is_newest:
        yield "\n".join(_iter_disagreement_lines(calibration))


def _format_estimate(estimate: Estimate | None, format_spec: str = ".1%") -> str:
    if estimate is None:
        return "undefined"
    interval = f"{estimate.low:{format_spec}} to {estimate.high:{format_spec}}"
    return f"{estimate.value:{format_spec}} (95% interval {interval})"


def _iter_table_lines(table: Table) -> Iterator[str]:
    yield from align_columns(
        [
            ("", "Judge: pass", "Judge: fail"),
            ("People: pass", f"{table.both_pass:,}", f"{table.false_fail:,}"),
            ("People: fail", f"{table.false_pass:,}", f"{table.both_fail:,}"),
        ]
    )
    yield ""
    for name in MEASURE_NAMES:
        format_spec = ".3f" if name == "kappa" else ".1%"
        yield f"{name.capitalize():<12} {_format_estimate(getattr(table, name), format_spec)}"


def _iter_caveat_lines(calibration: Calibration) -> Iterator[str]:
    if len(calibration.by_agent) > 1:
        for agent, table in calibration.by_agent.items():
            kappa = _format_estimate(table.kappa, ".3f")
            yield f"Kappa on {format_line(agent)}: {kappa}, {format_count(table.size, 'label')}"
    if calibration.unanswered:
        yield f"Excluded: {format_count(calibration.unanswered, 'label')} where the judge gave no verdict"
    if calibration.disputed:
        yield f"Excluded: {format_count(calibration.disputed, 'trial')} whose labels are tied"
    if calibration.hard:
        trials = format_count(calibration.hard, "trial")
        yield f"Chosen as hard cases: {trials}. On typical trials the judge should do better"


def _iter_correction_lines(correction: Correction, source: str) -> Iterator[str]:
    agent = f" of {format_line(correction.agent)}" if correction.agent else ""
    yield f"Pass rate{agent} in {source}"
    yield f"  Raw        {format_rate(correction.raw)}"
    if correction.method:
        yield f"  Corrected  {_format_estimate(correction.corrected)}, by {_METHOD_NAMES[correction.method]}"
    label = "Caution" if correction.method else "Refused"
    for note in correction.notes:
        yield f"  {label}    {note}"


def _iter_disagreement_lines(calibration: Calibration) -> Iterator[str]:
    # False passes come first, because they hide a broken subject.
    disagreements = sorted(calibration.disagreements, key=lambda opinion: not opinion.judge)
    for opinion in disagreements[:MAX_DISAGREEMENTS]:
        label = "False pass" if opinion.judge else "False fail"
        names = dict.fromkeys(filter(None, (opinion.scenario, opinion.agent, opinion.item)))
        yield f"{label}: {format_line(', '.join(names))}"
        if opinion.reason:
            yield f"  judge: {format_line(opinion.reason)}"
        if opinion.note:
            yield f"  note: {format_line(opinion.note)}"
    if len(disagreements) > MAX_DISAGREEMENTS:
        yield format_overflow(len(disagreements) - MAX_DISAGREEMENTS, "; --json lists them all")
