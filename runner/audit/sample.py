"""A passing trace from which mutants are derived, with the analysis and grading that they share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...contract import (
    Case,
    Check,
    CheckResult,
    Context,
    Evidence,
    Step,
    ToolCall,
    Trace,
    Verdict,
    decide_verdict,
    run_check,
    run_checks,
)
from ...contract.checks.cites import find_cited_values
from ...contract.checks.commands import ProcessOutput
from ...contract.checks.grounded import get_source_calls, join_prompts
from ...contract.checks.subject import SubjectUsed
from ...contract.grading.redacted import hash_check_rule
from ..agents.reference.value_mutation import extract_words


@dataclass(frozen=True)
class PassingSample:
    """A trace that passes the checks of its scenario."""

    trace: Trace
    case: Case
    idle_evidence: Evidence | None
    """What the collectors find when the agent does nothing. None if that is unknown."""

    @cached_property
    def context(self) -> Context:
        """The context in which checks evaluate `trace`."""
        return Context.from_trace(self.trace, self.case)

    @cached_property
    def prompt(self) -> str:
        """All of the user's messages."""
        return join_prompts(self.context)

    @cached_property
    def prompt_words(self) -> set[str]:
        """The words of `prompt`."""
        return extract_words(self.prompt)

    @cached_property
    def source_calls(self) -> list[ToolCall]:
        """The calls that did the work, and whose results the answer can be based on."""
        return get_source_calls(self.context)

    @cached_property
    def cited_values(self) -> list[str | float]:
        """The values that the answer took from tool results. A lowercase word such as "sent" may match by chance."""
        values = find_cited_values(self.context, self.source_calls)
        return [value for value in values if not (isinstance(value, str) and value.isalpha() and value.islower())]

    @cached_property
    def subject_step_ids(self) -> set[str]:
        """The ids of the steps that ran the subject."""
        subject_checks = (check for check in self.case.scenario.checks if isinstance(check, SubjectUsed))
        result = run_check(next(subject_checks, None) or SubjectUsed(type="subject.used"), self.context)
        return set(result.steps) if result.status == "pass" else set()

    @cached_property
    def no_effect_evidence(self) -> Evidence:
        """The evidence of a trial in which no call had any effect."""
        evidence = self.trace.evidence
        update: dict[str, Any] = {
            "actor_runs": None if evidence.actor_runs is None else [],
            "reference": evidence.reference,
        }
        return (self.idle_evidence or Evidence()).model_copy(update=update)

    @cached_property
    def changed_paths(self) -> list[str]:
        """The workspace files that the agent created or modified."""
        after = self.trace.evidence.workspace
        before = self.no_effect_evidence.workspace
        if after is None or before is None:
            return []
        unchanged = {(file.path, file.sha256) for file in before.files}
        return [file.path for file in after.files if not file.is_folder and (file.path, file.sha256) not in unchanged]

    @cached_property
    def has_side_effects(self) -> bool:
        """Whether the trial had an effect other than its answer and its Actor runs."""
        if self.changed_paths:
            return True
        evidence = self.no_effect_evidence.model_copy(update={"actor_runs": self.trace.evidence.actor_runs})
        if evidence == self.trace.evidence:
            return False
        original_statuses = [result.status for result in self.run_checks(self.trace)]
        return original_statuses != [result.status for result in self.run_checks(self.copy_trace(evidence=evidence))]

    @property
    def has_observable_work(self) -> bool:
        """Whether the trial has a source call or a side effect."""
        return bool(self.source_calls) or self.has_side_effects

    @property
    def should_mutate_answer(self) -> bool:
        """The answer is not mutated if the trial has side effects and no check reads `trace.answer`."""
        return any(map(_reads_answer, self.case.scenario.list_all_checks())) or not self.has_side_effects

    def copy_trace(self, *, steps: list[Step] | None = None, answer: str | None = None, **fields: Any) -> Trace:
        """Return a modified copy of `trace`.

        Args:
            steps: Replaces the steps.
            answer: Replaces the answer, also in the last turn and in the agent's stdout.
            **fields: Other fields of `Trace` to replace.
        """
        steps = list(self.trace.steps if steps is None else steps)
        if answer is not None:
            fields["answer"] = answer
            if steps and steps[-1].kind == "turn":
                steps[-1] = steps[-1].model_copy(update={"text": answer})
            process = self.trace.process
            if self.trace.answer and process and process.stdout:
                stdout = process.stdout.replace(self.trace.answer, answer)
                fields["process"] = process.model_copy(update={"stdout": stdout})
        return self.trace.model_copy(update={"steps": steps, **fields})

    def run_checks(self, trace: Trace, case: Case | None = None) -> list[CheckResult]:
        """Run the checks of `case`, by default the sample's own, on `trace`, a copy of the sample's trace."""
        case = case or self.case
        if recorded_statuses := self.trace.before_masking:
            statuses = self._update_unredacted_statuses(trace, case, recorded_statuses)
            trace = trace.model_copy(update={"before_masking": statuses})
        return run_checks(trace, case)

    def compute_verdict(self, trace: Trace) -> Verdict:
        """Return the verdict of the scenario's checks on `trace`."""
        return decide_verdict(trace, self.case.scenario, self.run_checks(trace)).verdict

    def evaluate_candidate(self, check: Check, trace: Trace) -> str:
        """Return the status of `check`, which the scenario does not have, on `trace`."""
        scenario = self.case.scenario.model_copy(update={"checks": [check]})
        return self.run_checks(trace, replace(self.case, scenario=scenario))[0].status

    def _update_unredacted_statuses(self, trace: Trace, case: Case, recorded: dict[str, Any]) -> dict[str, Any]:
        """A status that was recorded before redaction stays valid only if the mutation does not affect its check."""
        mutated_context = Context.from_trace(trace, case)
        statuses: dict[str, Any] = {}
        for check in case.scenario.checks:
            rule_hash = hash_check_rule(check)
            if rule_hash in recorded:
                original = run_check(check, self.context)
                mutated = run_check(check, mutated_context)
                statuses[rule_hash] = recorded[rule_hash] if original.reason == mutated.reason else mutated.status
        return statuses


def _reads_answer(check: Check) -> bool:
    if isinstance(check, ProcessOutput):
        return bool(check.stdout)
    return check.type.startswith("answer.") or check.type in ("contains", "regex")
