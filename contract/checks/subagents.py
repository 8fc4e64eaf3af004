"""Checks on delegation to subagents."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from pydantic import AliasChoices, Field

from ..base import NonEmptyList, Text
from ..errors import Undecidable
from ..formatting.numbers import format_count
from ..json_values import quote_value
from ..trace.evidence import Workspace
from ..trace.models import Subagent
from .base import Check, Context, Finding, register_check
from .workspace import require_workspace

if TYPE_CHECKING:
    from ..spec.scenario import Case

_EXTENSIONS = "c|cpp|css|csv|go|h|html|ini|java|js|json|jsonl|jsx|log|md|pdf|png|py|rb|rs|sh|sql|toml|ts|tsv|tsx|txt"
_FILE_NAME = re.compile(rf"(?<![\w./:@-])(?!console\.log)[\w./-]*\w\.(?:{_EXTENSIONS}|xml|ya?ml)(?![\w/(-]|\.\w)")
_LIBRARY_NAME = re.compile(
    r"(?:alpine|angular|backbone|chart|d3|day|discord|ember|express|leaflet|moment|nest|next|node|nuxt|p5|pdf|plotly"
    r"|react|socket|solid|three|vue)\.js",
    re.IGNORECASE,
)
_CAPITALIZED_SCRIPT_NAME = re.compile(r"[A-Z]\w*\.js")
_FILE_CONTEXT = re.compile(r"(?:\b(?:create|edit|file|fix|open|read|review|save|update|write)\s+|`)$", re.IGNORECASE)


def _iter_file_names(task: str) -> Iterator[str]:
    """Yield the file names in `task`. A name such as `Chart.js` is a library, unless the text treats it as a file."""
    for match in _FILE_NAME.finditer(task):
        may_be_library = _LIBRARY_NAME.fullmatch(match[0]) or _CAPITALIZED_SCRIPT_NAME.fullmatch(match[0])
        if not may_be_library or _FILE_CONTEXT.search(task[max(match.start() - 20, 0) : match.start()]):
            yield match[0]


def _list_subagents(context: Context) -> list[Subagent]:
    return [step for step in context.trace.steps if step.kind == "subagent"]


def _has_file(workspace: Workspace, name: str) -> bool:
    """Return whether `name` is the absolute path of a file in `workspace`, or the last segments of its path."""
    paths = (f"/{file.path}" for file in workspace.files if not (file.is_folder or file.is_dangling_link))
    if name.startswith("/"):
        return any(name.endswith(path) for path in paths)
    suffix = "/" + name.removeprefix("./")
    return any(path.endswith(suffix) for path in paths)


@register_check("agent.took_part")
class AgentTookPart(Check):
    """Each named subagent ran."""

    agents: NonEmptyList[Text] = Field(
        validation_alias=AliasChoices("agents", "names", "name", "value"),
        description="Claude Code's subagent types, or Codex's task names. Case-insensitive.",
    )

    def evaluate(self, context: Context) -> Finding:
        subagents = _list_subagents(context)
        steps = [subagent.id for subagent in subagents]
        actual_names = {subagent.name.casefold() for subagent in subagents}
        expected = quote_value(self.agents)
        if all(name.casefold() in actual_names for name in self.agents):
            return Finding(True, f"the subagents {expected} ran", steps)
        context.require_complete_calls()
        return Finding(False, f"expected the subagents {expected}, got {quote_value(sorted(actual_names))}", steps)


@register_check("agent.handoffs")
class AgentHandoffs(Check):
    """Every file named in a subagent's task is in the workspace at the end. Fails if no task names a file."""

    def get_required_collectors(self, case: Case) -> Iterable[str]:
        return ("workspace-files",)

    def evaluate(self, context: Context) -> Finding:
        context.require_complete_calls()
        subagents = _list_subagents(context)
        steps = [subagent.id for subagent in subagents]
        if any(subagent.task is None for subagent in subagents):
            raise Undecidable("the task of a subagent was not recorded")
        file_names = sorted({name for subagent in subagents for name in _iter_file_names(subagent.task or "")})
        if not file_names:
            handoffs = format_count(len(subagents), "handoff")
            return Finding(False, f"expected a handoff that names a file, got none in {handoffs}", steps)
        workspace = require_workspace(context)
        missing_names = [name for name in file_names if not _has_file(workspace, name)]
        if not missing_names:
            return Finding(True, f"the files named in handoffs exist: {quote_value(file_names)}", steps)
        missing = quote_value(missing_names)
        steps = [agent.id for agent in subagents if any(name in (agent.task or "") for name in missing_names)]
        if not workspace.complete:
            raise Undecidable(f"the workspace was too large to list in full, so {missing} may exist")
        return Finding(False, f"expected the files named in handoffs to exist; missing: {missing}", steps)
