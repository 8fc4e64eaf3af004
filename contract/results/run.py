"""The stored description of a run: what was selected, and with which settings."""

from typing import Any, Literal

from pydantic import Field

from ..base import Record
from ..spec.profile import FixArea, Thresholds
from ..statistics.stopping import StoppingRule

Format = Literal["probeai", "cli-bench"]
Upload = Literal["always", "never"]
CassetteMode = Literal["record", "replay", "replay-or-live"]


class Selection(Record):
    """The filters that select scenarios. A scenario must match at least one value of every non-empty filter."""

    files: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    scenarios: tuple[str, ...] = ()
    limit: int | None = None


class Source(Record):
    """The files in another tool's format that a suite was translated from. Paths are relative to the project."""

    format: Format
    files: list[str] = Field(min_length=1)
    folder: str | None = None
    """The working directory of ProbeAI's commands."""


class CiJob(Record):
    """The CI job that started a run."""

    commit: str | None = None
    branch: str | None = None
    url: str | None = None


class VariantArm(Record):
    """An agent that runs with a variant."""

    agent: str
    """The control arm: the same agent without the variant."""
    variant: str
    hash: str


class AutoRepeats(Record):
    """The settings of `--repeats auto`."""

    most: int
    """The maximum number of trials per scenario and agent."""
    bars: dict[str, float]
    """The pass-rate threshold of each agent, in percent."""

    def get_stopping_rule(self, agent: str) -> StoppingRule:
        """Return the stopping rule for the scenarios of `agent`."""
        return StoppingRule(self.bars[agent], self.most)


class Shard(Record):
    """The position of a run among the shards of a larger run."""

    index: int
    count: int
    group: str
    """A hash of the settings that all shards of the run have in common."""
    pipeline: str | None = None
    all_scenarios: list[str]


class Run(Record):
    """One execution of a suite."""

    id: str = Field(pattern=r"^\w[\w-]*$")
    suite: str
    series: str
    started_at: int
    agents: list[str]
    scenarios: list[str]
    repeats: int
    selection: Selection
    rehearsal: bool = False
    imported: bool = False
    from_dataset: bool = False
    sandbox: str | None = None
    sandbox_explicit: bool = False
    """Whether the user requested a sandbox, which then also applies to `command` agents."""
    live: bool = False
    """Whether `--live` exempts a rehearsal and the misbehaving reference agents from confinement."""
    thresholds: Thresholds | None = None
    skill_labels: dict[str, str]
    wrong_subject_label: str
    subject_kind: str | None = None
    fix_areas: list[FixArea] | None = None
    judge: dict[str, Any] | None = None
    """The profile's judge settings, so that the run can be judged on a machine without the suite."""
    judges: list[str] | None = None
    """The models that judge each trial as it finishes."""
    scenario_judges: dict[str, str] | None = None
    """The judge model by scenario ID, if scenarios specify their own. Scenarios without an entry are not judged."""
    fewer_repeats: dict[str, int] | None = None
    """The trial count by scenario ID, for scenarios with fewer trials than `repeats`."""
    source: Source | None = None
    upload: Upload | None = None
    suite_hash: str | None = None
    ci: CiJob | None = None
    cassette_mode: CassetteMode | None = None
    cassette_folder: str | None = None
    """The cassette directory, relative to the project. None for the default directory."""
    variants: dict[str, VariantArm] | None = None
    """The entries of `agents` that run with a variant."""
    auto_repeats: AutoRepeats | None = None
    """If set, `repeats` is the number of initial trials that every scenario runs. Rates count only those."""
    shard: Shard | None = None
    joined: list[str] | None = None
    """For a run merged from shards: the IDs of the shards, under which its results are stored."""
    agent_files: dict[str, str] | None = None
    """The hash of each agent skill (`SKILL.md` directory), and of each program that an agent's command refers to."""
    script_hashes: dict[str, str] | None = None
    """One hash of the project files that a scenario's commands, servers and plug-ins run, by scenario ID."""

    @property
    def skill_arms(self) -> dict[str, str]:
        """For each of `unchanged_agents` that is named AGENT+SKILL: the same agent without skills, if it ran too."""
        agents = sorted(self.unchanged_agents, key=len)
        return {
            arm: control
            for arm in self.unchanged_agents
            if (control := next((agent for agent in agents if arm.startswith(f"{agent}+")), None))
        }

    @property
    def storage_ids(self) -> list[str]:
        """The run IDs under which this run's results are stored."""
        return self.joined or [self.id]

    @property
    def replayed(self) -> bool:
        """Whether tool results come from cassettes."""
        return self.cassette_mode not in (None, "record")

    @property
    def kind(self) -> str | None:
        """The title of a run that does not use the live subjects. None for a live run."""
        if self.rehearsal:
            return "Rehearsal"
        return "Replay" if self.replayed else None

    @property
    def unchanged_agents(self) -> list[str]:
        """The agents that run without a variant."""
        return [agent for agent in self.agents if agent not in (self.variants or ())]

    @property
    def variant_names(self) -> list[str]:
        return list(dict.fromkeys(arm.variant for arm in (self.variants or {}).values()))

    @property
    def format(self) -> Format | None:
        """The format that the suite was translated from. None for a native suite."""
        return self.source.format if self.source else None

    @property
    def uses_scenario_judges(self) -> bool:
        """Whether `judges` came from the scenarios. False if `--judge` overrode them or the run has no judge."""
        if not self.judges:
            return False
        return set(self.judges) == set((self.scenario_judges or {}).values())

    @property
    def trials_per_agent(self) -> int:
        if self.fewer_repeats:
            return sum(map(self.get_repeat_count, self.scenarios))
        return len(self.scenarios) * self.repeats

    @property
    def planned_trial_count(self) -> int:
        return len(self.agents) * self.trials_per_agent

    @property
    def is_full(self) -> bool:
        """Whether the run covers the whole suite: it is not imported, sharded or filtered."""
        return not (self.imported or self.shard or self.selection.to_data())

    def get_threshold(self, agent: str) -> float | None:
        """Return the pass rate that `agent` must reach, in percent. A variant arm has that of its control arm."""
        thresholds = self.thresholds
        if thresholds is None:
            return None
        if self.variants and agent in self.variants:
            agent = self.variants[agent].agent
        model = agent.partition(":")[2]
        threshold = thresholds.models.get(agent, thresholds.models.get(model, thresholds.default))
        return None if threshold is None else max(0, threshold - thresholds.tolerance)

    def get_repeat_count(self, scenario: str) -> int:
        """Return the planned number of trials of `scenario` per agent."""
        return self.fewer_repeats.get(scenario, self.repeats) if self.fewer_repeats else self.repeats

    def is_counted_in_rates(self, trial_number: int) -> bool:
        """Return whether rates include the trial `trial_number`. They exclude those that `--repeats auto` adds."""
        return self.auto_repeats is None or trial_number <= self.repeats

    def should_judge(self, scenario: str) -> bool:
        """Return whether the trials of `scenario` are eligible for judging."""
        return self.scenario_judges is None or scenario in self.scenario_judges

    def resolve_judges(self, scenario_judges: dict[str, str] | None) -> list[str] | None:
        """Return the value that `judges` should have if the scenarios' judge models change to `scenario_judges`."""
        if not self.uses_scenario_judges:
            return self.judges
        return sorted(set(scenario_judges.values())) if scenario_judges else None
