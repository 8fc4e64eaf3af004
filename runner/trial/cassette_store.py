"""The location of a suite's cassettes, and whether a run records or replays them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote

from ...contract import hash_json
from ...contract.results.run import CassetteMode

DEFAULT_CASSETTE_DIRECTORY = "cassettes"
_MAX_FILE_NAME_LENGTH = 100


@dataclass(frozen=True, slots=True)
class CassetteStore:
    """A directory of cassettes. Each trial has its own file, so that trials and runs can record concurrently."""

    directory: Path
    mode: CassetteMode

    @classmethod
    def from_suite(cls, parent_directory: Path, suite: str, mode: CassetteMode, *, rehearsal: bool) -> Self:
        """Return the store of a suite.

        Args:
            parent_directory: The directory that contains every suite's cassettes.
            suite: The suite's name.
            mode: Whether to record or replay.
            rehearsal: Whether the run uses fake servers. Its cassettes have their own directory, so that they never
                overwrite a live recording and are never replayed as one.
        """
        return cls(parent_directory / (f"{suite}+rehearsal" if rehearsal else suite), mode)

    @property
    def is_replaying(self) -> bool:
        """Whether calls are answered from cassettes."""
        return self.mode != "record"

    @property
    def is_offline(self) -> bool:
        """Whether no live server is started, even for a call that no cassette has."""
        return self.mode == "replay"

    def get_path(self, scenario: str, agent: str, trial: int) -> Path:
        """Return the path of the cassette for trial number `trial` of `agent` on `scenario`."""
        return self.directory / _to_file_name(scenario) / f"{_to_file_name(agent)}.{trial}.json"

    def list_paths(self, scenario: str) -> list[Path]:
        """Return the paths of the existing cassettes of `scenario`, sorted."""
        return sorted((self.directory / _to_file_name(scenario)).glob("[!.]*.json"))


def _to_file_name(name: str) -> str:
    """Return a readable file name that is unique to `name`, even on a case-insensitive file system."""
    escaped_name = quote(name, safe="@+=,").replace("%2F", "-").replace("%3A", "-").replace("%20", "-")
    escaped_name = escaped_name[:_MAX_FILE_NAME_LENGTH]
    if escaped_name == name == name.lower() and name[0] != ".":
        return name
    return f"{escaped_name.lstrip('.')}-{hash_json(name)[:6]}"
