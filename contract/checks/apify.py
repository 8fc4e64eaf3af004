"""Checks on runs of Apify Actors."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..base import Count, ExpectedValue, JsonPath, NonEmptyList, Spec, Text
from ..errors import Undecidable
from ..formatting.numbers import format_count
from ..json_values import MISSING, is_json_match, is_list, lookup_path, quote_value
from ..parsing.json_schema import JsonSchema
from ..trace.evidence import ActorRun
from .base import Check, Context, Finding, build_finding, find_violation, format_count_range, register_check
from .predicate import OperatorRule, find_operator_violation, find_structure_violation

if TYPE_CHECKING:
    from ..spec.scenario import Case

APIFY_COLLECTORS = ("apify-runs-from-mcp", "apify-runs-from-cli")
UNFINISHED_STATUSES = (None, "READY", "RUNNING")
RunStatus = Literal["READY", "RUNNING", "SUCCEEDED", "FAILED", "TIMING-OUT", "TIMED-OUT", "ABORTING", "ABORTED"]


def normalize_actor_name(name: str) -> str:
    """Convert an Actor's `name` to lowercase `owner/actor` form. The API also accepts `owner~actor`."""
    return name.replace("~", "/").lower()


def get_actor_runs(context: Context, *, attempted: bool = False) -> list[ActorRun]:
    """Return the Actor runs that correspond to `context.credited`, or with `attempted` to `context.attempted`.

    Raises:
        Undecidable: No collector recorded Actor runs.
    """
    runs = context.trace.evidence.actor_runs
    if runs is None:
        raise context.build_missing_evidence_error("Actor runs")
    include_unobserved = attempted != context.negated
    return [run for run in runs if run.witnessed or include_unobserved]


def get_step_ids(runs: list[ActorRun]) -> list[str]:
    """Return the IDs of the steps that started `runs`."""
    return [run.step for run in runs if run.step]


def require_all_items(run: ActorRun) -> list[Any]:
    """Return the dataset items of `run`. Raise `Undecidable` if some of them were not recorded."""
    if run.items is None or run.item_count is None or len(run.items) < run.item_count:
        raise Undecidable(f"the trace has only {len(run.items or ())} of the items of run {run.id}")
    return run.items


class ActorCheck(Check):
    """The base class of checks on Actor runs."""

    actor: NonEmptyList[Text] | None = Field(
        default=None, description="Consider only the runs of these Actors. Default: all runs."
    )

    def get_required_collectors(self, case: Case) -> Iterable[str]:
        return APIFY_COLLECTORS

    @property
    def actor_description(self) -> str:
        """The Actors under test, for use in a reason."""
        return " or ".join(self.actor or ["an Actor"])

    def select_runs(self, context: Context, *, attempted: bool = False) -> list[ActorRun]:
        """Return the runs of the Actors under test. `attempted` is as in `get_actor_runs`."""
        context.require_complete_calls(mcp_only=True)
        runs = get_actor_runs(context, attempted=attempted)
        if self.actor is None:
            return runs
        if any(run.actor is None for run in runs):
            raise context.build_missing_evidence_error("the name of an Actor that was run")
        names = {normalize_actor_name(name) for name in self.actor}
        return [run for run in runs if normalize_actor_name(run.actor or "") in names or run.actor_id in self.actor]

    def evaluate_datasets(self, context: Context, evaluate_runs: Callable[[list[ActorRun]], Finding]) -> Finding:
        """Apply `evaluate_runs` to the runs that succeeded, or to all runs if none did.

        Additional items can turn a result either way, so runs that the harness did not observe are included only if
        they make it worse for the agent.
        """

        def evaluate_successful_runs(runs: list[ActorRun]) -> Finding:
            if not runs:
                return self.build_no_run_finding()
            return evaluate_runs([run for run in runs if run.status == "SUCCEEDED"] or runs)

        reported_runs = self.select_runs(context, attempted=not context.negated)
        observed_runs = [run for run in reported_runs if run.witnessed]
        finding = evaluate_successful_runs(observed_runs)
        is_unfavorable = finding.passed == context.negated
        if is_unfavorable or len(observed_runs) == len(reported_runs):
            return finding
        return evaluate_successful_runs(reported_runs)

    def build_no_run_finding(self) -> Finding:
        """Return the failure for a trial in which the Actor was not run."""
        return Finding(False, f"expected a run of {self.actor_description}, got none")


@register_check("apify.run")
class ApifyRun(ActorCheck):
    """At least `minRuns` Actor runs ended with `status`, and at most `maxRuns` were started."""

    usual_fix_areas = ("error-messages",)

    status: RunStatus = "SUCCEEDED"
    min_runs: Count | None = Field(default=None, description="The minimum number of runs with `status`. Default: 1.")
    max_runs: Count | None = Field(default=None, description="The maximum number of runs with any status.")

    @property
    def min_count(self) -> int:
        """`min_runs`, with its default applied."""
        if self.min_runs is not None:
            return self.min_runs
        return 0 if self.max_runs == 0 else 1

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.max_runs is not None and self.min_count > self.max_runs:
            raise ValueError(f"'minRuns' ({self.min_runs}) is above 'maxRuns' ({self.max_runs}); no count can pass")
        if self.min_runs == 0 and self.max_runs is None:
            raise ValueError("'minRuns: 0' with no 'maxRuns' can never fail; add a 'maxRuns'")
        return self

    def evaluate(self, context: Context) -> Finding:
        started_runs = self.select_runs(context, attempted=True)
        if self.max_runs is not None and len(started_runs) > self.max_runs:
            limit = f"at most {format_count(self.max_runs, 'run')} of {self.actor_description}"
            return Finding(False, f"expected {limit}, got {len(started_runs)}", get_step_ids(started_runs))
        runs = self.select_runs(context)
        matching_count = sum(run.status == self.status for run in runs)
        noun = f"{self.status} run"
        if matching_count >= self.min_count:
            reason = f"found {format_count(matching_count, noun)} of {self.actor_description}"
            if self.max_runs is not None:
                reason += f" ({len(started_runs)} started, at most {self.max_runs} allowed)"
            return Finding(True, reason, get_step_ids(runs))
        if matching_count + sum(run.status is None for run in runs) >= self.min_count:
            raise context.build_missing_evidence_error("the status of an Actor run")
        statuses = quote_value([run.status for run in runs]) if runs else "no run"
        reason = f"expected at least {format_count(self.min_count, noun)} of {self.actor_description}, got {statuses}"
        return Finding(False, reason, get_step_ids(runs))


@register_check("apify.input")
class ApifyInput(ActorCheck, OperatorRule):
    """The input of every run satisfies a rule. Fails if there is no run."""

    usual_fix_areas = ("input-schema",)

    path: JsonPath | None = Field(default=None, description="The input path to test, such as `startUrls[0].url`.")
    required: NonEmptyList[JsonPath] | None = Field(
        default=None, description="Paths whose values must be neither null nor empty."
    )

    @model_validator(mode="after")
    def _require_rule(self) -> Self:
        if (self.path is None) != (self.op is None) or not (self.path or self.required):
            raise ValueError("give 'path' with 'op' and 'value', or 'required'")
        return self

    def evaluate(self, context: Context) -> Finding:
        if not self.select_runs(context):
            return self.build_no_run_finding()
        runs = self.select_runs(context, attempted=True)
        violation = find_violation(runs, lambda run: self._find_input_violation(run, context))
        pass_reason = f"the input satisfies the rule in {format_count(len(runs), 'run')}"
        if first_input := next((run.input for run in runs if run.input), None):
            pass_reason += f": {quote_value(lookup_path(first_input, self.path) if self.path else first_input)}"
        return build_finding(violation, pass_reason, get_step_ids(runs))

    def _find_input_violation(self, run: ActorRun, context: Context) -> str | None:
        label = f"the input of {run.actor or run.id}"
        if run.input is None:
            raise context.build_missing_evidence_error(label)
        if self.path and self.op:
            actual = lookup_path(run.input, self.path)
            if violation := find_operator_violation(self.op, self.value, actual, f"'{self.path}' of {label}"):
                return violation
        return find_structure_violation(run.input, label, self.required, None)


class ItemCount(Spec):
    """Inclusive bounds on a number of dataset items."""

    min: Count = 0
    max: Count | None = None

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        can_never_fail = self.min == 0 and self.max is None
        can_never_pass = self.max is not None and self.min > self.max
        if can_never_fail or can_never_pass:
            raise ValueError("give a 'min' above 0, a 'max', or both with 'min' not above 'max'")
        return self

    def is_satisfied_by(self, count: int) -> bool:
        """Return whether `count` is within the bounds."""
        return self.min <= count and (self.max is None or count <= self.max)


class ValueSet(Spec):
    """A comparison of a field's values across all items with an expected set."""

    mode: Literal["equals", "superset", "intersects"] = "equals"
    value: Annotated[list[ExpectedValue], Field(min_length=1)]

    def is_satisfied_by(self, actual_values: list[Any]) -> bool:
        """Return whether `actual_values` equal, are a superset of or intersect `value`, according to `mode`."""
        is_found = [any(is_json_match(expected, actual) for actual in actual_values) for expected in self.value]
        if self.mode == "intersects":
            return any(is_found)
        if self.mode == "superset":
            return all(is_found)
        return all(is_found) and all(
            any(is_json_match(expected, actual) for expected in self.value) for actual in actual_values
        )


@register_check("apify.items")
class ApifyItems(ActorCheck, OperatorRule):
    """The dataset items of the successful runs satisfy some rules. Rules about items fail if there are no items."""

    usual_fix_areas = ("output-format",)

    count: ItemCount | None = Field(default=None, description="`{min, max}` for the total size of those datasets.")
    required_fields: NonEmptyList[JsonPath] | None = Field(
        default=None, description="Paths that must have a value in every item."
    )
    field: JsonPath | None = Field(default=None, description="The path that `op` or `set` tests.")
    set: ValueSet | None = Field(default=None, description="`{mode: equals | superset | intersects, value}`.")
    json_schema: JsonSchema | None = Field(default=None, description="A JSON Schema that every item must satisfy.")

    @model_validator(mode="after")
    def _require_rule(self) -> Self:
        if bool(self.field) != bool(self.op or self.set):
            raise ValueError("'field' must be used together with 'op' and 'value', or with 'set'; add the missing key")
        if not (self.count or self._reads_items):
            raise ValueError("this tests nothing; give count, requiredFields, field or jsonSchema")
        return self

    @property
    def _reads_items(self) -> bool:
        return bool(self.required_fields or self.field or self.json_schema is not None)

    def evaluate(self, context: Context) -> Finding:
        return self.evaluate_datasets(context, lambda runs: self._evaluate_runs(runs, context))

    def _evaluate_runs(self, runs: list[ActorRun], context: Context) -> Finding:
        if any(run.item_count is None for run in runs):
            raise context.build_missing_evidence_error("the number of items that a run produced")
        item_count = sum(run.item_count or 0 for run in runs)
        violation = None
        if self.count and not self.count.is_satisfied_by(item_count):
            violation = f"expected {format_count_range(self.count.min, self.count.max, 'item')}, got {item_count:,}"
        elif self._reads_items and not item_count:
            violation = "expected items to test, got none"
        elif self._reads_items:
            violation = self._find_items_violation(runs) or self._find_set_violation(runs)
        could_more_items_fail = self._reads_items or (self.count and self.count.max is not None)
        if not violation and could_more_items_fail and any(run.status in ("READY", "RUNNING") for run in runs):
            raise Undecidable("a run had not finished, so it may have produced more items")
        pass_reason = f"found {format_count(item_count, 'item')}, and all rules are satisfied"
        return build_finding(violation, pass_reason, get_step_ids(runs))

    def _find_items_violation(self, runs: list[ActorRun]) -> str | None:
        """Test each recorded item against `required_fields`, `json_schema` and `op`."""
        for run in runs:
            for number, item in enumerate(run.items or (), 1):
                if run.items_projected and self.field and lookup_path(item, self.field) is MISSING:
                    raise Undecidable(f"'{self.field}' is not among the recorded fields of the items")
                violation = find_structure_violation(item, f"item {number}", self.required_fields, self.json_schema)
                if not violation and self.field and self.op:
                    label = f"'{self.field}' of item {number}"
                    violation = find_operator_violation(self.op, self.value, lookup_path(item, self.field), label)
                if violation and run.items_projected:
                    raise Undecidable(f"only some fields of the items were recorded: {violation}")
                if violation:
                    return violation
        return None

    def _find_set_violation(self, runs: list[ActorRun]) -> str | None:
        """Test the items against `set`. A pass of any rule about items requires that all items were recorded."""
        items = [item for run in runs if run.item_count for item in require_all_items(run)]
        if not (self.field and self.set):
            return None
        values: list[Any] = []
        for item in items:
            value = lookup_path(item, self.field)
            if is_list(value):
                values.extend(value)
            elif value is not MISSING:
                values.append(value)
        if self.set.is_satisfied_by(values):
            return None
        relation = {"equals": "equal", "superset": "include", "intersects": "intersect"}[self.set.mode]
        expected = quote_value(self.set.value)
        return f"expected the values of '{self.field}' to {relation} the set {expected}, got {quote_value(values)}"
