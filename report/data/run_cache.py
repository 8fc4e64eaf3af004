"""The aggregates of a run that its history needs, cached on disk so that old results are read only once."""

import statistics
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from pydantic import ValidationError

from ...backend.storage import Store
from ...backend.system.atomic import write_atomically
from ...contract import AgentSummary, Rate, Run, RunSummary, Tally, TrialResult, UsageError
from ...contract.analysis.comparison import ScenarioVersion
from ...contract.base import Record

_CACHE_DIRECTORY = "cache/digests-3"
OUTCOME_LETTERS = {True: "p", False: "f", None: "i"}


class CompactRate(Record):
    """A `Rate` in which equal tallies are counted instead of listed."""

    tallies: list[tuple[int, int, int]]
    """Each is (passes, decided trials, number of scenarios with that tally)."""
    inconclusive: int

    @classmethod
    def from_rate(cls, rate: Rate) -> Self:
        """Return the compact form of `rate`."""
        tallies = [(tally.passes, tally.decided, count) for tally, count in Counter(rate.tallies).items()]
        return cls(tallies=tallies, inconclusive=rate.inconclusive)

    def to_rate(self) -> Rate:
        """Expand this to a `Rate`."""
        tallies: list[Tally] = []
        for passes, decided, scenario_count in self.tallies:
            tallies += [Tally(passes, decided)] * scenario_count
        return Rate(tallies, self.inconclusive)


class ArmDigest(Record):
    """The aggregates of one agent in a run."""

    rates: dict[str, CompactRate]
    """Keyed by `pass`, `found` and `works`."""
    covers_run: bool
    """Whether the agent has a trial of every scenario that the run planned."""
    model: str | None
    agent_version: str | None
    cost_usd: float | None
    median_secs: float | None
    outcomes: str
    """One space-separated word for each of `RunDigest.scenarios`, with a letter of `OUTCOME_LETTERS` for each trial."""


class RunDigest(Record):
    """The cached aggregates of a run."""

    stamp: tuple[int, int, int]
    """The cache key: the number of gradings, the newest grading's timestamp and the run's modification timestamp."""
    arms: dict[str, ArmDigest]
    judges: list[str]
    judge_versions: list[str]
    scenarios: dict[str, tuple[str, int, int, int]]
    """For each scenario, its hash and its passed, failed and inconclusive trials over all arms."""
    task_hashes: dict[str, str | None]

    def get_version(self, scenario: str) -> ScenarioVersion:
        """Return the hashes of `scenario` in this run."""
        return ScenarioVersion(self.scenarios[scenario][0], self.task_hashes[scenario])


def load_run_digest(store: Store, run: Run, summary: RunSummary | None = None) -> RunDigest:
    """Return the digest of a run, from the cache if it is current.

    Args:
        store: The store that contains `run`.
        run: The run to aggregate.
        summary: The run's summary, if the caller has already loaded it.
    """
    revision = store.get_revision(run.id)
    cache_key = (revision.grading_count, revision.last_graded_at, store.get_updated_at(run.id) or 0)
    path = store.data_directory / _CACHE_DIRECTORY / f"{run.id}.json"
    with suppress(OSError, ValidationError):
        cached = RunDigest.model_validate_json(path.read_bytes())
        if cached.stamp == cache_key:
            return cached
    digest = _build_run_digest(store, summary or store.load_summary(run), cache_key)
    # The caller's summary may be older than the cache key, so a digest of it is not cached.
    if summary is None:
        # With a read-only data directory, reports are only slower.
        with suppress(OSError), write_atomically(path) as file:
            file.write(digest.model_dump_json().encode())
    return digest


def compute_median_seconds(trials: Iterable[TrialResult]) -> float | None:
    """Return the median duration of `trials`, or None if none of them has a duration."""
    durations = [trial.duration_secs for trial in trials if trial.duration_secs is not None]
    return statistics.median(durations) if durations else None


def _build_run_digest(store: Store, summary: RunSummary, cache_key: tuple[int, int, int]) -> RunDigest:
    scenarios: dict[str, tuple[str, int, int, int]] = {}
    for trial in summary.unchanged_trials:
        _, passes, failures, inconclusive = scenarios.get(trial.scenario, ("", 0, 0, 0))
        passed = trial.passed
        scenarios[trial.scenario] = (
            trial.scenario_hash or "",
            passes + (passed is True),
            failures + (passed is False),
            inconclusive + (passed is None),
        )
    judgements = [trial.judgement for trial in summary.trials if trial.judgement]
    votes = (vote for judgement in judgements for vote in judgement.votes or ())
    agents = [agent for agent in summary.agents if agent.agent in summary.run.unchanged_agents]
    return RunDigest(
        stamp=cache_key,
        arms={agent.agent: _build_arm_digest(store, summary, agent, scenarios) for agent in agents},
        judges=sorted({vote.model for vote in votes if not vote.adjudicator}),
        judge_versions=sorted({judgement.version for judgement in judgements if judgement.version}),
        scenarios=scenarios,
        task_hashes={trial.scenario: trial.task_hash for trial in summary.trials if not trial.variant},
    )


def _build_arm_digest(store: Store, summary: RunSummary, agent: AgentSummary, scenario_ids: Iterable[str]) -> ArmDigest:
    trials = [trial for trial in summary.trials if trial.agent == agent.agent]
    provenance = None
    if sample := next((trial for trial in trials if not trial.fault), None):
        with suppress(UsageError):
            provenance = store.load_trace(sample).trace.provenance
    outcomes = dict.fromkeys(scenario_ids, "")
    for trial in trials:
        outcomes[trial.scenario] += OUTCOME_LETTERS[trial.passed]
    rates = {"pass": agent.rate, "found": agent.found, "works": agent.works}
    return ArmDigest(
        rates={name: CompactRate.from_rate(rate) for name, rate in rates.items() if rate},
        covers_run=len({trial.scenario for trial in trials}) == len(summary.run.scenarios),
        model=provenance and provenance.model,
        agent_version=provenance and provenance.agent_version,
        cost_usd=agent.usage.cost_usd,
        median_secs=compute_median_seconds(trials),
        outcomes=" ".join(outcomes.values()),
    )
