"""Formats the result of `evals audit`."""

from collections import Counter
from collections.abc import Iterator

from ....contract.formatting import format_count, format_excerpt
from ....runner.audit.suite import Audit, AuditStatus, ScenarioAudit
from ...terminal import format_line

# Ordered from most to least severe.
_HEADINGS: dict[AuditStatus, str] = {
    "passes-without-work": "passes without the work",
    "fails-its-solution": "fails its own solution",
    "gaps": "gaps",
    "not-audited": "not audited",
    "judge-only": "only a judge guards it",
    "clean": "clean",
}


def format_audit(audit: Audit) -> str:
    """Return a block for each scenario of `audit` that is not clean, most severe first, followed by the totals."""
    statuses = list(_HEADINGS)
    flagged = [scenario for scenario in audit.scenarios if scenario.status != "clean"]
    flagged.sort(key=lambda scenario: statuses.index(scenario.status))
    blocks = ["\n".join(_iter_scenario_lines(scenario)) for scenario in flagged]

    counts = Counter(scenario.status for scenario in audit.scenarios)
    totals = ", ".join(f"{counts[status]:,} {status}" for status in reversed(statuses) if counts[status])
    scenarios = format_count(len(audit.scenarios), "scenario")
    mutations = format_count(sum(scenario.tried for scenario in audit.scenarios), "mutated trace")
    return "\n\n".join([*blocks, f"Audit of {audit.suite}: {scenarios}, {mutations}. {totals}."])


def _iter_scenario_lines(audit: ScenarioAudit) -> Iterator[str]:
    yield f"{_HEADINGS[audit.status].upper()}: {format_line(audit.scenario)} ({audit.file})"
    for reason in audit.reasons:
        yield f"  - {format_line(reason)}"
    for mutation in audit.survivors:
        yield f"  - {mutation.damage}: it still passes when {format_excerpt(mutation.description, 200)}"
        yield f"    add: {mutation.add_check or 'a custom check; this trace has nothing that a built-in one can test'}"
    for change, check_ids in audit.brittle:
        checks = format_line(", ".join(check_ids))
        yield f"  - {change}: this harmless change fails {checks}; test the meaning, not the form"
