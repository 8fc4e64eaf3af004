"""Files that an adapter creates in the trial's HOME directory."""

from collections.abc import Iterable
from pathlib import Path

from ...backend.sandbox.base import SANDBOX_HOME
from ..trial.context import Trial


def get_agent_path(trial: Trial, relative_path: str) -> str:
    """Resolve `relative_path` against HOME as the agent of `trial` sees it. The sandbox mounts HOME at a fixed path."""
    return f"{SANDBOX_HOME if trial.sandbox else trial.home}/{relative_path}"


def find_workspace_file(trial: Trial, names: Iterable[str]) -> Path | None:
    """Return the first of the files `names` that exists in the workspace of `trial`."""
    return next((path for name in names if (path := Path(trial.workdir, name)).is_file()), None)


def append_to_home_file(trial: Trial, relative_path: str, source: Path) -> None:
    """Append the text of `source` to `relative_path` in the HOME directory of `trial`, which a fixture may contain."""
    path = Path(trial.home, relative_path)
    texts = [file.read_text("utf-8", "replace") for file in (path, source) if file.is_file()]
    write_home_file(trial, relative_path, "\n\n".join(texts))


def write_home_file(trial: Trial, relative_path: str, text: str) -> str:
    """Write `text` to `relative_path` in the HOME directory of `trial`. Return the path as the agent sees it."""
    path = Path(trial.home, relative_path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return get_agent_path(trial, relative_path)
