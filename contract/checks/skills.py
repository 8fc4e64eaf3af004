"""The check on whether an agent loaded a skill."""

from collections.abc import Iterator

from pydantic import Field

from ..base import Text
from ..errors import Undecidable, suggest_name
from ..json_values import is_object
from ..trace.discovery import SkillTrigger
from ..trace.models import ToolCall, Trace
from .base import Check, Context, Finding, register_check
from .logic import Combination, Not

# The tools with which Claude Code, Gemini CLI and OpenCode load a skill. Codex reads the file instead.
_NAME_PARAMETERS_BY_SKILL_TOOL = {"Skill": "skill", "activate_skill": "name", "skill": "name"}


def _find_loading_calls(trace: Trace, name: str) -> list[ToolCall]:
    """Return the successful calls of a built-in skill tool that name the skill `name`."""
    return [
        call
        for call in trace.tool_calls
        if call.server is None
        and (parameter := _NAME_PARAMETERS_BY_SKILL_TOOL.get(call.name))
        and call.is_error is False
        and not call.refused
        and is_object(call.input)
        # A plug-in's skill is named PLUGIN:SKILL.
        and f":{str(call.input.get(parameter)).lstrip('/')}".endswith(f":{name}")
    ]


def _was_loaded(trace: Trace, name: str) -> bool | None:
    """Return whether the agent loaded the skill `name`, or None if the trace does not show it."""
    if name in (trace.loaded_skills or ()) or _find_loading_calls(trace, name):
        return True
    # A timeout may have preceded the agent's decision.
    return None if trace.loaded_skills is None or trace.ending == "timeout" else False


@register_check("skill.loaded")
class SkillLoaded(Check):
    """The agent loaded the skill's instructions, at any point of the trial."""

    usual_fix_areas = ("discoverability", "agent-or-model")

    name: Text = Field(description="The skill's directory name, or the `name` in its `SKILL.md`.")

    def evaluate(self, context: Context) -> Finding:
        trace = context.trace
        was_loaded = _was_loaded(trace, self.name)
        if was_loaded:
            steps = [call.id for call in _find_loading_calls(trace, self.name)]
            return Finding(True, f"the skill '{self.name}' was loaded", steps)
        if trace.loaded_skills is None:
            raise Undecidable("skill loading is observed only for an agent CLI without 'skillLoading: inline'")
        if was_loaded is None:
            raise Undecidable(f"the trial timed out, and had not loaded the skill '{self.name}' by then")
        installed_skills = trace.installed_skills or []
        if self.name in installed_skills:
            return Finding(False, f"expected the skill '{self.name}' to be loaded; it was installed, but not loaded")
        declared_skills = context.case.profile.agent_skills
        if self.name in declared_skills:
            return Finding(False, f"expected the skill '{self.name}' to be loaded, but this agent does not have it")
        known_names = {*installed_skills, *declared_skills}
        hint = suggest_name(self.name, known_names) if known_names else "add it to the profile's agentSkills"
        raise Undecidable(f"the agent has no skill '{self.name}'; {hint}")


def _iter_expectations(check: Check, *, is_expected: bool = True) -> Iterator[tuple[str, bool]]:
    """Yield each skill that `check` requires or forbids, and whether it is required. An alternative is neither."""
    if isinstance(check, SkillLoaded):
        yield check.name, is_expected
    elif isinstance(check, Not):
        yield from _iter_expectations(check.check, is_expected=not is_expected)
    elif isinstance(check, Combination) and (check.type == "all") == is_expected:
        for nested in check.checks:
            yield from _iter_expectations(nested, is_expected=is_expected)


def list_skill_triggers(trace: Trace, checks: list[Check]) -> list[SkillTrigger]:
    """Return the outcome in `trace` of each installed skill that `checks` require or forbid."""
    expectations = dict.fromkeys(expectation for check in checks for expectation in _iter_expectations(check))
    return [
        SkillTrigger(name=name, expected=is_expected, loaded=None if trace.fault else _was_loaded(trace, name))
        for name, is_expected in expectations
        if name in (trace.installed_skills or ())
    ]


def is_skill_check(check: Check) -> bool:
    """Return whether `check` tests nothing but skill loading."""
    return all(isinstance(nested, SkillLoaded | Not | Combination) for nested in check.iter_checks())
