"""The change since the previous results, for the outputs that are rendered without access to the store."""

from dataclasses import replace

from ...backend.storage import Store
from .pairings import SelectionComparer
from .report import Report, RunChange


def add_changes(report: Report, store: Store, *, by_owner: bool = False) -> Report:
    """Return `report`, whose run is in `store`, with `change` set, and with `by_owner` also `owner_changes`."""
    comparer = SelectionComparer(report, store)

    def compare_scenarios(scenarios: set[str] | None) -> RunChange | None:
        pairing = comparer.compare(scenarios)
        return RunChange(pairing.previous_run, pairing.comparison) if pairing and pairing.previous_run else None

    scenarios_by_owner: dict[str | None, set[str]] = {}
    for subject in report.subjects if by_owner else ():
        scenarios_by_owner.setdefault(subject.owner, set()).update(trial.scenario for trial in subject.trials)
    owner_changes = {
        owner: change for owner, scenarios in scenarios_by_owner.items() if (change := compare_scenarios(scenarios))
    }
    return replace(report, change=compare_scenarios(None), owner_changes=owner_changes)
