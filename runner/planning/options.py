"""The options of a run, with their validation."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

from ...backend.system.paths import StrPath
from ...contract import UsageError, suggest_name
from ...contract.results.run import CassetteMode
from ...contract.statistics.stopping import INITIAL_TRIAL_COUNT
from ..agents import Agent

DEFAULT_RETRIES = 2
MAX_CONCURRENCY = 1024
MAX_SHARDS = 1024

_MIN_VALUES = {"repeats": 1, "max_repeats": INITIAL_TRIAL_COUNT, "concurrency": 1, "limit": 1, "retries": 0}
_SEQUENCE_FIELDS = (
    "files",
    "owners",
    "subjects",
    "tags",
    "scenarios",
    "agents",
    "models",
    "skills",
    "variants",
    "judges",
)
_SANDBOX_KINDS = ("auto", "bubblewrap", "docker", "podman", "none")
_SHARD_PATTERN = re.compile(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The options of `evals run`. A sequence field also accepts a single item.

    Raises:
        UsageError: A value is out of range, or two options conflict.
    """

    suite: str | None = None
    """The suite to run. Optional if `files` identify it, or if the project has only one."""
    files: Sequence[StrPath] = ()
    """Run only the scenarios in these files or directories."""
    root: StrPath | None = None
    """The project's root directory. By default it is searched for."""
    agents: Sequence[str | Agent] = ()
    """Agent names, as `--agent` accepts them, or `Agent` instances."""
    models: Sequence[str] = ()
    """Each entry, such as "a/b" or "a/b,c/d", adds the built-in agent with those models."""
    skills: Sequence[str] = ()
    """Each entry, such as "a" or "a,b", adds an arm with those `SKILL.md` skills for every agent."""
    variants: Sequence[str] = ()
    """Each name from the profile's `variants` adds an arm for every agent."""
    repeats: int | Literal["auto"] | None = None
    """The number of trials per scenario and agent. "auto" repeats until the stopping rule is satisfied."""
    max_repeats: int | None = None
    """The upper bound for `repeats="auto"`."""
    max_cost: float | None = None
    """The cost limit in US dollars. A resumed run starts counting from zero."""
    concurrency: int | None = None
    """The maximum number of trials that run at the same time."""
    cluster: str | None = None
    """The address of a dask.distributed scheduler."""
    shard: str | None = None
    """The part of the scenarios to run, such as "2/4"."""
    retries: int = DEFAULT_RETRIES
    """The number of additional attempts after an infrastructure error."""
    owners: Sequence[str] = ()
    """Run only the scenarios of these owners."""
    subjects: Sequence[str] = ()
    """Run only the scenarios of these subjects."""
    tags: Sequence[str] = ()
    """Run only the scenarios with these tags."""
    scenarios: Sequence[str] = ()
    """Run only the scenarios with these ids."""
    only_failed: bool = False
    """Run only the scenarios whose latest trials did not all pass."""
    changed: bool = False
    """Run only the scenarios that are new or were edited since their latest trials."""
    limit: int | None = None
    """The maximum number of scenarios."""
    judges: Sequence[str] = ()
    """The judge models, in place of the profile's."""
    no_judge: bool = False
    """Decide by the checks alone."""
    rehearse: bool = False
    """Use fake servers and, by default, the agent `reference:perfect`."""
    live: bool = False
    """Let a rehearsal, an audit or a misbehaving reference agent use real servers, secrets and the network."""
    record: bool = False
    """Record MCP traffic to cassettes."""
    replay: bool = False
    """Serve MCP calls from cassettes."""
    live_on_miss: bool = False
    """With `replay`, forward a call that is not in the cassette to the live server."""
    cassettes: StrPath | None = None
    """The cassette directory."""
    series: str | None = None
    """The history series of the run. Defaults to the pull request's branch in CI, else to "main"."""
    sandbox: str | None = None
    """The sandbox kind, in place of the profile's."""
    resume: str | None = None
    """The id of a run to continue."""
    from_dataset: bool = False
    """Load the scenarios from the suite's Langfuse dataset."""
    upload: bool = False
    """Equivalent to cli-bench's `upload: always`."""

    def __post_init__(self) -> None:
        for name in _SEQUENCE_FIELDS:
            value = getattr(self, name)
            if isinstance(value, str | os.PathLike | Agent):
                object.__setattr__(self, name, [value])
        self._validate_values()
        self._validate_combinations()

    def _validate_values(self) -> None:
        if isinstance(self.repeats, str) and self.repeats != "auto":
            raise UsageError(f"--repeats takes an integer or auto, got '{self.repeats}'")
        for name, minimum in _MIN_VALUES.items():
            value = getattr(self, name)
            if value not in (None, "auto") and value < minimum:
                raise UsageError(f"--{name.replace('_', '-')} must be at least {minimum}, got {value}")
        if self.concurrency and self.concurrency > MAX_CONCURRENCY:
            raise UsageError(f"--concurrency is limited to {MAX_CONCURRENCY}, got {self.concurrency}")
        if self.max_cost is not None and not 0 < self.max_cost < inf:
            raise UsageError(f"--max-cost takes a number of US dollars above 0, got {self.max_cost}")
        shard_index, shard_count = self.shard_index_and_count
        if not 1 <= shard_index <= shard_count <= MAX_SHARDS:
            raise UsageError(
                f"--shard takes I/N with I from 1 to N, and N up to {MAX_SHARDS}, such as 2/4; got '{self.shard}'"
            )
        if self.cluster == "":
            raise UsageError("--cluster is empty; pass the scheduler's address, such as tcp://127.0.0.1:8786")
        if self.sandbox is not None and self.sandbox not in _SANDBOX_KINDS:
            raise UsageError(f"unknown sandbox '{self.sandbox}'; {suggest_name(self.sandbox, _SANDBOX_KINDS)}")

    def _validate_combinations(self) -> None:
        if self.max_repeats and self.repeats != "auto" and not self.resume:
            raise UsageError("--max-repeats requires --repeats auto; add that, or use --repeats N")
        if self.cluster and self.record:
            raise UsageError("--record would leave the cassettes on the workers; record without --cluster")
        if self.judges and self.no_judge:
            raise UsageError("--judge and --no-judge contradict each other; remove one")
        if self.record and self.replay:
            raise UsageError("--record and --replay contradict each other; remove one")
        if self.live_on_miss and not self.replay:
            raise UsageError("--live-on-miss applies only to a replay; add --replay, or remove it")
        if self.cassettes is not None and not (self.record or self.replay):
            raise UsageError("--cassettes only sets the cassette directory; add --record or --replay")

    @property
    def shard_index_and_count(self) -> tuple[int, int]:
        """The two numbers of `shard`: (1, 1) if it is not set, and (0, 0) if it is malformed."""
        if self.shard is None:
            return 1, 1
        match = _SHARD_PATTERN.fullmatch(self.shard)
        return (int(match[1]), int(match[2])) if match else (0, 0)

    @property
    def cassette_mode(self) -> CassetteMode | None:
        """The mode that `record`, `replay` and `live_on_miss` select."""
        if self.record:
            return "record"
        if self.live_on_miss:
            return "replay-or-live"
        return "replay" if self.replay else None

    def get_cassette_directory(self, root: StrPath) -> str | None:
        """Return `cassettes` relative to the project directory `root`, or None if it is not set."""
        return None if self.cassettes is None else os.path.relpath(os.path.realpath(self.cassettes), root)

    def get_arm_names(self, default_agents: Sequence[str] = ()) -> list[str]:
        """Return the requested agents, or else `default_agents`, followed by their combinations with `skills`."""
        names = [agent if isinstance(agent, str) else agent.name for agent in self.agents]
        models = (model.strip() for entry in self.models for model in entry.split(","))
        names += (f"builtin:{model}" for model in models if model)
        names = names or list(default_agents)
        skill_arms = [f"{name}+{entry.replace(',', '+')}" for name in names for entry in self.skills]
        return list(dict.fromkeys(names + skill_arms))
