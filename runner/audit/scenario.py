"""Mutation testing for one passing trace: finds the mutants that the scenario's checks accept."""

from itertools import groupby
from typing import NamedTuple

from pydantic import ValidationError

from ...contract import Trace, parse_check
from .equivalents import generate_equivalent_traces
from .mutations import Mutant, MutationKind, generate_mutants
from .sample import PassingSample
from .suggestions import format_inline_yaml, generate_candidate_checks


class Survivor(NamedTuple):
    """A mutant that passed. The field names are keys of the audit's JSON output."""

    damage: MutationKind
    description: str
    without_work: bool
    add_check: str | None
    """YAML for a check that passes the sample and fails the mutant. None if the sample has nothing to test."""


class Brittleness(NamedTuple):
    """An equivalent trace that did not pass. The field names are keys of the audit's JSON output."""

    change: str
    checks: list[str]
    """The ids of the checks whose status changed."""


class SampleFindings(NamedTuple):
    """The result of `audit_sample`."""

    mutant_count: int
    survivors: list[Survivor]
    brittle: list[Brittleness]
    undecided_kinds: list[MutationKind]
    """The kinds whose mutants were inconclusive while the evidence of an idle trial was unknown."""


def audit_sample(sample: PassingSample) -> SampleFindings:
    """Grade the mutants and the equivalent traces of `sample`."""
    equivalent_traces = generate_equivalent_traces(sample)
    verdicts = [(mutant, sample.compute_verdict(mutant.trace)) for mutant in generate_mutants(sample)]
    surviving_mutants = [mutant for mutant, verdict in verdicts if verdict == "pass"]
    brittle = [
        Brittleness(change, _find_affected_checks(sample, trace))
        for change, trace in equivalent_traces.items()
        if sample.compute_verdict(trace) != "pass"
    ]
    undecided_kinds: list[MutationKind] = []
    if sample.idle_evidence is None:
        undecided_kinds = [mutant.kind for mutant, verdict in verdicts if verdict == "inconclusive"]
    return SampleFindings(
        mutant_count=len(verdicts),
        survivors=_build_survivors(sample, surviving_mutants, [sample.trace, *equivalent_traces.values()]),
        brittle=brittle,
        undecided_kinds=[*dict.fromkeys(undecided_kinds)],
    )


def _build_survivors(sample: PassingSample, mutants: list[Mutant], valid_traces: list[Trace]) -> list[Survivor]:
    """Return one survivor for each distinct combination of mutation kind and suggested check."""
    survivors: dict[tuple[MutationKind, str | None], Survivor] = {}
    for (kind, description), group in groupby(mutants, key=lambda mutant: (mutant.kind, mutant.description)):
        similar_mutants = list(group)
        suggestion = _suggest_check(sample, similar_mutants, valid_traces)
        survivor = Survivor(kind, description, similar_mutants[0].without_work, suggestion)
        survivors.setdefault((kind, suggestion), survivor)
    return list(survivors.values())


def _find_affected_checks(sample: PassingSample, trace: Trace) -> list[str]:
    result_pairs = zip(sample.run_checks(sample.trace), sample.run_checks(trace), strict=True)
    return [original.id for original, changed in result_pairs if original.status != changed.status]


def _suggest_check(sample: PassingSample, mutants: list[Mutant], valid_traces: list[Trace]) -> str | None:
    """Return the YAML of the first candidate check that fails all `mutants` and passes all `valid_traces`."""
    for candidate in generate_candidate_checks(sample, mutants[0].kind):
        try:
            check = parse_check(candidate)
        except ValidationError:
            continue
        kills_mutants = all(sample.evaluate_candidate(check, mutant.trace) == "fail" for mutant in mutants)
        if kills_mutants and all(sample.evaluate_candidate(check, trace) == "pass" for trace in valid_traces):
            return format_inline_yaml(candidate)
    return None
