"""Record which skills are loaded. A skill is loaded when its instructions appear in a model request.

This does not depend on how the agent obtains them: with a skill tool, a file tool or a shell, or in a subagent.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ....contract import Scenario
from ....contract.checks.skills import SkillLoaded
from ....contract.trace.discovery import ToolLoss
from ...transcripts import Transcript
from ..skills import read_skill_file
from .fragments import split_fragments

_FRONT_MATTER = re.compile(r"\A---\s*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_NAME_FIELD = re.compile(r"^name:[ \t]*[\"']?([^\s\"']+)", re.MULTILINE)
_DESCRIPTION_FIELD = re.compile(r"^description:(?:\s*[>|][+-]?)?\s*(.+)", re.MULTILINE)
# Claude Code replaces arguments, variables and inline commands when it loads a skill.
_SUBSTITUTION = re.compile(r"\$\{?\w+(?:\[\d+\])?\}?|!`[^`]*`")
# Several lines are required, so that a search that prints one of them does not count as loading the skill.
_FINGERPRINT_SIZE = 5
_DESCRIPTION_PREFIX_LENGTH = 30


class _Skill(NamedTuple):
    names: set[str]
    """The directory name, and the `name` in the front matter."""
    front_matter: str
    fragments: list[bytes]
    """The fragments of the instructions."""


def _read_skill(directory: Path) -> _Skill:
    text = read_skill_file(directory)
    match = _FRONT_MATTER.match(text)
    front_matter = match[1] if match else ""
    instructions = _SUBSTITUTION.sub("\n", text[match.end() :] if match else text)
    return _Skill({directory.name, *_NAME_FIELD.findall(front_matter)}, front_matter, split_fragments(instructions))


class SkillObserver:
    """Searches a trial's model requests for the instructions of its skills.

    Args:
        directories: The directories of the skills that the CLI can discover.
        scenario: The trial's scenario. Its checks may name other skills, such as those of a plug-in.
    """

    def __init__(self, directories: Iterable[Path], scenario: Scenario) -> None:
        self._skills: list[_Skill] = []
        for directory in directories:
            with suppress(OSError):  # The CLI cannot load an unreadable skill either.
                self._skills.append(_read_skill(directory))
        self._checked_names = [check.name for check in scenario.list_all_checks() if isinstance(check, SkillLoaded)]
        self._follow_ups = "\n".join(scenario.follow_ups).encode()
        self._fingerprints: list[tuple[set[str], list[bytes]]] | None = None
        self._installed_names: set[str] = set()
        self._loaded_names: set[str] = set()
        self._losses: list[ToolLoss] = []

    def observe_request(self, body: bytes) -> None:
        """Record the skills whose instructions are in the raw request `body`."""
        if self._fingerprints is None:
            self._fingerprints = [(skill.names, self._select_fingerprint(skill, body)) for skill in self._skills]
            self._observe_catalog(body)
        for names, fragments in self._fingerprints:
            if fragments and not names <= self._loaded_names and all(fragment in body for fragment in fragments):
                self._loaded_names |= names

    def _select_fingerprint(self, skill: _Skill, first_body: bytes) -> list[bytes]:
        """Return the first fragments of `skill` that no other text of the trial explains."""
        other_fragments = {
            fragment for other in self._skills if other.names.isdisjoint(skill.names) for fragment in other.fragments
        }
        other_text = skill.front_matter.encode() + self._follow_ups
        fragments = [fragment for fragment in skill.fragments if fragment not in other_text]
        fragments = [fragment for fragment in fragments if fragment not in other_fragments] or fragments
        # If the first request contains everything, the prompt invoked the skill, as `$name` does in Codex.
        if new_fragments := [fragment for fragment in fragments if fragment not in first_body]:
            return new_fragments[:_FINGERPRINT_SIZE]
        return fragments

    def _observe_catalog(self, first_body: bytes) -> None:
        """Record the skills that the first request lists, and those whose description it omits."""
        self._installed_names = {name for name in self._checked_names if _is_listed([name], first_body)}
        for skill in self._skills:
            self._installed_names |= skill.names
            name = min(skill.names)
            description = "".join(_DESCRIPTION_FIELD.findall(skill.front_matter)[:1])
            if not _is_listed(sorted(skill.names), first_body):
                message = f"the model is not told about the skill '{name}'; check its front matter"
            elif not all(part in first_body for part in split_fragments(description[:_DESCRIPTION_PREFIX_LENGTH])):
                message = f"the model sees the name of the skill '{name}', but not its description"
            else:
                continue
            self._losses.append(ToolLoss(kind="skill-description-removed", message=message))

    def record_observations(self, transcript: Transcript) -> None:
        """Add the installed and the loaded skills to `transcript`, if a request was observed."""
        if self._fingerprints is not None:
            transcript.installed_skills = sorted(self._installed_names) or None
            transcript.loaded_skills = sorted(self._loaded_names)
            transcript.skill_losses = self._losses or None


def _is_listed(names: Sequence[str], body: bytes) -> bool:
    """Return whether a skill catalog in `body` has one of `names`, as `- NAME`, `- PLUGIN:NAME` or `<name>NAME`."""
    name = b"(?:" + b"|".join(re.escape(name.encode()) for name in names) + b")"
    return re.search(rb"\\n- (?:[\w-]+:)?" + name + rb"(?::|\\n)|<name>" + name + b"</name>", body) is not None
