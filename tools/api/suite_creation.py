"""Creates a new suite."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...backend import Project
from ...backend.system.paths import StrPath
from ...contract import UsageError
from ..scaffold.draft import draft_from_template, validate_suite_name, write_draft
lazy from ..scaffold.cli_help import draft_from_cli
lazy from ..scaffold.mcp_tools import draft_from_mcp


class InitResult(NamedTuple):
    """A new suite's name, its files with the profile first, and notes on what to review before running it."""

    suite: str
    files: list[Path]
    notes: Sequence[str]


def init_suite(
    name: str = "example",
    *,
    template: str | None = None,
    from_mcp: str | None = None,
    headers: Sequence[str] = (),
    from_cli: str | None = None,
    root: StrPath | None = None,
) -> InitResult:
    """Write a new suite's profile and scenarios, like `evals init`. Existing files are never overwritten.

    Args:
        name: The suite's name.
        template: "agent", "cli" or "http". Defaults to "agent" unless `from_mcp` or `from_cli` is set.
        from_mcp: An MCP server's command or URL, or a file such as `.mcp.json`. Drafts a scenario for each tool.
        headers: HTTP headers for the URL in `from_mcp`, each as "Name: value".
        from_cli: A program. Drafts a scenario for each subcommand in its `--help`.
        root: The project directory, which is created if necessary.

    Raises:
        UsageError: The name is invalid or taken, or the server or program cannot be inspected.
    """
    if sum(source is not None for source in (template, from_mcp, from_cli)) > 1:
        raise UsageError("--template, --from-mcp and --from-cli are mutually exclusive; give one")
    if headers and from_mcp is None:
        raise UsageError("--header requires --from-mcp URL; add that, or remove --header")
    project = Project(Path(root).resolve()) if root else Project.find()
    validate_suite_name(project, name)
    if from_mcp is not None:
        draft = draft_from_mcp(name, project.root, from_mcp, [headers] if isinstance(headers, str) else headers)
    elif from_cli is not None:
        draft = draft_from_cli(name, from_cli)
    else:
        draft = draft_from_template(name, template or "agent")
    return InitResult(name, write_draft(project, name, draft), draft.notes)
