"""Builds a new suite's files in memory, and writes them to a project."""

import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ...backend import Project, Redactor, format_path
from ...contract import UsageError, suggest_name
from ...contract.formatting import format_excerpt
from ..terminal import sanitize_terminal_text

MAX_SUBJECTS = 200
# Names that are safe in a file name, a prompt, a shell command and a tool grant, where * would mean every tool.
SAFE_NAME_PATTERN = re.compile(r"\w[\w.:-]{0,127}", re.ASCII)
_TEMPLATES_DIRECTORY = Path(__file__).with_name("templates")
_OWNER = "my-team"
_DRAFT_NOTICE = "# A draft. Put a real request in the prompt, and add checks on its outcome.\n"
_MAX_DESCRIPTION_LENGTH = 500


class SuiteDraft(NamedTuple):
    """The files of a new suite.

    Attributes:
        profile: The text of the profile.
        scenarios: The text of each scenario file, by file name.
        notes: What the user should review before running the suite.
    """

    profile: str
    scenarios: dict[str, str]
    notes: tuple[str, ...] = ()


class SubjectDraft(NamedTuple):
    """A tool or command, and a scenario for it that is complete except for `id` and `skill`."""

    name: str
    scenario: dict[str, Any]


def validate_suite_name(project: Project, name: str) -> None:
    """Raise UsageError if `name` is not a valid suite name, or if `project` already uses it."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
        raise UsageError(f"'{name}' is not a valid suite name; use letters, digits, - and _")
    if name in project.list_local_suites() or os.path.lexists(project.root / "scenarios" / name):
        raise UsageError(f"the suite '{name}' already exists; choose another name, as in 'evals init my-suite'")


def draft_from_template(name: str, template: str) -> SuiteDraft:
    """Return a suite called `name` with the files of `template`."""
    templates = [path.name for path in _TEMPLATES_DIRECTORY.iterdir() if path.is_dir()]
    if template not in templates:
        raise UsageError(f"unknown template '{template}'; {suggest_name(template, templates)}")
    files = {path.name: path.read_text() for path in (_TEMPLATES_DIRECTORY / template).glob("*.yaml")}
    profile = files.pop("profile.yaml").replace("NAME", name)
    return SuiteDraft(profile, files)


def format_description_note(description: str, redactor: Redactor) -> str:
    """Quote a tool's own `description`, masked by `redactor`, for a scenario's `notes`.

    The description is untrusted, and `notes` is the one field that no agent or judge sees.
    """
    text = redactor.redact_text(description).encode(errors="replace").decode()
    if not text.strip():
        return "It has no description."
    return f"Its own description: {sanitize_terminal_text(format_excerpt(text, _MAX_DESCRIPTION_LENGTH))}"


def build_draft(profile: Mapping[str, Any], subjects: Sequence[SubjectDraft], notes: Iterable[str]) -> SuiteDraft:
    """Return a suite with `profile`, `notes`, and one scenario file for each of the first `MAX_SUBJECTS` `subjects`."""
    files: dict[str, str] = {}
    for subject in subjects[:MAX_SUBJECTS]:
        stem = _choose_file_stem(subject.name, files)
        scenario = {"id": f"use-{stem}", "skill": "use", **subject.scenario}
        files[f"{stem}.yaml"] = _DRAFT_NOTICE + _dump_yaml({"subject": subject.name, "scenarios": [scenario]})
    if len(subjects) > MAX_SUBJECTS:
        notes = [*notes, f"Only the first {MAX_SUBJECTS} of {len(subjects):,} were drafted."]
    defaults = {"checks": [{"id": "permitted", "type": "tool.permitted", "min": 0}]}
    return SuiteDraft(_dump_yaml({**profile, "defaults": defaults}), files, tuple(notes))


def write_draft(project: Project, name: str, draft: SuiteDraft) -> list[Path]:
    """Write `draft` to `project` as the suite `name`, and return the paths with the profile first."""
    directory = project.root / "scenarios" / name / _OWNER
    scenario_files = {directory / file_name: text for file_name, text in draft.scenarios.items()}
    profile_path = project.root / "profiles" / f"{name}.yaml"
    # The profile is written last, so that a failure leaves no suite with only some of its scenarios.
    for path, text in (*scenario_files.items(), (profile_path, draft.profile)):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise UsageError(f"{format_path(path)} cannot be written ({error.strerror}); check its directory") from None
    return [profile_path, *scenario_files]


def _choose_file_stem(subject_name: str, used_file_names: Container[str]) -> str:
    # Lowercase, because two names may differ only in case, which some file systems ignore.
    base = re.sub(r"[^\w.-]", "-", subject_name.lower())
    stem = base
    suffixes = count(2)
    while f"{stem}.yaml" in used_file_names:
        stem = f"{base}-{next(suffixes)}"
    return stem


def _dump_yaml(document: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(document), sort_keys=False, width=110)
