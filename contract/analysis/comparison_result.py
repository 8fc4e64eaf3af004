"""The result of comparing two runs or agents, and its text and HTML representations."""

from dataclasses import dataclass
from html import escape
from typing import Literal

from ..formatting.html import format_html_table
from ..formatting.numbers import format_count, format_p_value
from ..formatting.text import format_list
from ..statistics.rates import Rate, Tally
from ..statistics.significance import ALPHA

type Direction = Literal["better", "worse", "too few to tell"]

TOO_FEW: Direction = "too few to tell"
CHANGE_COLUMNS = ("A", "B", "Verdict", "Test")


@dataclass(frozen=True, slots=True)
class Change:
    """The comparison of one scenario or subject."""

    name: str
    a: Tally
    b: Tally
    difference: float
    p: float
    """The p-value, after Holm's correction within its family: the subjects, or the scenarios."""
    uncorrected_p: float
    """The p-value of a comparison that selects only this scenario or subject."""
    verdict: Direction


def format_change_cells(change: Change) -> tuple[str, ...]:
    """Return the table row for `change`: its name, followed by the `CHANGE_COLUMNS`."""
    return (
        change.name,
        f"{change.a.passes}/{change.a.decided}",
        f"{change.b.passes}/{change.b.decided}",
        change.verdict,
        format_p_value(change.p),
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """Side B compared with side A. The rates and statistics cover only the scenarios that could be paired."""

    verdict: Direction
    a: Rate
    b: Rate
    test: Literal["sign-flip", "fisher"]
    """The sign-flip test generalizes to similar scenarios. Fisher's test, for few scenarios, covers only those."""
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p: float | None = None
    more_trials: int | None = None
    """The additional trials per side needed to confirm the difference. None if it is significant or zero."""
    more_scenarios: int | None = None
    """The number of new scenarios needed, if more repeats of the existing ones would not suffice."""
    scenarios: list[Change]
    subjects: list[Change]
    added: list[str]
    removed: list[str]
    edited: list[str]
    unmeasured: list[str]
    """The scenarios that have no decided trial on one side."""
    unchanged: list[str]
    """The scenarios in which a variant changed no text that the agent received. They would dilute its effect."""
    notes: list[str]

    @property
    def flipped(self) -> list[Change]:
        """The scenarios whose pass rate changed, with the largest drop first."""
        changed = [change for change in self.scenarios if change.difference]
        return sorted(changed, key=lambda change: (change.difference, change.name))

    @property
    def headline(self) -> str:
        """The verdict in one line, with the difference, its interval and the p-value."""
        if self.unchanged and not self.scenarios:
            return "Not compared: the variant changed no text that an agent received"
        if self.difference is None or self.interval is None or self.p is None:
            return "Too few to tell: no scenario could be paired"
        points, low, high = (f"{100 * value:+.1f}" for value in (self.difference, *self.interval))
        if len(self.scenarios) == 1:
            scope = "on this scenario"
        elif self.test == "sign-flip":
            scope = f"over {len(self.scenarios):,} scenarios"
        else:
            scope = f"on these {len(self.scenarios)} scenarios"
        statistics = f"95% interval {low} to {high}, {format_p_value(self.p)}"
        return f"{self.verdict.capitalize()}: {points} points {scope} ({statistics})"

    @property
    def remarks(self) -> list[str]:
        """The caveats and details that accompany the headline."""
        remarks: list[str] = []
        for direction in ("worse", "better"):
            names = [change.name for change in self.scenarios if change.verdict == direction]
            if names and direction != self.verdict:
                remarks.append(f"Clearly {direction} on its own: {format_list(names)}")
        if names := [change.name for change in self.subjects if change.uncorrected_p < ALPHA <= change.p]:
            remarks.append(
                f"Significant alone, but not after the correction for testing several subjects: {format_list(names)}. "
                "Select a subject only if it is the one that you changed"
            )
        if self.more_trials:
            method = format_count(self.more_scenarios, "more scenario") if self.more_scenarios else "more repeats"
            trials = format_count(self.more_trials, "more trial")
            remarks.append(f"To confirm a difference of this size: about {trials} per side ({method})")
        scenarios_by_label = {
            "Added in B": self.added,
            "Missing from B": self.removed,
            "Edited in between": self.edited,
            "No decided trial on one side": self.unmeasured,
            "The variant changed no text that the agent received": self.unchanged,
        }
        paired_names = {change.name for change in self.scenarios}
        for label, names in scenarios_by_label.items():
            if names:
                treatment = "so left out" if paired_names.isdisjoint(names) else "yet counted"
                remarks.append(f"{label}, {treatment}: {format_list(names)}")
        return remarks + self.notes

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{escape(self.headline)}</strong></p>"]
        for title, changes in (("Subject", self.subjects), ("Scenario", self.flipped)):
            if changes:
                parts.append(format_html_table((title, *CHANGE_COLUMNS), map(format_change_cells, changes)))
        parts += (f"<p>{escape(remark)}</p>" for remark in self.remarks)
        return "".join(parts)
