"""Route an agent CLI's model requests to the observers of tools and skills."""

from collections.abc import Iterable
from pathlib import Path

lazy from starlette.requests import Request

from ....contract import is_object
from ...transcripts import Transcript
from ...transcripts.values import parse_agent_json
from ...trial.context import Trial
from .skill_observer import SkillObserver
from .tool_observer import ToolObserver


class RequestObserver:
    """Observes the model requests of `trial`, whose CLI can discover the skills in `skill_directories`."""

    def __init__(self, trial: Trial, skill_directories: Iterable[Path]) -> None:
        self._trial = trial
        self.tools = ToolObserver(trial.call_log)
        self.skills = SkillObserver(skill_directories, trial.scenario)

    def observe_request(self, _request: Request, body: bytes) -> None:
        """Observe the raw request `body`."""
        self.skills.observe_request(body)
        if self._trial.mcp_urls and is_object(payload := parse_agent_json(body)):
            self.tools.observe_request(payload, body)

    def record_observations(self, transcript: Transcript) -> None:
        """Add what the requests contained to `transcript`."""
        self.tools.record_observations(transcript)
        self.skills.record_observations(transcript)
