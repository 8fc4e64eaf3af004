"""Agent skills: directories with a `SKILL.md` that one arm of a run receives, to measure whether they help."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...backend import Suite
from ...contract import AgentSpec, suggest_name
from ..trial.context import Trial, TrialFault
from .home import get_agent_path

SKILLS_VARIABLE = "EVALS_SKILLS_DIR"
_SEARCH_DIRECTORIES = ("skills", "agent-skills")
_SKILL_FILE = "SKILL.md"
# No CLI discovers this directory. It is where inline instructions and `SKILLS_VARIABLE` refer to.
_INSTALL_DIRECTORY = ".evals-skills"


def find_skill_directory(suite: Suite, name: str) -> Path | None:
    """Return the directory of the agent skill `name` in the project of `suite`, or None if it does not exist."""
    candidates = (suite.root / parent / name for parent in _SEARCH_DIRECTORIES)
    return next((directory for directory in candidates if (directory / _SKILL_FILE).is_file()), None)


def validate_skills(suite: Suite, spec: AgentSpec) -> Iterator[str]:
    """Yield an error message for each skill in `spec` that `suite` does not declare or that cannot be loaded."""
    declared_skills = suite.profile.agent_skills
    for name in spec.skills:
        if name not in declared_skills:
            hint = suggest_name(name, declared_skills) if declared_skills else "add it there"
            yield f"the agent skill '{name}' is not in the profile's agentSkills; {hint}"
        elif Path(name).name != name or name == "..":
            yield f"the agent skill '{name}' is a path; use only the name of its directory"
        elif not (directory := find_skill_directory(suite, name)):
            expected_paths = " or ".join(f"{parent}/{name}/{_SKILL_FILE}" for parent in _SEARCH_DIRECTORIES)
            yield f"the agent skill '{name}' was not found; create {expected_paths}"
        elif not read_skill_file(directory):
            yield f"the {_SKILL_FILE} of the agent skill '{name}' is empty; add its instructions"


def read_skill_file(directory: Path) -> str:
    """Return the text of the `SKILL.md` in `directory`."""
    return (directory / _SKILL_FILE).read_text("utf-8-sig", "replace").strip()


def install_skills(trial: Trial, spec: AgentSpec) -> dict[str, str]:
    """Copy the skills in `spec` into the HOME directory of `trial`. This is idempotent.

    Returns:
        The text of each `SKILL.md`, by the skill's directory as the agent sees it.
    """
    agent_directory = get_agent_path(trial, _INSTALL_DIRECTORY)
    texts_by_directory: dict[str, str] = {}
    for name in spec.skills:
        source = find_skill_directory(trial.run_context.suite, name)
        if source is None:
            raise TrialFault("setup", f"the agent skill '{name}' was not found")
        destination = Path(trial.home, _INSTALL_DIRECTORY, name)
        try:
            if not destination.exists():
                shutil.copytree(source, destination)
            texts_by_directory[f"{agent_directory}/{name}"] = read_skill_file(source)
        except OSError as error:
            raise TrialFault("setup", f"the agent skill '{name}' could not be copied: {error}") from None
        trial.env[SKILLS_VARIABLE] = agent_directory
    return texts_by_directory


def list_skill_directories(root: str, parents: Iterable[str]) -> list[Path]:
    """Return the skills in the directories `parents`, which are relative to `root`."""
    return [path.parent for parent in parents for path in sorted(Path(root, parent).glob(f"*/{_SKILL_FILE}"))]


def install_native_skills(trial: Trial, spec: AgentSpec, parent: str, extra_skills: Iterable[Path]) -> None:
    """Copy skills to where a CLI discovers them.

    Args:
        trial: The trial to run.
        spec: The agent. Its skills are copied unless they are inline, and take precedence over `extra_skills`.
        parent: The CLI's skill directory, relative to HOME.
        extra_skills: The directories of other skills to copy.
    """
    sources = {directory.name: directory for directory in extra_skills}
    if spec.skill_loading != "inline":
        install_skills(trial, spec)
        sources |= {name: Path(trial.home, _INSTALL_DIRECTORY, name) for name in spec.skills}
    for name, source in sources.items():
        try:
            shutil.copytree(source, Path(trial.home, parent, name), ignore_dangling_symlinks=True, dirs_exist_ok=True)
        except OSError as error:
            raise TrialFault("setup", f"the agent skill '{name}' could not be copied: {error}") from None


def build_extra_instructions(trial: Trial, spec: AgentSpec) -> str:
    """Return the text to append to an agent's system prompt, which may be empty.

    It consists of the `systemPrompt` of `trial`, followed by the skills in `spec`, which this function installs.
    """
    sections = [trial.scenario.system_prompt] if trial.scenario.system_prompt else []
    for directory, text in install_skills(trial, spec).items():
        sections += [
            f"# Skill: {Path(directory).name}",
            f"Follow this skill where it applies. Its files are in {directory}.",
            text,
        ]
    return "\n\n".join(sections)
