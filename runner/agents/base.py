"""The interface that every agent adapter implements."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from ...backend import Suite, Task
from ...contract import AgentSpec
from ...contract.spec.proxy import Variant
from ..transcripts import Transcript
from ..trial.context import Trial


class Agent:
    """An agent under evaluation. One instance serves all the trials of a run, from several threads.

    Args:
        spec: The agent's name and settings.
    """

    is_sandboxed: ClassVar[bool] = True
    """Whether the agent runs in the sandbox when a scenario grants it a shell."""
    supports_sandbox: ClassVar[bool] = False
    """If not `is_sandboxed`: whether the agent runs in a sandbox that the user requests. Otherwise that is refused."""
    misbehaves: bool = False
    """Whether the agent does wrong or incomplete work on purpose. Its trials are confined unless `--live` is given."""
    supports_simulated_user: ClassVar[bool] = True
    """Whether a scenario's simulated user talks to the agent. If so, the user's model needs a key."""
    programs: ClassVar[tuple[str, ...]] = ()
    """The executables that must be on PATH."""
    key_variables: tuple[str, ...] = ()
    """The environment variables that can hold the agent's API key. If one is set, it can be the default agent."""
    variant: tuple[str, Variant] | None = None
    """The name and definition of the variant that the MCP proxy applies, if this agent is a variant's arm."""

    def __init__(self, spec: AgentSpec) -> None:
        self.spec = spec
        self.name = spec.name

    def problems(self, suite: Suite, tasks: Sequence[Task], environ: Mapping[str, str]) -> Iterable[str]:
        """Return a message for each reason why the agent cannot run. Called once, before any trial starts.

        The caller already checks `programs` and `key_variables`.

        Args:
            suite: The suite to run.
            tasks: The selected tasks of `suite`.
            environ: The harness's environment variables.
        """
        return ()

    def run(self, trial: Trial) -> Transcript:
        """Run the agent on `trial` and return its transcript."""
        raise NotImplementedError
