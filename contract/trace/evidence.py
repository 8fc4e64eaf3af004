"""The evidence that the harness collects independently of the agent's transcript."""

from typing import Any, Literal

from ..base import Record

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")


class ProcessRecord(Record):
    """A process that the harness ran: the agent or a `verify` command. The `_cut` fields indicate truncation."""

    command: str | None = None
    exit_code: int | None = None
    stdout: str | None = None
    stderr: str = ""
    stdout_cut: bool = False
    stderr_cut: bool = False
    missing_programs: list[str] | None = None
    """The system programs that a `verify` command names and the machine lacks. Null if none was looked up in vain."""


class WorkspaceFile(Record):
    """A file or directory in the workspace. `sha256` and `text` are null if they were not recorded."""

    path: str
    is_folder: bool = False
    is_dangling_link: bool = False
    size: int | None = None
    sha256: str | None = None
    text: str | None = None


class Workspace(Record):
    """The files at the end of the trial. All matches of `globs` are listed; all other files only if `complete`."""

    files: list[WorkspaceFile]
    globs: list[str]
    complete: bool


class ActorRun(Record):
    """One run of an Apify Actor. `item_count` is the size of the dataset; `items` may contain only part of it."""

    id: str
    actor: str | None = None
    actor_id: str | None = None
    status: str | None = None
    build: str | None = None
    input: dict[str, Any] | None = None
    dataset_id: str | None = None
    item_count: int | None = None
    items: list[Any] | None = None
    items_projected: bool = False
    """Whether only some fields of each item were recorded."""
    cost_usd: float | None = None
    step: str | None = None
    """The ID of the step that started the run."""
    witnessed: bool = True
    """False if the agent reported the run but the harness did not observe it."""


class RaisedSignal(Record):
    """A risk signal in the agent's changes. `line` is 0 if the signal applies to the whole file."""

    kind: str
    severity: Severity
    path: str
    line: int
    summary: str


class WorkspaceChange(Record):
    """The changes between the end of setup and the agent's exit. A move lists both paths. Most severe signal first."""

    paths: list[str]
    signals: list[RaisedSignal]


class Evidence(Record):
    """A field is null if no collector recorded it. `extra` is for plug-ins; `failures` has errors by collector name."""

    workspace: Workspace | None = None
    change: WorkspaceChange | None = None
    verifications: list[ProcessRecord] | None = None
    actor_runs: list[ActorRun] | None = None
    reference: ActorRun | None = None
    extra: dict[str, Any] | None = None
    failures: dict[str, str] | None = None
